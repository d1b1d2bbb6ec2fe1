"""Recall: searching a session's log, and reading its entries by number. Start reading at `store.py`."""

TOOL = "recall_memory"
# The most characters in one result of the tool.
MAX_CHARS = 10_400
