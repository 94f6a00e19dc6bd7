"""A reference from the same source, compiled for the host."""
