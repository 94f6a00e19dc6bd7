"""Runs kernels on given inputs, and says whether their results are right."""
