"""The entry point of `python -m otto`."""

from otto.cli import main

main()
