"""Checking a turn's work.

`criteria.py` says what "done" means, and `proofs.py` what must be shown for each criterion. `verifier.py`
checks an answer: Otto runs the tests (`task_runs.py` and `evidence/`), `judge.py` marks the criteria, and
`marking.py` lets the runs decide. `receipt.py` reports the result. A turn uses all this through
`task_checker.py`.
"""
