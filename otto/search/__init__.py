"""Searching text by keywords and by meaning.

The modules here are shared: `chunking`, `words`, `keywords`, `embedding` and `vectors`. `recall`
searches a session's log with them, and `files` searches the workspace. Each has its own database.
"""
