"""The generated built-in kernels: one module for each axis along which back ends break."""
