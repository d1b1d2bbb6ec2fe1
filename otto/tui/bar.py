"""The base of the one-line widgets, such as the header and the status line, and the footer of key hints."""

from collections.abc import Iterator, Sequence

from rich.segment import Segment
from textual import events
from textual.strip import Strip
from textual.widget import Widget

from otto.tui.styles import named_styles
from otto.tui.transcript.draw import draw_row
from otto.tui.transcript.parts import Row, Span
from otto.tui.transcript.wrapping import LineRenderer

# The space after each key hint. The last hint on the line doesn't need it.
_GAP = "  "


class Bar(Widget):
    """A widget that draws each of its lines straight from a `Row`, which is faster than markup and layout."""

    ALLOW_SELECT = False
    DEFAULT_CSS = "Bar { height: 1; padding: 0 2; }"

    def __init__(self) -> None:
        super().__init__()
        self._renderer_by_theme: dict[str, LineRenderer] = {}

    def build_row(self, y: int, width: int) -> Row:
        """The content of line `y`."""
        raise NotImplementedError

    @property
    def line_renderer(self) -> LineRenderer:
        """The renderer for the current theme."""
        theme = self.app.theme
        if theme not in self._renderer_by_theme:
            styles = named_styles(self.app.get_css_variables())
            self._renderer_by_theme[theme] = LineRenderer(self.app.console, styles)
        return self._renderer_by_theme[theme]

    def render_line(self, y: int) -> Strip:
        width = self.size.width
        line = draw_row(self.build_row(y, width), width, self.line_renderer)
        strip = Strip(Segment.apply_style(line.segments, self.rich_style))
        return strip.adjust_cell_length(width, self.rich_style)


class KeyHints(Bar):
    """A line of hints, each a key and what it does.

    Hints that don't fit are dropped. Clicking a hint presses its key.
    """

    def __init__(self, hints: Sequence[tuple[str, str]] = ()) -> None:
        super().__init__()
        self._hints = hints

    def show(self, hints: Sequence[tuple[str, str]]) -> None:
        if hints != self._hints:
            self._hints = hints
            self.refresh()

    def build_row(self, y: int, width: int) -> Row:
        spans: list[Span] = []
        for (key, label), _ in self._hints_that_fit(width):
            spans += [(_key_text(key), "key"), (_label_text(label), "muted")]
        if spans:
            last_label, style = spans.pop()
            spans.append((last_label.rstrip(), style))
        return Row(tuple(spans))

    def on_click(self, event: events.Click) -> None:
        column = event.x - self.gutter.left
        for (key, _), end in self._hints_that_fit(self.size.width):
            if column < end:
                # Hints such as "↑↓" and "/setup" don't name one key.
                if key.isascii() and "/" not in key:
                    self.app.simulate_key(key)
                return

    def _hints_that_fit(self, width: int) -> Iterator[tuple[tuple[str, str], int]]:
        """Each hint that is shown, with the column at which it ends."""
        end = 0
        for key, label in self._hints:
            end += len(_key_text(key)) + len(_label_text(label))
            if end - len(_GAP) > width:
                return
            yield (key, label), end


def _key_text(key: str) -> str:
    return key.replace("ctrl+", "^").replace("escape", "esc")


def _label_text(label: str) -> str:
    return f" {label}{_GAP}" if label else " "
