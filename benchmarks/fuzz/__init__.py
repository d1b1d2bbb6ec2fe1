"""Gives damaged and oversized input to each of Otto's own parsers: `python -m benchmarks.fuzz`."""
