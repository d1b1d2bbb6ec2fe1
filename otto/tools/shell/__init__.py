"""Works out what a shell command would do, without running it.

The permission gate relies on `classify`, and undo relies on `written_paths`. Both parse the command with
tree-sitter. What is known about particular programs is in `words.toml`.
"""
