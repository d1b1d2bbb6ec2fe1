"""The command line. Start at root.py. Each command imports what it needs only once it is chosen."""

from otto.cli.root import main

__all__ = ["main"]
