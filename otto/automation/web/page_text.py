"""A page as a model reads it."""

from dataclasses import dataclass

from otto.core.text import printable

MAX_CHARS = 1_000_000

_NOTE_BYTES = 200


@dataclass(frozen=True)
class PageText:
    """`faults` fail the call. `notes` are what else happened since the last digest."""

    url: str
    title: str
    text: str
    status: int | None = None
    faults: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    is_truncated: bool = False

    @property
    def ok(self) -> bool:
        return not self.faults and (self.status or 200) < 400

    def render(self, limit: int, offset: int = 0) -> str:
        """At most `limit` bytes. What went wrong comes first, and takes at most half."""
        status = f" (HTTP {self.status})" if self.status not in (None, 200) else ""
        lines = [f"URL: {self.url[:300]}{status}", self.title and f"Title: {self.title}"]
        head = printable("\n".join(filter(None, [*lines, *self.faults, *self.notes])))
        if (shortened := _truncate_to_bytes(head, limit // 2)) != head:
            head = f"{shortened}…"
        full_text = printable(self.text)
        text = _truncate_to_bytes(full_text[offset:], limit - len(head.encode()) - _NOTE_BYTES)
        closing_note = ""
        if offset + len(text) < len(full_text):
            if (line := text.rfind("\n")) > len(text) // 2:
                text = text[: line + 1]
            next_offset = offset + len(text)
            closing_note = f"\n[{len(full_text) - next_offset:,} more characters. Browse this URL with offset {next_offset}.]"
        elif self.is_truncated:
            closing_note = "\n[The page goes on, past what can be read of one page.]"
        elif not text:
            closing_note = (
                f"[The page has only {len(full_text):,} characters.]"
                if full_text
                else "[The page shows no text.]"
            )
        return f"{head}\n\n{text}{closing_note}"


def _truncate_to_bytes(text: str, size: int) -> str:
    return text[: max(size, 0)].encode()[: max(size, 0)].decode(errors="ignore")
