"""Comparing two lists of lines in about linear time, and printing the result as a unified diff."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, groupby
from typing import NamedTuple

from otto.core.text import plural, well_formed
from otto.files.lines import split_lines

_CONTEXT_LINES = 3
# These limit the printed diff: its lines, its characters, and the characters of one line.
_MAX_LINES = 2000
_MAX_CHARS = 200_000
_MAX_LINE_CHARS = 10_000
# difflib takes quadratic time or worse, so it is given only small regions, up to a total cost. The cost of a
# region is its old lines times its new lines.
_MAX_REGION_COST = 40_000
_MAX_TOTAL_COST = 1_000_000


class LineChange(NamedTuple):
    """The lines `old[old_start:old_end]` became `new[new_start:new_end]`."""

    old_start: int
    old_end: int
    new_start: int
    new_end: int


@dataclass(frozen=True)
class Diff:
    """The text of a unified diff, and the numbers of lines that the change adds and removes."""

    text: str
    added: int
    removed: int

    @property
    def summary(self) -> str:
        return f"+{self.added} −{self.removed}"


def line_changes(old: Sequence[str], new: Sequence[str]) -> list[LineChange]:
    """The changes that turn `old` into `new`, in order. For a large change they may not be the smallest."""
    changes: list[LineChange] = []
    budget = _MAX_TOTAL_COST
    for untrimmed in _split_at_unique_lines(old, new):
        region = _trim_equal_ends(old, new, untrimmed)
        old_count = region.old_end - region.old_start
        new_count = region.new_end - region.new_start
        cost = old_count * new_count
        if 1 < cost <= min(_MAX_REGION_COST, budget):
            budget -= cost
            changes += _compare_with_difflib(old, new, region)
        elif old_count != new_count:
            changes.append(region)
        elif old_count:
            changes += _compare_line_by_line(old, new, region)
    return changes


def _compare_with_difflib(old: Sequence[str], new: Sequence[str], region: LineChange) -> list[LineChange]:
    from difflib import SequenceMatcher

    old_start, old_end, new_start, new_end = region
    matcher = SequenceMatcher(None, old[old_start:old_end], new[new_start:new_end], autojunk=False)
    return [
        LineChange(old_start + old_from, old_start + old_to, new_start + new_from, new_start + new_to)
        for tag, old_from, old_to, new_from, new_to in matcher.get_opcodes()
        if tag != "equal"
    ]


def _compare_line_by_line(old: Sequence[str], new: Sequence[str], region: LineChange) -> Iterator[LineChange]:
    """Compare a region that has as many old lines as new ones, assuming that no line has moved."""
    shift = region.new_start - region.old_start
    indexes = range(region.old_start, region.old_end)
    for differs, group in groupby(indexes, lambda index: old[index] != new[index + shift]):
        if differs:
            run = list(group)
            yield LineChange(run[0], run[-1] + 1, run[0] + shift, run[-1] + 1 + shift)


def _trim_equal_ends(old: Sequence[str], new: Sequence[str], region: LineChange) -> LineChange:
    old_start, old_end, new_start, new_end = region
    while old_start < old_end and new_start < new_end and old[old_start] == new[new_start]:
        old_start += 1
        new_start += 1
    while old_start < old_end and new_start < new_end and old[old_end - 1] == new[new_end - 1]:
        old_end -= 1
        new_end -= 1
    return LineChange(old_start, old_end, new_start, new_end)


def _split_at_unique_lines(old: Sequence[str], new: Sequence[str]) -> Iterator[LineChange]:
    """Split a large comparison into regions, at lines that occur once on each side and in the same order."""
    old_start, old_end, new_start, new_end = _trim_equal_ends(old, new, LineChange(0, len(old), 0, len(new)))
    if (old_end - old_start) * (new_end - new_start) > _MAX_REGION_COST:
        old_counts = Counter(old[old_start:old_end])
        new_counts = Counter(new[new_start:new_end])
        unique = {
            line: index
            for index, line in enumerate(new[new_start:new_end], new_start)
            if new_counts[line] == 1 and old_counts.get(line) == 1
        }
        pairs = [(index, unique[old[index]]) for index in range(old_start, old_end) if old[index] in unique]
        for old_index, new_index in _longest_increasing(pairs):
            if old_index > old_start or new_index > new_start:
                yield LineChange(old_start, old_index, new_start, new_index)
            old_start = old_index + 1
            new_start = new_index + 1
    yield LineChange(old_start, old_end, new_start, new_end)


def _longest_increasing(pairs: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """The longest subsequence of `pairs` whose second items increase, found by patience sorting."""
    pile_tops: list[int] = []
    piles = []
    for _, value in pairs:
        pile = bisect_left(pile_tops, value)
        pile_tops[pile : pile + 1] = [value]
        piles.append(pile)
    # Going backwards, take one pair from each pile, starting with the last pile.
    chosen: list[tuple[int, int]] = []
    for pair, pile in zip(reversed(pairs), reversed(piles), strict=True):
        if pile == len(pile_tops) - len(chosen) - 1:
            chosen.append(pair)
    return chosen[::-1]


def unified_diff(
    name: str, before: bytes | None, after: bytes, secrets: Collection[str] = (), *, brief: bool = False
) -> Diff:
    """The diff of a file, with secrets masked. `before` is None for a new file.

    The text is cut off if it is very long, but the counts always cover the whole change. With `brief`, a long
    run of added lines shows only its ends.
    """
    from otto.files.masked_text import masked_lines

    old, new = map(split_lines, _decode_both(before or b"", after))
    changes = line_changes(old, new)
    if changes:
        first, last = changes[0], changes[-1]
        context_start = max(0, first.old_start - _CONTEXT_LINES)
        old = masked_lines(old, secrets, context_start, last.old_end + _CONTEXT_LINES)
        new = masked_lines(new, secrets, first.new_start, last.new_end)
    added = sum(change.new_end - change.new_start for change in changes)
    removed = sum(change.old_end - change.old_start for change in changes)
    name = name.lstrip("/")
    rows = ["--- /dev/null\n" if before is None else f"--- a/{name}\n", f"+++ b/{name}\n"]
    chars = changed_lines_shown = 0
    all_rows = chain.from_iterable(_hunk_rows(old, new, hunk) for hunk in _group_into_hunks(changes))
    for sign, line in _with_brief_additions(all_rows) if brief else all_rows:
        if len(rows) >= _MAX_LINES or chars >= _MAX_CHARS:
            rows.append(f"… {plural(added + removed - changed_lines_shown, 'more changed line')} not shown\n")
            break
        if len(line) > _MAX_LINE_CHARS:
            line = f"{line[:_MAX_LINE_CHARS]}… {len(line) - _MAX_LINE_CHARS:,} more characters\n"
        rows.append(sign + line + ("" if line.endswith("\n") else "\n\\ No newline at end of file\n"))
        chars += len(line)
        if sign in ("+", "-"):
            changed_lines_shown += 1
    return Diff(well_formed("".join(rows)), added, removed)


def _with_brief_additions(rows: Iterator[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    for sign, group in groupby(rows, key=lambda row: row[0]):
        run = list(group)
        left_out = len(run) - 2 * _CONTEXT_LINES
        if sign == "+" and left_out > 1:
            marker = ("", f"… {left_out:,} added lines not shown\n")
            run = [*run[:_CONTEXT_LINES], marker, *run[-_CONTEXT_LINES:]]
        yield from run


def _decode_both(before: bytes, after: bytes) -> tuple[str, str]:
    from otto.files.encoding import UTF8, encoding_of

    old_encoding = encoding_of(before) or UTF8
    new_encoding = encoding_of(after) or UTF8
    if old_encoding.name in new_encoding.alternatives or new_encoding.name in old_encoding.alternatives:
        # If the two sides were decoded with different encodings, lines that didn't change would be shown as
        # changed.
        new_encoding = old_encoding
    return old_encoding.decode(before), new_encoding.decode(after)


def _group_into_hunks(changes: list[LineChange]) -> Iterator[list[LineChange]]:
    """Group the changes whose lines of context would touch."""
    hunk: list[LineChange] = []
    for change in changes:
        if hunk and change.old_start - hunk[-1].old_end > 2 * _CONTEXT_LINES:
            yield hunk
            hunk = []
        hunk.append(change)
    if hunk:
        yield hunk


def _hunk_rows(old: list[str], new: list[str], hunk: list[LineChange]) -> Iterator[tuple[str, str]]:
    """The header and the lines of a hunk, each with the sign that goes before it."""
    first, last = hunk[0], hunk[-1]
    lines_before = min(_CONTEXT_LINES, first.old_start)
    lines_after = min(_CONTEXT_LINES, len(old) - last.old_end)
    index = first.old_start - lines_before
    end = last.old_end + lines_after
    new_range = _range_text(first.new_start - lines_before, last.new_end + lines_after)
    yield "", f"@@ -{_range_text(index, end)} +{new_range} @@\n"
    for change in hunk:
        yield from ((" ", line) for line in old[index : change.old_start])
        yield from (("-", line) for line in old[change.old_start : change.old_end])
        yield from (("+", line) for line in new[change.new_start : change.new_end])
        index = change.old_end
    yield from ((" ", line) for line in old[index:end])


def _range_text(start: int, end: int) -> str:
    # Lines are numbered from 1. An empty range has the number of the line before it.
    first_number = start + 1 if end > start else start
    return f"{first_number},{end - start}"
