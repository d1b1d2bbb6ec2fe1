"""The session browser's preview: the end of the highlighted session, or the place that a search found.

A "hit" is the text that a search matched. Items and parts are explained in `tui/transcript/__init__.py`.
"""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from rich.cells import cell_len
from textual.strip import Strip

from otto.core.entries import Entry
from otto.sessions.search_terms import SearchExcerpt
from otto.sessions.session_rows import SessionSummary
from otto.tui.bar import Bar
from otto.tui.labels import short_path
from otto.tui.transcript.items import CallItem
from otto.tui.transcript.line_cursor import ScrollPosition
from otto.tui.transcript.model import TranscriptModel
from otto.tui.transcript.parts import Row
from otto.tui.transcript.view import TranscriptView, restyle

# How many of a session's entries are loaded for its preview.
PREVIEW_ENTRIES = 60
_LINES_ABOVE_MATCH = 2
_MIN_WIDTH_FOR_DATE = 70


class PreviewCaption(Bar):
    """The line above the preview, with the details of the session that the list has no room for."""

    session: SessionSummary | None = None

    def build_row(self, y: int, width: int) -> Row:
        session = self.session
        if not session:
            return Row(())
        details = [session.id[:8]]
        if width >= _MIN_WIDTH_FOR_DATE:
            details.append(datetime.fromtimestamp(session.updated_at).strftime("%Y-%m-%d %H:%M"))
        details.append(session.state)
        if session.workspace:
            details.append(short_path(Path(session.workspace), max(12, width - 46)))
        else:
            details.append("no workspace")
        text = " · ".join(details) + " "
        return Row((("── ", "faint"), (text, "muted"), ("─" * (width - 3 - cell_len(text)), "faint")))


class SessionPreview(TranscriptView):
    """A transcript of some of a session's entries, scrolled to the search's hit if there is one."""

    def __init__(self) -> None:
        super().__init__(TranscriptModel())
        self._hit_text = ""
        self._hit_item_index: int | None = None

    def on_resize(self) -> None:
        self.call_later(self._scroll_to_hit)

    def show_session(self, entries: Sequence[Entry], hit: SearchExcerpt | None) -> None:
        model = TranscriptModel()
        self._hit_text = hit.match if hit else ""
        self._hit_item_index = _replay_and_find_hit(model, entries, hit)
        if self._hit_item_index is not None:
            item = model.items[self._hit_item_index]
            # A call's heading shows its target, such as a path, so a hit there is visible. Any other hit may
            # be in the folded text.
            if not (isinstance(item, CallItem) and self._hit_text in item.target):
                item.open = True
        self.show(model)
        self._scroll_to_hit()

    def render_line(self, y: int) -> Strip:
        strip = super().render_line(y)
        start = strip.text.find(self._hit_text) if self._hit_text else -1
        if start < 0 or not self._cursor:
            return strip
        return restyle(strip, start, start + len(self._hit_text), self._cursor.renderer.styles["key"])

    def _scroll_to_hit(self) -> None:
        if self._hit_item_index is None:
            return
        self.go_to(self._hit_position(self._hit_item_index))
        if self.top:
            self.scroll_lines(-min(_LINES_ABOVE_MATCH, self.size.height // 3))

    def _hit_position(self, item_index: int) -> ScrollPosition:
        """The line that shows the hit, or else the start of its part or of its item."""
        parts = self.model.items[item_index].parts
        # Whatever kind a part is, its repr contains its text.
        part_index = next((index for index, part in enumerate(parts) if self._hit_text in repr(part)), 0)
        lines = self._cursor.render_part(parts[part_index]) if self._cursor else []
        matching_lines = (index for index, line in enumerate(lines) if self._hit_text in line.line.text)
        return ScrollPosition(item_index, part_index, next(matching_lines, 0))


def _replay_and_find_hit(
    model: TranscriptModel, entries: Sequence[Entry], hit: SearchExcerpt | None
) -> int | None:
    """Add the entries to the model, and return the index of the item that shows the hit's entry."""
    hit_index = None
    item_index_by_call: dict[str, int] = {}
    for entry in model.replay(entries):
        last_index = len(model.items) - 1
        if entry.kind == "tool_started":
            item_index_by_call[entry.body["id"]] = last_index
        if hit and entry.id == hit.entry and model.items:
            hit_index = last_index
            # A result has no item of its own. It is shown in the item of its call.
            if entry.kind == "tool_result":
                hit_index = item_index_by_call.get(entry.body["id"], last_index)
    return hit_index
