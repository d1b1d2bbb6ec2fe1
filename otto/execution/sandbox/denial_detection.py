"""Recognising, from a failed command's output, that the sandbox is what stopped it."""

import re

from otto.execution.sandbox.lists import sandbox_lists

_MAX_TAIL_CHARS = 8000
_MAX_LINE_CHARS = 1000
# The shell's exit code for a file that isn't executable. It prints "Permission denied" for that too.
_NOT_EXECUTABLE = 126


def detect_denial(output: str, exit_code: int) -> str | None:
    """A short phrase for the cause, such as "the network is off", or None if the output shows no denial."""
    if exit_code in (0, _NOT_EXECUTABLE):
        return None
    patterns = sandbox_lists()["output"]
    last_lines = (line[:_MAX_LINE_CHARS] for line in output[-_MAX_TAIL_CHARS:].splitlines())
    lines = [line for line in last_lines if not re.search(patterns["quoted"], line)]
    for sign in patterns["signs"]:
        if any(re.search(pattern, line) for pattern in sign["patterns"] for line in lines):
            return sign["phrase"]
    return None
