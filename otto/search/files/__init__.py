"""The `rag` tool's search of the workspace's files. Start reading at `file_search.py`."""
