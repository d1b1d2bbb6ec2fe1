"""Printing to the scrollback. Every text is data: no markup is read and no control code passes."""

import io
import shutil
from collections.abc import Callable, Iterable, Mapping

from rich.console import Console, RenderableType
from rich.segment import Segment, Segments
from rich.syntax import Syntax
from rich.text import Text
from rich.theme import Theme

from otto.core.text import printable, visible

THEMES = ("otto-dark", "otto-light")
TONES = {"success": "green", "error": "red", "warning": "yellow", "muted": "dim"}

_MOST_HIGHLIGHTED = 50_000


class Printer:
    """It draws in the terminal's own sixteen colours. A `plain` one uses no styles at all."""

    def __init__(self, write: Callable[[str], None], environ: Mapping[str, str], plain: bool) -> None:
        self.write, self.plain, self.theme = write, plain, THEMES[0]
        self._after_gap = True
        self._console = Console(
            file=io.StringIO(),
            force_terminal=True,
            color_system=None if plain else "standard",
            no_color=bool(environ.get("NO_COLOR")),
            theme=Theme({"markdown.code": "bold cyan"}),
            legacy_windows=False,
            markup=False,
            highlight=False,
            emoji=False,
        )

    @property
    def width(self) -> int:
        return max(20, shutil.get_terminal_size().columns)

    def print_text(self, text: str, style: str = "") -> None:
        """The terminal wraps it, so that it is copied as it was written."""
        self._print(Text(printable(text), style))

    def print_lines(self, lines: Iterable[str], style: str = "") -> None:
        if text := "\n".join(lines):
            self.print_text(text, style)

    def print_gap(self) -> None:
        if not self._after_gap:
            self.print_text("")

    def print_code(self, text: str, language: str) -> None:
        """Whole, with control codes spelt out."""
        text = visible(text).removesuffix("\n")
        drawn = Text(text)
        if language and not self.plain and len(text) <= _MOST_HIGHLIGHTED:
            theme = "ansi_light" if "light" in self.theme else "ansi_dark"
            drawn = Syntax("", language, theme=theme).highlight(text)
            drawn.remove_suffix("\n")
        self._print(drawn)

    def print_drawing(self, drawing: RenderableType) -> None:
        """Rich pads lines to the width, which would wrap again in a narrower window."""
        options = self._console.options.update(width=self.width)
        rows = [_trimmed(row) for row in self._console.render_lines(drawing, options, pad=False)]
        filled = [at for at, row in enumerate(rows) if row]
        if filled:
            shown = rows[filled[0] : filled[-1] + 1]
            self._print(Segments(piece for row in shown for piece in (*row, Segment.line())))

    def _print(self, drawing: Text | Segments) -> None:
        with self._console.capture() as capture:
            self._console.print(drawing, soft_wrap=True)
        self._after_gap = isinstance(drawing, Text) and not drawing.plain
        self.write(capture.get())


def _trimmed(row: list[Segment]) -> list[Segment]:
    while row and not row[-1].text.strip():
        row.pop()
    return row[:-1] + [Segment(last.text.rstrip(), last.style) for last in row[-1:]]
