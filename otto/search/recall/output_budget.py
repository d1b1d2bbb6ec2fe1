"""The size limit of one recall result."""

from typing import NamedTuple


class OutputBudget(NamedTuple):
    """The room that is left, in characters and in the UTF-8 bytes by which tool results are limited."""

    chars: int
    utf8_bytes: int

    def fits(self, text: str) -> bool:
        return len(text) <= self.chars and len(text.encode()) <= self.utf8_bytes

    def minus(self, text: str) -> "OutputBudget":
        return OutputBudget(self.chars - len(text), self.utf8_bytes - len(text.encode()))

    def cut(self, text: str) -> str:
        return text[: max(0, self.chars)].encode()[: max(0, self.utf8_bytes)].decode(errors="ignore")
