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
    cut: bool = False

    @property
    def ok(self) -> bool:
        return not self.faults and (self.status or 200) < 400

    def render(self, limit: int, offset: int = 0) -> str:
        """At most `limit` bytes. What went wrong comes first, and takes at most half."""
        status = f" (HTTP {self.status})" if self.status not in (None, 200) else ""
        lines = [f"URL: {self.url[:300]}{status}", self.title and f"Title: {self.title}"]
        head = printable("\n".join(filter(None, [*lines, *self.faults, *self.notes])))
        if (kept := _within(head, limit // 2)) != head:
            head = f"{kept}…"
        whole = printable(self.text)
        text = _within(whole[offset:], limit - len(head.encode()) - _NOTE_BYTES)
        end = ""
        if offset + len(text) < len(whole):
            if (line := text.rfind("\n")) > len(text) // 2:
                text = text[: line + 1]
            reached = offset + len(text)
            end = f"\n[{len(whole) - reached:,} more characters. Browse this URL with offset {reached}.]"
        elif self.cut:
            end = "\n[The page goes on, past what can be read of one page.]"
        elif not text:
            end = f"[The page has only {len(whole):,} characters.]" if whole else "[The page shows no text.]"
        return f"{head}\n\n{text}{end}"


def _within(text: str, size: int) -> str:
    return text[: max(size, 0)].encode()[: max(size, 0)].decode(errors="ignore")
