"""A Python interpreter that keeps its state between calls."""
