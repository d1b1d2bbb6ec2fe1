"""Printing to the terminal's scrollback. Text is never read as markup, and can't send control codes."""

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
# The Rich style for each `tone`, which is how otto/presentation/receipts.py names a colour.
TONES = {"success": "green", "error": "red", "warning": "yellow", "primary": "cyan", "muted": "dim"}

_MAX_HIGHLIGHTED_CHARS = 50_000


class Printer:
    """Styles text in the terminal's sixteen colours and passes it to `write`. `plain` turns styles off."""

    def __init__(self, write: Callable[[str], None], environ: Mapping[str, str], plain: bool) -> None:
        self.write = write
        self.plain = plain
        self.theme = THEMES[0]
        self._last_line_was_blank = True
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
        """Print text and leave its wrapping to the terminal, so that it is copied as it was written."""
        self._print(Text(printable(text), style))

    def print_lines(self, lines: Iterable[str], style: str = "") -> None:
        if text := "\n".join(lines):
            self.print_text(text, style)

    def print_gap(self) -> None:
        """Print a blank line, unless the last line was blank."""
        if not self._last_line_was_blank:
            self.print_text("")

    def print_code(self, text: str, language: str) -> None:
        """Print highlighted code in full, with control codes spelt out."""
        text = visible(text).removesuffix("\n")
        styled = Text(text)
        if language and not self.plain and len(text) <= _MAX_HIGHLIGHTED_CHARS:
            theme = "ansi_light" if "light" in self.theme else "ansi_dark"
            styled = Syntax("", language, theme=theme).highlight(text)
            styled.remove_suffix("\n")
        self._print(styled)

    def print_drawing(self, drawing: RenderableType) -> None:
        """Print a table or another Rich object, without blank lines around it or padding at the right.

        Padded lines would wrap if the user later made the window narrower.
        """
        options = self._console.options.update(width=self.width)
        rows = [
            _without_trailing_space(row) for row in self._console.render_lines(drawing, options, pad=False)
        ]
        filled_indexes = [index for index, row in enumerate(rows) if row]
        if filled_indexes:
            shown = rows[filled_indexes[0] : filled_indexes[-1] + 1]
            self._print(Segments(segment for row in shown for segment in (*row, Segment.line())))

    def _print(self, drawing: Text | Segments) -> None:
        with self._console.capture() as capture:
            self._console.print(drawing, soft_wrap=True)
        self._last_line_was_blank = isinstance(drawing, Text) and not drawing.plain
        self.write(capture.get())


def _without_trailing_space(row: list[Segment]) -> list[Segment]:
    while row and not row[-1].text.strip():
        row.pop()
    if row:
        row[-1] = Segment(row[-1].text.rstrip(), row[-1].style)
    return row
