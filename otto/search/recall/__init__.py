"""Recall: searching a session's log, and reading its entries by number. Start reading at `store.py`."""

TOOL = "recall_memory"
MAX_CHARS = 10_400
