"""The session browser's list of sessions. Only the rows in view are drawn."""

import time
from collections.abc import Sequence
from pathlib import Path

from rich.cells import cell_len, set_cell_size
from rich.segment import Segment
from textual import events
from textual.message import Message
from textual.strip import Strip

from otto.core.text import dollars, one_line
from otto.presentation.receipts import OUTCOME_STYLES
from otto.sessions.search import SessionMatch
from otto.sessions.search_terms import SearchExcerpt
from otto.sessions.session_rows import SessionSummary
from otto.tui.bar import Bar
from otto.tui.labels import short_path
from otto.tui.transcript.parts import Row, Span

# The symbol and its colour for each state of a session.
_SYMBOLS_BY_STATE = {
    **{status.replace("_", " "): (style.symbol, style.tone) for status, style in OUTCOME_STYLES.items()},
    "unfinished": ("…", "muted"),
    "empty": ("·", "muted"),
}
_STOPPED_SYMBOL = ("■", "warning")
# In a narrower list, the outcome is only a symbol.
_MIN_WIDTH_FOR_OUTCOME_WORD = 96
# The width of the age, turns and cost columns, and of the gaps between all columns.
_FIXED_WIDTH = 27


class SessionList(Bar):
    """A heading, then a line for each session. During a search, a second line shows the matching text."""

    DEFAULT_CSS = "SessionList { height: 1fr; padding: 0 1; }"

    class Moved(Message):
        """The highlight has moved, or the list's contents have changed."""

    class Chosen(Message):
        """The user double-clicked a session."""

    def __init__(self, workspace: Path | None, open_session_id: str | None) -> None:
        super().__init__()
        self.results: Sequence[SessionMatch] = ()
        # The index of the highlighted result.
        self.index = 0
        self._workspace = str(workspace) if workspace else None
        self._open_session_id = open_session_id
        self._top_index = 0
        self._lines_per_row = 1

    @property
    def highlighted(self) -> SessionMatch | None:
        return self.results[self.index] if self.results else None

    @property
    def rows_per_page(self) -> int:
        return max(1, (self.size.height - 1) // self._lines_per_row)

    def show(self, results: Sequence[SessionMatch], index: int, *, is_search: bool) -> None:
        self.results = results
        self._lines_per_row = 2 if is_search else 1
        # The preview gets the height that a short list doesn't need.
        self.styles.max_height = 2 + len(results) * self._lines_per_row
        self.go_to(index)

    def go_to(self, index: int) -> None:
        """Highlight a row, and scroll just far enough to have it in view."""
        self.index = max(0, min(index, len(self.results) - 1))
        max_top = min(self.index, len(self.results) - self.rows_per_page)
        min_top = max(0, self.index - self.rows_per_page + 1)
        self._top_index = max(min_top, min(self._top_index, max_top))
        self.refresh()
        self.post_message(self.Moved())

    def on_resize(self) -> None:
        self.go_to(self.index)

    def on_click(self, event: events.Click) -> None:
        index = self._index_at(event.y)
        if index is not None:
            self.go_to(index)
            if event.chain == 2:
                self.post_message(self.Chosen())

    def on_mouse_scroll_down(self) -> None:
        self.go_to(self.index + 1)

    def on_mouse_scroll_up(self) -> None:
        self.go_to(self.index - 1)

    def render_line(self, y: int) -> Strip:
        index = self._index_at(y)
        if y > 0 and index is None:
            return Strip.blank(self.size.width, self.rich_style)
        strip = super().render_line(y)
        if index != self.index:
            return strip
        return Strip(Segment.apply_style(strip, post_style=self.line_renderer.styles["prompt"]))

    def build_row(self, y: int, width: int) -> Row:
        has_outcome_word = width >= _MIN_WIDTH_FOR_OUTCOME_WORD
        outcome_width = 13 if has_outcome_word else 1
        folder_width = min(28, max(9, width // 6))
        title_width = max(8, width - folder_width - outcome_width - _FIXED_WIDTH)
        index = self._index_at(y)
        if index is None:
            heading = f"  {'Title':<{title_width}}  {'Workspace':<{folder_width}} Age Turns     Cost"
            return Row(((f"{heading}  Outcome" if has_outcome_word else heading, "muted"),))

        result = self.results[index]
        is_highlighted = index == self.index
        edge = ("▌ " if is_highlighted else "  ", "primary")
        is_second_line = (y - 1) % self._lines_per_row == 1
        if is_second_line:
            return Row((edge, *_excerpt(result.hit, width - 4)))

        session = result.session
        open_marker = "● " if session.id == self._open_session_id else ""
        title = _fit(session.title, title_width - len(open_marker))
        folder = _fit(_folder_name(session, folder_width), folder_width)
        cost = dollars(session.cost, session.cost_partial)
        symbol, tone = _SYMBOLS_BY_STATE.get(session.state, _STOPPED_SYMBOL)
        spans = [
            edge,
            (open_marker, "accent"),
            (f"{title}  ", "bold" if is_highlighted else ""),
            (folder, "primary" if session.workspace == self._workspace else "muted"),
            (f" {session.age(time.time()):>3} {session.turns:>5} {cost:>8}  ", "muted"),
            (symbol, tone),
        ]
        if has_outcome_word:
            spans.append((f" {session.state}", "muted" if tone == "success" else tone))
        return Row(tuple(spans))

    def _index_at(self, y: int) -> int | None:
        """The index of the result on screen line `y`. It is None for the heading and below the last row."""
        row = (y - 1) // self._lines_per_row
        visible_rows = min(self.rows_per_page, len(self.results) - self._top_index)
        return self._top_index + row if 0 <= row < visible_rows else None


def _fit(text: str, width: int) -> str:
    """Pad or shorten text to exactly `width` cells."""
    if cell_len(text) <= width:
        return set_cell_size(text, width)
    return set_cell_size(text, width - 1) + "…"


def _folder_name(session: SessionSummary, width: int) -> str:
    """The workspace's path if it fits, and otherwise only its name."""
    if not session.workspace:
        return "none"
    path = short_path(Path(session.workspace), 5000)
    return path if cell_len(path) <= width else one_line(Path(session.workspace).name)


def _excerpt(hit: SearchExcerpt | None, width: int) -> tuple[Span, ...]:
    if hit is None:
        return (("  in the title", "thought"),)
    # The text before the match is shortened, so that the match itself stays in view.
    before = hit.before
    while cell_len(before) > max(2, width // 3):
        before = "…" + before[2:]
    return (f"  {before}", "muted"), (hit.match, "key"), (hit.after, "muted")
