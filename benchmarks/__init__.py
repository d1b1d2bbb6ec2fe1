"""Speed measurements and robustness checks that are run by hand, as `python -m benchmarks.NAME`.

A speed benchmark compares things that it timed in the same run. docs/internals has the results.
"""
