"""Piped input that Otto holds only a part of."""

from typing import Self


class PartialText(str):
    """What was kept of `size` bytes of input.

    `dropped` bytes are missing from its middle. Unless it `ended`, more followed and was never read.
    """

    size: int
    dropped: int
    ended: bool

    def __new__(cls, text: str, size: int, dropped: int, *, ended: bool) -> Self:
        self = super().__new__(cls, text)
        self.size, self.dropped, self.ended = size, dropped, ended
        return self
