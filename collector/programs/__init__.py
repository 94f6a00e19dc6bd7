"""Whole programs, which each revision builds with the user's own command, and which are timed."""
