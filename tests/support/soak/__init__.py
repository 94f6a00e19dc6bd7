"""Unattended nights with planted changes and seeded faults, for a benchmark and a test."""
