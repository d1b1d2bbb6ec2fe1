"""Checking a turn's work.

`criteria.py` says what "done" means, `verifier.py` checks an answer against that with the help of `judge.py`,
and `receipt.py` reports the result.
"""
