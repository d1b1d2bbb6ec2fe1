"""Stored sessions: the log in otto.db, and searching, exporting, importing and deleting them."""
