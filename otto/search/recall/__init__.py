"""Recall: searching a session's log, and reading its entries by number. `store.py` is the way in."""

TOOL = "recall_memory"
MAX_CHARS = 10_400
