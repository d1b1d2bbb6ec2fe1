"""The budget of one recall."""

from dataclasses import dataclass


@dataclass(frozen=True)
class OutputBudget:
    """A tool's clamp counts UTF-8 bytes, so text must fit both ways."""

    chars: int
    utf8_bytes: int

    def fits(self, text: str) -> bool:
        return len(text) <= self.chars and len(text.encode()) <= self.utf8_bytes

    def minus(self, text: str) -> "OutputBudget":
        return OutputBudget(self.chars - len(text), self.utf8_bytes - len(text.encode()))

    def cut(self, text: str) -> str:
        return text[: max(0, self.chars)].encode()[: max(0, self.utf8_bytes)].decode(errors="ignore")
