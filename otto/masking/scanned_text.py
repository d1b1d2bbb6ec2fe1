"""Text prepared for the finders, which share a few fast passes over it."""

import re
import string
from functools import cached_property

# Where a secret starts and ends in a text.
Span = tuple[int, int]

LONG_RUN_CHARS = 16
_TOKEN_BYTES = frozenset((string.ascii_letters + string.digits + "_-+/.~").encode())
_MARKS = bytes(ord("a") if byte in _TOKEN_BYTES else ord(" ") for byte in range(256))
# With the first letters written out, the engine skips ahead to them.
_LONG_RUN = b"a" * LONG_RUN_CHARS + b"a*"


class ScannedText:
    """One text. Each form of it has the text's length, so an offset in one holds in all."""

    def __init__(self, text: str) -> None:
        self.text = text

    @cached_property
    def unescaped(self) -> str:
        """With white space for the escapes that would join a secret to the letter before it."""
        text = self.text
        if "\\" in text:
            text = text.replace("\\n", " \n").replace("\\r", "  ").replace("\\t", "  ")
        if "%" in text:
            text = re.sub("%(?:2[027]|3[ADad])", "   ", text)
        return text

    @cached_property
    def ascii(self) -> bytes:
        return self.unescaped.encode("ascii", "replace")

    @cached_property
    def long_runs(self) -> bytes:
        """The runs of characters that are long enough to hold a token, with spaces between them."""
        data = self.ascii
        runs = re.finditer(_LONG_RUN, data.translate(_MARKS))
        return b" ".join({data[run.start() : run.end()] for run in runs})
