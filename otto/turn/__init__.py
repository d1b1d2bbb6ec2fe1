"""One turn, from the user's prompt to its `turn_end` entry. Start with `turn.py`."""
