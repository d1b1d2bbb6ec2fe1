"""One-line widgets, drawn straight from a `Row`."""

from collections.abc import Sequence

from rich.segment import Segment
from textual import events
from textual.strip import Strip
from textual.widget import Widget

from otto.tui.styles import named_styles
from otto.tui.transcript.draw import draw_row
from otto.tui.transcript.parts import Row, Span
from otto.tui.transcript.wrapping import LineRenderer


class Bar(Widget):
    ALLOW_SELECT = False
    DEFAULT_CSS = "Bar { height: 1; padding: 0 2; }"

    def __init__(self) -> None:
        super().__init__()
        self._pens: dict[str, LineRenderer] = {}

    def build_row(self, y: int, width: int) -> Row:
        raise NotImplementedError

    def render_line(self, y: int) -> Strip:
        theme, width = self.app.theme, self.size.width
        if theme not in self._pens:
            self._pens[theme] = LineRenderer(self.app.console, named_styles(self.app.get_css_variables()))
        line = draw_row(self.build_row(y, width), width, self._pens[theme])
        strip = Strip(Segment.apply_style(line.segments, self.rich_style))
        return strip.adjust_cell_length(width, self.rich_style)


class KeyHints(Bar):
    """A footer of (key, what it does). Those that don't fit are dropped from the end; a click presses one."""

    def __init__(self, hints: Sequence[tuple[str, str]] = ()) -> None:
        super().__init__()
        self._hints = hints

    def show(self, hints: Sequence[tuple[str, str]]) -> None:
        if hints != self._hints:
            self._hints = hints
            self.refresh()

    def build_row(self, y: int, width: int) -> Row:
        spans: list[Span] = []
        for (key, label), end in zip(self._hints, self._ends(), strict=True):
            if end - 2 <= width:
                spans += [(_shown(key), "key"), (_after(label), "muted")]
        return Row((*spans[:-1], (spans[-1][0].rstrip(), "muted")) if spans else ())

    def on_click(self, event: events.Click) -> None:
        x = event.x - self.gutter.left
        for (key, _), end in zip(self._hints, self._ends(), strict=True):
            if x < end:
                if key.isascii() and "/" not in key and end - 2 <= self.size.width:
                    self.app.simulate_key(key)
                return

    def _ends(self) -> list[int]:
        ends = [0]
        for key, label in self._hints:
            ends.append(ends[-1] + len(_shown(key)) + len(_after(label)))
        return ends[1:]


def _after(label: str) -> str:
    return f" {label}  " if label else " "


def _shown(key: str) -> str:
    return key.replace("ctrl+", "^").replace("escape", "esc")
