"""Test runners: starting each one so that it writes a report, and reading that report.

`base.py` has what a runner must provide, each runner has a file, and `registry.py` lists them.
"""
