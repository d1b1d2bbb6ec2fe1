"""Works out what a shell command would do, without running it.

`classify` is the entry point for permissions, and `written_paths` the one for undo. Both parse the command
with tree-sitter. What is known about particular programs is in `words.toml`.
"""
