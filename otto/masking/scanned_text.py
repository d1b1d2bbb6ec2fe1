"""A text that is being searched for secrets, with the forms of it that several searches share."""

import re
import string
from functools import cached_property

# Where a secret starts and ends in a text.
Span = tuple[int, int]

# An API token or a line of a private key has at least this many characters in a row.
LONG_RUN_CHARS = 16
_TOKEN_BYTES = frozenset((string.ascii_letters + string.digits + "_-+/.~").encode())
# Translating with this table turns each byte that a token can have into "a", and any other into a space.
_TOKEN_BYTES_AS_A = bytes(ord("a") if byte in _TOKEN_BYTES else ord(" ") for byte in range(256))
# The letters are written out, because the regex engine then skips ahead to them much faster.
_LONG_RUN_OF_A = b"a" * LONG_RUN_CHARS + b"a*"


class ScannedText:
    """A text to search for secrets.

    `unescaped` and `ascii` have the same length as `text`, so an offset applies to all three.
    """

    def __init__(self, text: str) -> None:
        self.text = text

    @cached_property
    def unescaped(self) -> str:
        """The text with spaces in place of escapes such as `%20`.

        Otherwise an escape's last characters would look like the start of a secret that follows it.
        """
        text = self.text
        if "\\" in text:
            text = text.replace("\\n", " \n").replace("\\r", "  ").replace("\\t", "  ")
        if "%" in text:
            text = re.sub("%(?:2[027]|3[ADad])", "   ", text)
        return text

    @cached_property
    def ascii(self) -> bytes:
        """The unescaped text with "?" for each character that isn't ASCII."""
        return self.unescaped.encode("ascii", "replace")

    @cached_property
    def long_runs(self) -> bytes:
        """The runs of characters that are long enough to hold a token, with spaces between them."""
        data = self.ascii
        runs = re.finditer(_LONG_RUN_OF_A, data.translate(_TOKEN_BYTES_AS_A))
        return b" ".join({data[run.start() : run.end()] for run in runs})
