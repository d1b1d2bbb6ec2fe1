"""Wrapping styled text into screen lines that remember what they would copy as."""

from dataclasses import dataclass, replace

from rich.cells import cell_len
from rich.console import Console
from rich.segment import Segment
from rich.style import Style
from rich.text import Text

from otto.tui.styles import Look


@dataclass(frozen=True)
class Line:
    """`text` starts after `lead` characters of decoration. `glue` joins it to the line above."""

    segments: tuple[Segment, ...] = ()
    text: str = ""
    lead: int = 0
    glue: str = "\n"

    def after(self, prefix: str, style: Style | None = None, *, copied: bool = False) -> "Line":
        segments = (Segment(prefix, style), *self.segments)
        if copied and not self.lead:
            return replace(self, segments=segments, text=prefix + self.text)
        return replace(self, segments=segments, lead=self.lead + len(prefix))

    def filled(self, width: int, fill: Style) -> "Line":
        padding = Segment(" " * (width - Segment.get_line_length(list(self.segments))))
        return replace(self, segments=tuple(Segment.apply_style([*self.segments, padding], fill)))


@dataclass(frozen=True)
class LineRenderer:
    console: Console
    look: Look

    def wrap(self, text: Text, width: int) -> list[Line]:
        """Wrap by cell width. Nothing is ever cut off."""
        lines = []
        width = max(width, 2)
        for source in text.split(allow_blank=True) if "\n" in text.plain else [text]:
            source.expand_tabs(4)
            plain, end = source.plain, 0
            pieces = (
                [source] if cell_len(plain) <= width else source.wrap(self.console, width, overflow="fold")
            )
            for number, piece in enumerate(pieces):
                start = max(end, plain.find(piece.plain, end))
                lines.append(Line(self.segments(piece), piece.plain, 0, plain[end:start] if number else "\n"))
                end = start + len(piece.plain)
        return lines

    def segments(self, text: Text) -> tuple[Segment, ...]:
        if not text.spans:
            return (Segment(text.plain, text.style if isinstance(text.style, Style) else None),)
        return tuple(text.render(self.console))
