"""Turns a revision into results: toolchains, kernels, compiling and reading output."""
