"""Wrapping styled text into screen lines that remember what they would copy as."""

from dataclasses import dataclass, replace

from rich.cells import cell_len
from rich.console import Console
from rich.segment import Segment
from rich.style import Style
from rich.text import Text

from otto.tui.styles import NamedStyles


@dataclass(frozen=True)
class ScreenLine:
    """`text` starts after `lead` characters of decoration. `glue` joins it to the line above."""

    segments: tuple[Segment, ...] = ()
    text: str = ""
    prefix_length: int = 0
    separator: str = "\n"

    def with_prefix(self, prefix: str, style: Style | None = None, *, copied: bool = False) -> "ScreenLine":
        segments = (Segment(prefix, style), *self.segments)
        if copied and not self.prefix_length:
            return replace(self, segments=segments, text=prefix + self.text)
        return replace(self, segments=segments, prefix_length=self.prefix_length + len(prefix))

    def padded(self, width: int, fill: Style) -> "ScreenLine":
        padding = Segment(" " * (width - Segment.get_line_length(list(self.segments))))
        return replace(self, segments=tuple(Segment.apply_style([*self.segments, padding], fill)))


@dataclass(frozen=True)
class LineRenderer:
    console: Console
    styles: NamedStyles

    def wrap(self, text: Text, width: int) -> list[ScreenLine]:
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
                lines.append(
                    ScreenLine(self.segments(piece), piece.plain, 0, plain[end:start] if number else "\n")
                )
                end = start + len(piece.plain)
        return lines

    def segments(self, text: Text) -> tuple[Segment, ...]:
        if not text.spans:
            return (Segment(text.plain, text.style if isinstance(text.style, Style) else None),)
        return tuple(text.render(self.console))
