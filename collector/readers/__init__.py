"""Readers that turn compiler output into facts."""
