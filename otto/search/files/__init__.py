"""The `rag` tool's search of the workspace's files. `file_search.py` is the way in."""
