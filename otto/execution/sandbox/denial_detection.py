"""Telling from a command's output that the sandbox stopped it."""

import re

from otto.execution.sandbox.lists import lists

_TAIL_CHARACTERS = 8000
_LINE_CHARACTERS = 1000
# The shell's code for a file that isn't executable, which it also calls "Permission denied".
_NOT_EXECUTABLE = 126


def detect_denial(output: str, exit_code: int) -> str | None:
    """A short phrase for what the sandbox stopped, if the end of a failed command's output shows it."""
    if exit_code in (0, _NOT_EXECUTABLE):
        return None
    listed = lists()["output"]
    tail = (line[:_LINE_CHARACTERS] for line in output[-_TAIL_CHARACTERS:].splitlines())
    lines = [line for line in tail if not re.search(listed["quoted"], line)]
    for sign in listed["signs"]:
        if any(re.search(pattern, line) for pattern in sign["patterns"] for line in lines):
            return str(sign["phrase"])
    return None
