"""Inputs for the built-in kernels, and their right outputs from NumPy."""
