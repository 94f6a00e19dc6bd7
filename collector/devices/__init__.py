"""Timing on devices, through bundles that run with or without Kerneldrift."""
