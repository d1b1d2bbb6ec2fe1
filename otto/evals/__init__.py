"""The benchmarks behind the `otto eval` commands, and the runner that they share.

Start with `benchmark`, which says what a benchmark must do. `runner` runs all of its trials, and `trial`
runs one. A trial is one attempt at one task, and its result is a JSON object called a row.
Each sub-package is one benchmark, except `compare`, which compares two agents.
"""
