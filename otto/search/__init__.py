"""Searching text by keywords and by meaning.

The modules here are shared: `chunking`, `words`, `keywords`, `embedding` and `vectors`. `recall` searches a
session's log with them, and `files` searches the workspace. Each has its own database.

A passage is a short piece of a text. Passages are what is indexed, scored and returned.
"""
