"""A unified diff, as the old and new text that the protocol wants."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from otto.files.lines import split_lines

Side = Literal["old", "new"]

_HEADER = re.compile(r"@@ -(\d+),(\d+) \+(\d+),(\d+) @@")
_SIDES: dict[str, tuple[Side, ...]] = {" ": ("old", "new"), "-": ("old",), "+": ("new",)}


@dataclass(frozen=True)
class DiffHunk:
    """`start` counts lines from 0."""

    start: dict[Side, int]
    lines: dict[Side, list[str]] = field(default_factory=lambda: {"old": [], "new": []})


@dataclass(frozen=True)
class ParsedDiff:
    """`left_out` says what a diff that was cut short doesn't show."""

    hunks: Sequence[DiffHunk]
    created: bool
    left_out: str

    def texts(self, whole: str | None = None, side: Side = "new") -> list[tuple[str | None, str]]:
        """One pair for the file, if `whole` really is its text on that side. Otherwise one for each hunk."""
        if self.created:
            return [(None, "".join(line for hunk in self.hunks for line in hunk.lines["new"]))]
        if whole is not None and not self.left_out and (other := self._other(whole, side)) is not None:
            return [(whole, other) if side == "old" else (other, whole)]
        return [("".join(hunk.lines["old"]), "".join(hunk.lines["new"])) for hunk in self.hunks]

    def _other(self, whole: str, side: Side) -> str | None:
        lines, at = split_lines(whole), 0
        other: list[str] = []
        for hunk in self.hunks:
            start, end = hunk.start[side], hunk.start[side] + len(hunk.lines[side])
            if lines[start:end] != hunk.lines[side]:
                return None
            other += lines[at:start] + hunk.lines["new" if side == "old" else "old"]
            at = end
        return "".join(other + lines[at:])


def parse_diff(diff: str) -> ParsedDiff:
    hunks: list[DiffHunk] = []
    sides: tuple[Side, ...] = ()
    left_out = ""
    for line in split_lines(diff):
        if header := _HEADER.match(line):
            old, olds, new, news = map(int, header.groups())
            hunks.append(DiffHunk({"old": old - bool(olds), "new": new - bool(news)}))
        elif hunks and line[0] == "\\":
            for side in sides:
                hunks[-1].lines[side][-1] = hunks[-1].lines[side][-1].removesuffix("\n")
        elif hunks and line[0] in _SIDES:
            sides = _SIDES[line[0]]
            for side in sides:
                hunks[-1].lines[side].append(line[1:])
        elif hunks:
            left_out = line.strip()
    return ParsedDiff(hunks, diff.startswith("--- /dev/null\n"), left_out)
