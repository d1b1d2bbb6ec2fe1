"""The list of sessions. Only the rows in view are drawn."""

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
from otto.sessions.session_rows import SessionSummary
from otto.sessions.terms import Hit
from otto.tui.bar import Bar
from otto.tui.labels import short_path
from otto.tui.transcript.parts import Row, Span

_OUTCOMES = {
    **{status.replace("_", " "): (sign.symbol, sign.tone) for status, sign in OUTCOME_STYLES.items()},
    "unfinished": ("…", "muted"),
    "empty": ("·", "muted"),
}
_STOPPED = ("■", "warning")
_WORDY = 96


def outcome_symbol(session: SessionSummary) -> Span:
    return _OUTCOMES.get(session.state, _STOPPED)


def _cell(text: str, width: int) -> str:
    return set_cell_size(text, width) if cell_len(text) <= width else set_cell_size(text, width - 1) + "…"


class SessionList(Bar):
    """A heading, then a line for each session, or two while searching."""

    DEFAULT_CSS = "SessionList { height: 1fr; padding: 0 1; }"

    class Moved(Message):
        pass

    class Chosen(Message):
        pass

    def __init__(self, workspace: Path | None, current: str | None) -> None:
        super().__init__()
        self.results: Sequence[SessionMatch] = ()
        self.index = 0
        self._here = str(workspace) if workspace else None
        self._current = current
        self._top = 0
        self._lines = 1

    @property
    def highlighted(self) -> SessionMatch | None:
        return self.results[self.index] if self.results else None

    @property
    def rows_per_page(self) -> int:
        return max(1, (self.size.height - 1) // self._lines)

    def show(self, results: Sequence[SessionMatch], index: int, searching: bool) -> None:
        self.results, self._lines = results, 1 + searching
        # What a short list doesn't need goes to the preview.
        self.styles.max_height = 2 + len(results) * self._lines
        self.go_to(index)

    def go_to(self, index: int) -> None:
        self.index = max(0, min(index, len(self.results) - 1))
        lowest = min(self.index, len(self.results) - self.rows_per_page)
        self._top = max(0, min(self._top, lowest), self.index - self.rows_per_page + 1)
        self.refresh()
        self.post_message(self.Moved())

    def on_resize(self) -> None:
        self.go_to(self.index)

    def on_click(self, event: events.Click) -> None:
        if (index := self._index_at(event.y)) is not None:
            self.go_to(index)
            if event.chain == 2:
                self.post_message(self.Chosen())

    def on_mouse_scroll_down(self) -> None:
        self.go_to(self.index + 1)

    def on_mouse_scroll_up(self) -> None:
        self.go_to(self.index - 1)

    def render_line(self, y: int) -> Strip:
        index = self._index_at(y)
        if y and index is None:
            return Strip.blank(self.size.width, self.rich_style)
        strip = super().render_line(y)
        if index != self.index:
            return strip
        return Strip(Segment.apply_style(strip, post_style=self.line_renderer.styles["prompt"]))

    def build_row(self, y: int, width: int) -> Row:
        wordy = width >= _WORDY
        where, outcome = min(28, max(9, width // 6)), 13 if wordy else 1
        title = max(8, width - where - outcome - 27)
        index = self._index_at(y)
        if index is None:
            heading = f"  {'Title':<{title}}  {'Workspace':<{where}} {'Age':>3} {'Turns':>5} {'Cost':>8}"
            return Row(((heading + "  Outcome" * wordy, "muted"),))
        result, chosen = self.results[index], index == self.index
        edge = ("▌ " if chosen else "  ", "primary")
        if (y - 1) % self._lines:
            return Row((edge, *_excerpt(result.hit, width - 4)))
        session = result.session
        mark, color = outcome_symbol(session)
        flag = "● " * (session.id == self._current)
        cost = dollars(session.cost, session.cost_partial)
        return Row(
            (
                edge,
                (flag, "accent"),
                (_cell(session.title, title - len(flag)) + "  ", "bold" if chosen else ""),
                (
                    _cell(_folder(session, where), where),
                    "primary" if session.workspace == self._here else "muted",
                ),
                (f" {session.age(time.time()):>3} {session.turns:>5} {cost:>8}  ", "muted"),
                (mark, color),
                (f" {session.state}" * wordy, "muted" if color == "success" else color),
            )
        )

    def _index_at(self, y: int) -> int | None:
        place = (y - 1) // self._lines
        return (
            self._top + place if 0 <= place < min(self.rows_per_page, len(self.results) - self._top) else None
        )


def _folder(session: SessionSummary, width: int) -> str:
    if not session.workspace:
        return "none"
    path = short_path(Path(session.workspace), 5000)
    return path if cell_len(path) <= width else one_line(Path(session.workspace).name)


def _excerpt(hit: Hit | None, width: int) -> tuple[Span, ...]:
    if hit is None:
        return (("  in the title", "thought"),)
    before = hit.before
    while cell_len(before) > max(2, width // 3):
        before = "…" + before[2:]
    return (f"  {before}", "muted"), (hit.match, "key"), (hit.after, "muted")
