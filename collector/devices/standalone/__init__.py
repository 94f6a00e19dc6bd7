"""The program inside a bundle. It may import only itself, NumPy and the vendors' bindings."""

FORMAT = 1
"""Of a bundle's results."""
