"""Runs Otto under faults, such as a full disk or a clock that jumps: `python -m benchmarks.faults`."""
