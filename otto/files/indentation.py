"""Carrying indentation over from the way a model wrote it to the way the file has it."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

_TAB = 4
_SAMPLE_LINES = 2000


def indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def _width(indent: str) -> int:
    return len(indent.expandtabs(_TAB))


def _indents(lines: Iterable[str]) -> list[str]:
    return [indent_of(line) for line in lines if line.strip()]


def _step(indents: Sequence[str]) -> int | None:
    """The commonest rise between neighbours. Other sizes are alignment rather than nesting."""
    rises = Counter(b - a for a, b in pairwise(map(_width, indents)) if b - a in (2, 3, 4))
    return max(rises, key=lambda rise: (rises[rise], rise), default=None)


@dataclass(frozen=True)
class Style:
    """How a file indents. None means that it gives no sign."""

    tabs: bool | None
    step: int | None


def style_of(lines: Sequence[str]) -> Style:
    indents = _indents(lines[:_SAMPLE_LINES])
    firsts = Counter(indent[0] for indent in indents if indent)
    return Style(firsts["\t"] > firsts[" "] if firsts else None, _step(indents))


class Reindenter:
    """`pairs` holds each quoted line with the file's line that it matched."""

    def __init__(self, pairs: Sequence[tuple[str, str]], new: Sequence[str], file: Style) -> None:
        levels = [(indent_of(quoted), indent_of(actual)) for quoted, actual in pairs if quoted.strip()]
        self._known = dict(levels)
        block, written = style_of([actual for _, actual in pairs]), _indents(new)
        self._tabs = next(
            (style.tabs for style in (block, file, style_of(new)) if style.tabs is not None), False
        )
        shifts = {_width(actual) - _width(quoted) for quoted, actual in levels}
        self._from_step = _step(list(self._known)) or _step(written) or _step(["", *written]) or _TAB
        if self._tabs:
            self._to_step = _TAB
        elif len(self._known) > 1 and len(shifts) == 1:
            self._to_step = self._from_step
        else:
            self._to_step = block.step or file.step or self._from_step

    def apply(self, line: str, nearby: tuple[str, str] | None) -> str:
        """`nearby` is the pair whose place `line` takes."""
        if not line.strip():
            return line
        indent = indent_of(line)
        if nearby and nearby[0].strip() and indent_of(nearby[0]) == indent:
            return indent_of(nearby[1]) + line[len(indent) :]
        return self._convert(indent) + line[len(indent) :]

    def _convert(self, indent: str) -> str:
        if indent in self._known:
            return self._known[indent]
        width = _width(indent)
        base = min(self._known, key=lambda known: (_width(known) > width, abs(_width(known) - width)))
        steps, rest = divmod(width - _width(base), self._from_step)
        columns = max(0, _width(self._known[base]) + steps * self._to_step)
        if self._tabs:
            return "\t" * (columns // _TAB) + " " * (columns % _TAB + rest)
        return " " * (columns + rest)
