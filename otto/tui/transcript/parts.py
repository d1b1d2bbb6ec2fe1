"""The units that are drawn and cached. Each is small, so a frame never costs more than a screenful."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from otto.core.text import printable

MAX_PART_CHARS = 3000
MAX_PART_LINES = 60
PART_END = "\0"

Span = tuple[str, str]
# A tool call's turn, job and number.
StepKey = tuple[int, str | None, int]


@dataclass(frozen=True)
class Blank:
    pass


@dataclass(frozen=True)
class MarkdownBlock:
    """Markdown with no blank line or fence in it."""

    source: str
    indent: int = 0


@dataclass(frozen=True)
class CodeBlock:
    source: str
    language: str
    indent: int = 0


@dataclass(frozen=True)
class DiffBlock:
    """Lines of a unified diff. `number` is the first one's line in the new file."""

    source: str
    first_line_number: int
    language: str
    indent: int = 0


@dataclass(frozen=True)
class PlainText:
    """Text as it is. `first` opens its first line, and `gutter` the others. `fill` is the background."""

    text: str
    style: str = ""
    gutter: Span = ("", "")
    first_gutter: Span | None = None
    fill: str = ""


@dataclass(frozen=True)
class Row:
    """One line. `middle` is shortened to make room for the others."""

    left: tuple[Span, ...]
    middle: Span = ("", "")
    right: tuple[Span, ...] = ()


@dataclass(frozen=True)
class BoxedPart:
    """A part between the sides of a box. A click on it goes to the step `link`."""

    part: PlainText | Row
    tone: str
    heavy: bool = False
    link: StepKey | None = None


@dataclass(frozen=True)
class BoxEdge:
    """An edge of a box, or a line across it. `right` is dropped where it doesn't fit."""

    position: Literal["top", "middle", "bottom"]
    tone: str
    heavy: bool = False
    left: tuple[Span, ...] = ()
    right: tuple[Span, ...] = ()


Part = Blank | MarkdownBlock | CodeBlock | DiffBlock | PlainText | Row | BoxedPart | BoxEdge


def searchable_text(part: Part) -> str:
    """What a part reads as, near enough to search it without parsing or drawing it."""
    match part:
        case MarkdownBlock():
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
    """Cut text into part-sized runs of whole lines. Only a giant line is cut in the middle."""
    start = 0
    while True:
        lines = text[start : start + MAX_PART_CHARS].split("\n", MAX_PART_LINES)
        if len(lines) <= MAX_PART_LINES and start + MAX_PART_CHARS >= len(text):
            yield text[start:]
            return
        run = "\n".join(lines[:-1]) if len(lines) > 1 else lines[0]
        yield run
        start += len(run) + (len(lines) > 1)


def diff_parts(diff: str, language: str, indent: int) -> list[Part]:
    """A unified diff without its file headers, cut at hunks and at the size of a part."""
    parts: list[Part] = []
    hunks = f"\n{diff}".rstrip("\n").split("\n@@ ")
    for hunk in hunks[1:]:
        header, _, body = hunk.partition("\n")
        start = header.partition("+")[2].replace(",", " ").split()
        number = int(start[0]) if start and start[0].isdecimal() else 1
        if parts:
            parts.append(Row(((" " * indent + "    ⋮", "faint"),)))
        for run in split_text(body):
            parts.append(DiffBlock(run, number, language, indent))
            number += sum(line[:1] in (" ", "+") for line in run.split("\n"))
    return parts or [CodeBlock(run, "", indent) for run in split_text(diff.rstrip("\n"))]
