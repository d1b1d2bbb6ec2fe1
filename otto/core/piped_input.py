"""The type of piped input that was too large to keep whole."""

from typing import Self


class PartialText(str):
    """The start and the end of a long input."""

    # How many bytes were read, and how many of those are missing from the middle.
    size: int
    dropped: int
    # Whether the input was read to its end. If not, more followed and was never read.
    ended: bool

    def __new__(cls, text: str, size: int, dropped: int, *, ended: bool) -> Self:
        self = super().__new__(cls, text)
        self.size = size
        self.dropped = dropped
        self.ended = ended
        return self
