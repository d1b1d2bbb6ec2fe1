"""A look into the chosen session: its end, or the place that a search found."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from rich.cells import cell_len
from rich.segment import Segment
from textual.strip import Strip

from otto.core.entries import Entry
from otto.sessions.session_rows import SessionSummary
from otto.sessions.terms import Hit
from otto.tui.bar import Bar
from otto.tui.labels import short_path
from otto.tui.transcript.items import CallItem
from otto.tui.transcript.line_cursor import ScrollPosition
from otto.tui.transcript.model import TranscriptModel
from otto.tui.transcript.parts import Row
from otto.tui.transcript.view import TranscriptView

PREVIEW_ENTRIES = 60
_LEAD_LINES = 2
_DATED = 70


class PreviewCaption(Bar):
    """The rule above the preview, which says what the list has no room for."""

    session: SessionSummary | None = None

    def build_row(self, y: int, width: int) -> Row:
        if not (session := self.session):
            return Row(())
        where = (
            short_path(Path(session.workspace), max(12, width - 46)) if session.workspace else "no workspace"
        )
        when = datetime.fromtimestamp(session.updated_at).strftime("%Y-%m-%d %H:%M")
        facts = " · ".join([session.id[:8], *[when] * (width >= _DATED), session.state, f"{where} "])
        return Row((("── ", "faint"), (facts, "muted"), ("─" * (width - 3 - cell_len(facts)), "faint")))


class SessionPreview(TranscriptView):
    def __init__(self) -> None:
        super().__init__(TranscriptModel())
        self._match = ""
        self._found: int | None = None

    def on_resize(self) -> None:
        self.call_later(self._go_to_match)

    def show_session(self, entries: Sequence[Entry], hit: Hit | None) -> None:
        story, found = TranscriptModel(), None
        calls: dict[str, int] = {}
        for entry in story.replay(entries):
            last = len(story.items) - 1
            if entry.kind == "tool_started":
                calls[entry.body["id"]] = last
            if hit and entry.id == hit.entry and story.items:
                found = calls.pop(entry.body["id"], last) if entry.kind == "tool_result" else last
        self._match = hit.match if hit else ""
        self._found = found
        if found is not None:
            item = story.items[found]
            # A call's own line already shows a hit in its target.
            item.open = item.open or not (isinstance(item, CallItem) and self._match in item.target)
        self.show(story)
        self._go_to_match()

    def _go_to_match(self) -> None:
        if (item := self._found) is None:
            return
        parts = self.model.items[item].parts
        start = ScrollPosition(
            item, next((at for at, part in enumerate(parts) if self._match in repr(part)), 0), 0
        )
        for place, drawn in self._cursor.forward(start) if self._cursor else ():
            if place[:2] != start[:2]:
                break
            if self._match in drawn.line.text:
                start = place
                break
        self.go_to(start)
        if self.top:
            self.scroll_lines(-min(_LEAD_LINES, self.size.height // 3))

    def render_line(self, y: int) -> Strip:
        strip = super().render_line(y)
        at = strip.text.find(self._match) if self._match else -1
        if at < 0 or not self._cursor:
            return strip
        start = cell_len(strip.text[:at])
        end = start + cell_len(self._match)
        marked = Segment.apply_style(strip.crop(start, end), post_style=self._cursor.renderer.styles["key"])
        return Strip.join([strip.crop(0, start), Strip(marked), strip.crop(end)])
