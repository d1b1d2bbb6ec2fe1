"""Turning a unified diff into the pairs of old and new text that an editor draws, for `otto acp`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from otto.files.lines import split_lines

Side = Literal["old", "new"]

_HUNK_HEADER = re.compile(r"@@ -(\d+),(\d+) \+(\d+),(\d+) @@")
_SIDES_BY_PREFIX: dict[str, tuple[Side, ...]] = {" ": ("old", "new"), "-": ("old",), "+": ("new",)}


@dataclass(frozen=True)
class DiffHunk:
    """One hunk of a diff. For the old file and for the new one, it has its lines and their start index."""

    start: dict[Side, int]
    lines: dict[Side, list[str]] = field(default_factory=lambda: {"old": [], "new": []})


@dataclass(frozen=True)
class ParsedDiff:
    """The diff of one file. If the diff was cut short, `left_out` is its note on what is missing."""

    hunks: Sequence[DiffHunk]
    creates_file: bool
    left_out: str

    def texts(self, file_text: str | None = None, side: Side = "new") -> list[tuple[str | None, str]]:
        """Return pairs of old and new text. The old text of a new file is None.

        If `file_text` is the file's whole text on the given `side`, there is one pair, for the whole file.
        If it is missing or doesn't match the diff, there is one pair for each hunk.
        """
        if self.creates_file:
            return [(None, "".join(line for hunk in self.hunks for line in hunk.lines["new"]))]
        if file_text is not None and not self.left_out:
            other_text = self._other_side(file_text, side)
            if other_text is not None:
                return [(file_text, other_text) if side == "old" else (other_text, file_text)]
        return [("".join(hunk.lines["old"]), "".join(hunk.lines["new"])) for hunk in self.hunks]

    def _other_side(self, file_text: str, side: Side) -> str | None:
        """Apply or reverse the diff. Return None if `file_text` doesn't match it."""
        other_side: Side = "new" if side == "old" else "old"
        lines = split_lines(file_text)
        result: list[str] = []
        copied_up_to = 0
        for hunk in self.hunks:
            start = hunk.start[side]
            end = start + len(hunk.lines[side])
            if lines[start:end] != hunk.lines[side]:
                return None
            result += lines[copied_up_to:start] + hunk.lines[other_side]
            copied_up_to = end
        return "".join(result + lines[copied_up_to:])


def parse_diff(diff: str) -> ParsedDiff:
    hunks: list[DiffHunk] = []
    last_line_sides: tuple[Side, ...] = ()
    left_out = ""
    for line in split_lines(diff):
        if header := _HUNK_HEADER.match(line):
            old_number, old_count, new_number, new_count = map(int, header.groups())
            old_start = _start_index(old_number, old_count)
            new_start = _start_index(new_number, new_count)
            hunks.append(DiffHunk({"old": old_start, "new": new_start}))
        elif not hunks:
            continue
        elif line[0] == "\\":
            # This is "\ No newline at end of file", which is about the line before it.
            for side in last_line_sides:
                hunks[-1].lines[side][-1] = hunks[-1].lines[side][-1].removesuffix("\n")
        elif line[0] in _SIDES_BY_PREFIX:
            last_line_sides = _SIDES_BY_PREFIX[line[0]]
            for side in last_line_sides:
                hunks[-1].lines[side].append(line[1:])
        else:
            left_out = line.strip()
    return ParsedDiff(hunks, creates_file=diff.startswith("--- /dev/null\n"), left_out=left_out)


def _start_index(line_number: int, line_count: int) -> int:
    """The index of a hunk's first line.

    A hunk's header numbers lines from 1. For a side with no lines, it gives the line before the hunk.
    """
    return line_number - 1 if line_count else line_number
