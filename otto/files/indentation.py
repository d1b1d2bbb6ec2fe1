"""Converting the indentation of a model's new lines to the indentation that the file uses."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

_TAB_WIDTH = 4
# How many lines are examined to find a file's style.
_SAMPLE_LINES = 2000


class MatchedLine(NamedTuple):
    """A line as the model quoted it, and the line of the file that it matched."""

    quoted: str
    actual: str


@dataclass(frozen=True)
class IndentStyle:
    """Whether lines are indented with tabs, and the width of one level.

    A field is None if the lines don't show its value.
    """

    tabs: bool | None
    step: int | None


def indent_style_of(lines: Sequence[str]) -> IndentStyle:
    indents = _indents(lines[:_SAMPLE_LINES])
    first_chars = Counter(indent[0] for indent in indents if indent)
    tabs = first_chars["\t"] > first_chars[" "] if first_chars else None
    return IndentStyle(tabs, _commonest_step(indents))


class Reindenter:
    """Reindents the new lines of one edit, by comparing how the model and the file indent the old lines."""

    def __init__(
        self, matched: Sequence[MatchedLine], new_lines: Sequence[str], file_style: IndentStyle
    ) -> None:
        indents = [(_indent(line.quoted), _indent(line.actual)) for line in matched if line.quoted.strip()]
        # For each indentation that the model quoted, the one that the file has there.
        self._actual_indents = dict(indents)
        block_style = indent_style_of([line.actual for line in matched])
        styles = (block_style, file_style, indent_style_of(new_lines))
        self._use_tabs = next((style.tabs for style in styles if style.tabs is not None), False)
        new_indents = _indents(new_lines)
        self._model_step = (
            _commonest_step(list(self._actual_indents))
            or _commonest_step(new_indents)
            or _commonest_step(["", *new_indents])
            or _TAB_WIDTH
        )
        shifts = {_width(actual) - _width(quoted) for quoted, actual in indents}
        if self._use_tabs:
            self._file_step = _TAB_WIDTH
        elif len(self._actual_indents) > 1 and len(shifts) == 1:
            # Every level is off by the same amount, so the model uses the right width for one level.
            self._file_step = self._model_step
        else:
            self._file_step = block_style.step or file_style.step or self._model_step

    def apply(self, line: str, replaced: MatchedLine | None) -> str:
        """Reindent a new line. `replaced` is the old line that it replaces or follows."""
        if not line.strip():
            return line
        indent = _indent(line)
        if replaced and replaced.quoted.strip() and _indent(replaced.quoted) == indent:
            return _indent(replaced.actual) + line[len(indent) :]
        return self._convert(indent) + line[len(indent) :]

    def _convert(self, indent: str) -> str:
        if indent in self._actual_indents:
            return self._actual_indents[indent]
        # Count levels from the nearest known indentation, preferring one that isn't deeper.
        width = _width(indent)
        base = min(
            self._actual_indents, key=lambda known: (_width(known) > width, abs(_width(known) - width))
        )
        levels, alignment = divmod(width - _width(base), self._model_step)
        columns = max(0, _width(self._actual_indents[base]) + levels * self._file_step)
        if self._use_tabs:
            return "\t" * (columns // _TAB_WIDTH) + " " * (columns % _TAB_WIDTH + alignment)
        return " " * (columns + alignment)


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def _width(indent: str) -> int:
    return len(indent.expandtabs(_TAB_WIDTH))


def _indents(lines: Iterable[str]) -> list[str]:
    return [_indent(line) for line in lines if line.strip()]


def _commonest_step(indents: Sequence[str]) -> int | None:
    """The commonest increase of 2 to 4 columns from one line to the next.

    Other increases are taken to be alignment.
    """
    increases = (below - above for above, below in pairwise(map(_width, indents)))
    counts = Counter(increase for increase in increases if increase in (2, 3, 4))
    return max(counts, key=lambda step: (counts[step], step), default=None)
