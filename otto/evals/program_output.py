"""Shortening a program's output for use in an error message."""

from otto.core.text import one_line

_MAX_LINE_CHARS = 300


def last_line(output: str | bytes) -> str:
    """The last line that isn't blank, which is where a program usually says why it failed."""
    text = output.decode(errors="replace") if isinstance(output, bytes) else output
    return one_line(text.strip().rpartition("\n")[2], _MAX_LINE_CHARS)
