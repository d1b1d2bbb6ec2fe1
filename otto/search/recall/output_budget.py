"""The size limit of one recall result."""

from typing import NamedTuple


class OutputBudget(NamedTuple):
    """The room that is left in a result.

    It is counted both in characters and in UTF-8 bytes, because all tool results also have a limit in bytes.
    """

    chars: int
    utf8_bytes: int

    def fits(self, text: str) -> bool:
        return len(text) <= self.chars and len(text.encode()) <= self.utf8_bytes

    def minus(self, text: str) -> "OutputBudget":
        return OutputBudget(self.chars - len(text), self.utf8_bytes - len(text.encode()))

    def cut(self, text: str) -> str:
        return text[: max(0, self.chars)].encode()[: max(0, self.utf8_bytes)].decode(errors="ignore")
