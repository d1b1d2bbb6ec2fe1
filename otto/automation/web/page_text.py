"""The text of a web page, and how it is shown to the model within a size limit."""

from dataclasses import dataclass

from otto.core.text import printable

# The most text that is read from one page.
MAX_CHARS = 1_000_000

# The space that is kept free for the last line, which may say how to read the rest of the page.
_NOTE_BYTES = 200


@dataclass(frozen=True)
class PageText:
    """What was read from a page at one moment."""

    url: str
    title: str
    text: str
    status: int | None = None
    # Problems that fail the tool call, such as an uncaught exception.
    faults: tuple[str, ...] = ()
    # Anything else that happened since the page was last read, such as a dialog.
    notes: tuple[str, ...] = ()
    # Whether the page has more text than can be read.
    is_truncated: bool = False

    @property
    def ok(self) -> bool:
        return not self.faults and (self.status or 200) < 400

    def render(self, limit: int, offset: int = 0) -> str:
        """The page from character `offset` on, in at most `limit` bytes.

        The URL, title, faults and notes come first, and take at most half of the space.
        """
        header = self._header(limit // 2)
        full_text = printable(self.text)
        text = _truncate_to_bytes(full_text[offset:], limit - len(header.encode()) - _NOTE_BYTES)
        closing_note = ""
        if offset + len(text) < len(full_text):
            last_newline = text.rfind("\n")
            if last_newline > len(text) // 2:
                text = text[: last_newline + 1]
            next_offset = offset + len(text)
            remaining = len(full_text) - next_offset
            closing_note = f"\n[{remaining:,} more characters. Browse this URL with offset {next_offset}.]"
        elif self.is_truncated:
            closing_note = "\n[The page goes on, past what can be read of one page.]"
        elif not full_text:
            closing_note = "[The page shows no text.]"
        elif not text:
            closing_note = f"[The page has only {len(full_text):,} characters.]"
        return f"{header}\n\n{text}{closing_note}"

    def _header(self, max_bytes: int) -> str:
        status = f" (HTTP {self.status})" if self.status not in (None, 200) else ""
        lines = [f"URL: {self.url[:300]}{status}"]
        if self.title:
            lines.append(f"Title: {self.title}")
        header = printable("\n".join(filter(None, [*lines, *self.faults, *self.notes])))
        shortened = _truncate_to_bytes(header, max_bytes)
        return header if shortened == header else f"{shortened}…"


def _truncate_to_bytes(text: str, max_bytes: int) -> str:
    max_bytes = max(max_bytes, 0)
    # The first slice avoids encoding all of a very long text.
    return text[:max_bytes].encode()[:max_bytes].decode(errors="ignore")
