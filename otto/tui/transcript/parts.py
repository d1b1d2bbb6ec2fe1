"""Parts: the small units that the transcript draws and caches.

An item, such as an answer or a tool call, can have any size. It is cut into parts, so drawing a frame never
costs much more than one screenful.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from otto.core.text import printable

MAX_PART_CHARS = 3000
MAX_PART_LINES = 60
# This separates the parts in an item's search text.
PART_END = "\0"

# A piece of text, and the name of its style in `otto.tui.styles`.
Span = tuple[str, str]


class StepKey(NamedTuple):
    """The key that a receipt uses to cite a tool call.

    `job` says who made the call, such as "judge". It is None for the main conversation.
    """

    turn: int
    job: str | None
    step: int


@dataclass(frozen=True)
class RunKey:
    """The key that a receipt uses to cite one of Otto's own runs: its index in the receipt's `runs`."""

    index: int


@dataclass(frozen=True)
class Blank:
    """An empty line."""


@dataclass(frozen=True)
class MarkdownBlock:
    """Markdown with no blank line or fenced code in it."""

    source: str
    indent: int = 0


@dataclass(frozen=True)
class CodeBlock:
    """Highlighted code. `language` is a lexer's name or a file name."""

    source: str
    language: str
    indent: int = 0


@dataclass(frozen=True)
class DiffBlock:
    """Lines of a unified diff. `first_line_number` is where they start in the new file."""

    source: str
    first_line_number: int
    language: str
    indent: int = 0


@dataclass(frozen=True)
class PlainText:
    """Text that is wrapped but not parsed. `fill` names the style of its background.

    `gutter` is drawn before each line. If `first_gutter` is given, the first line has that instead.
    """

    text: str
    style: str = ""
    gutter: Span = ("", "")
    first_gutter: Span | None = None
    fill: str = ""


@dataclass(frozen=True)
class Row:
    """One line with a left, a middle and a right side. The middle is shortened if they don't all fit."""

    left: tuple[Span, ...]
    middle: Span = ("", "")
    right: tuple[Span, ...] = ()


@dataclass(frozen=True)
class BoxedPart:
    """A part that is drawn between the left and right borders of a box.

    `tone` names the borders' colour. If `link` is set, a click on the part shows that step or run.
    """

    part: PlainText | Row
    tone: str
    heavy: bool = False
    link: StepKey | RunKey | None = None


@dataclass(frozen=True)
class BoxEdge:
    """The top or bottom of a box, or a line across it, with labels. `right` is dropped if it doesn't fit."""

    position: Literal["top", "middle", "bottom"]
    tone: str
    heavy: bool = False
    left: tuple[Span, ...] = ()
    right: tuple[Span, ...] = ()


Part = Blank | MarkdownBlock | CodeBlock | DiffBlock | PlainText | Row | BoxedPart | BoxEdge


def searchable_text(part: Part) -> str:
    """Roughly the text that a part shows, in lower case. It is found without parsing or drawing the part."""
    match part:
        case MarkdownBlock():
            # This removes the markup that isn't drawn: heading marks, bold marks and backticks.
            text = re.sub(r"(?m)^#+ |(?<![\w/])\*\*(?=[\w`])|(?<=[^\s/])\*\*(?![\w/])|`", "", part.source)
        case CodeBlock():
            text = part.source
        case DiffBlock():
            text = re.sub(r"(?m)^[-+ ]", "", part.source)
        case PlainText():
            text = part.text
        case Row():
            text = "".join(text for text, _ in (*part.left, part.middle, ("  ", ""), *part.right))
        case BoxEdge():
            text = "".join(text for text, _ in part.left)
        case BoxedPart():
            return searchable_text(part.part)
        case _:
            return ""
    return printable(text).lower()


def split_text(text: str) -> Iterator[str]:
    """Cut text into pieces that each fit in a part. Only a line longer than a part is cut in the middle."""
    start = 0
    while True:
        lines = text[start : start + MAX_PART_CHARS].split("\n", MAX_PART_LINES)
        if len(lines) <= MAX_PART_LINES and start + MAX_PART_CHARS >= len(text):
            yield text[start:]
            return
        if len(lines) == 1:
            yield lines[0]
            start += len(lines[0])
        else:
            # The last line may be incomplete, so it starts the next piece.
            piece = "\n".join(lines[:-1])
            yield piece
            start += len(piece) + 1


def diff_parts(diff: str, language: str, indent: int) -> list[Part]:
    """Cut a unified diff into parts, without its file headers. Text with no hunks is shown as it is."""
    parts: list[Part] = []
    _file_headers, *hunks = f"\n{diff}".rstrip("\n").split("\n@@ ")
    for hunk in hunks:
        header, _, body = hunk.partition("\n")
        line_number = _first_new_line_number(header)
        if parts:
            parts.append(Row(((" " * indent + "    ⋮", "faint"),)))
        for piece in split_text(body):
            parts.append(DiffBlock(piece, line_number, language, indent))
            line_number += sum(line.startswith((" ", "+")) for line in piece.split("\n"))
    return parts or [CodeBlock(piece, "", indent) for piece in split_text(diff.rstrip("\n"))]


def _first_new_line_number(hunk_header: str) -> int:
    """Read the 12 from a header such as "-10,3 +12,4 @@"."""
    numbers = hunk_header.partition("+")[2].replace(",", " ").split()
    return int(numbers[0]) if numbers and numbers[0].isdecimal() else 1
