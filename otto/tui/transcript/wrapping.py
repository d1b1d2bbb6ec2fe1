"""Wrapping styled text into screen lines. Each line also keeps the plain text that copying it should give."""

from dataclasses import dataclass, replace

from rich.cells import cell_len
from rich.console import Console
from rich.segment import Segment
from rich.style import Style
from rich.text import Text

from otto.tui.styles import NamedStyles


@dataclass(frozen=True)
class ScreenLine:
    """One line on screen."""

    segments: tuple[Segment, ...] = ()
    # The line's content without decoration, for copying and searching.
    text: str = ""
    # How many characters of decoration, such as a margin or a border, are drawn before `text`.
    prefix_length: int = 0
    # What joins `text` to the line above when both are copied: a newline, or the space lost in wrapping.
    separator: str = "\n"

    def with_prefix(self, prefix: str, style: Style | None = None, *, copied: bool = False) -> "ScreenLine":
        """Return this line with `prefix` in front.

        With `copied`, the prefix is included when the user copies the line, unless the line already starts
        with decoration.
        """
        segments = (Segment(prefix, style), *self.segments)
        if copied and not self.prefix_length:
            return replace(self, segments=segments, text=prefix + self.text)
        return replace(self, segments=segments, prefix_length=self.prefix_length + len(prefix))

    def padded(self, width: int, background: Style) -> "ScreenLine":
        """Fill the line out to `width` cells, and put `background` behind all of it."""
        padding = Segment(" " * (width - Segment.get_line_length(list(self.segments))))
        return replace(self, segments=tuple(Segment.apply_style([*self.segments, padding], background)))


@dataclass(frozen=True)
class LineRenderer:
    """What drawing needs: a Rich console, and the current theme's styles by name."""

    console: Console
    styles: NamedStyles

    def wrap(self, text: Text, width: int) -> list[ScreenLine]:
        """Wrap text to `width` cells. Nothing is ever cut off."""
        width = max(width, 2)
        source_lines = text.split(allow_blank=True) if "\n" in text.plain else [text]
        return [line for source_line in source_lines for line in self._wrap_line(source_line, width)]

    def segments(self, text: Text) -> tuple[Segment, ...]:
        if not text.spans:
            return (Segment(text.plain, text.style if isinstance(text.style, Style) else None),)
        return tuple(text.render(self.console))

    def _wrap_line(self, text: Text, width: int) -> list[ScreenLine]:
        text.expand_tabs(4)
        plain = text.plain
        if cell_len(plain) <= width:
            return [ScreenLine(self.segments(text), plain)]
        lines: list[ScreenLine] = []
        previous_end = 0
        for piece in text.wrap(self.console, width, overflow="fold"):
            start = max(previous_end, plain.find(piece.plain, previous_end))
            separator = plain[previous_end:start] if lines else "\n"
            lines.append(ScreenLine(self.segments(piece), piece.plain, separator=separator))
            previous_end = start + len(piece.plain)
        return lines
