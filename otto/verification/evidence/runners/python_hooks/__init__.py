"""Code that runs inside a project's own Python, and records the results of pytest and unittest.

Otto never imports these modules. It copies them into a run's scratch folder as the package `otto_test_hooks`,
and puts that folder on `PYTHONPATH`, where Python finds `sitecustomize.py`. So they use only the standard
library of Python 3.7. `python_reports.py` is Otto's side.
"""
