"""The kernels to compile: the built-in ones, and those that users list."""
