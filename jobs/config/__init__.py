"""The configuration file, and the tracks and matrix that it describes."""
