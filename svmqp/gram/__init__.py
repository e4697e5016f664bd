"""Evaluates a kernel on the training rows: in tiles, within the memory budget, and with the rounding of each sum."""
