"""Finding the text that an edit quotes. All text here ends its lines with a line feed alone."""

import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, islice

from otto.core.errors import ToolError
from otto.files.diffs import line_changes
from otto.files.indentation import Reindenter, Style, style_of
from otto.files.masked_text import masked_part

_LISTED_HITS = 10
_BLANKS = " \t"
_NEAREST_LINES = 20
_IGNORING_INDENTATION = "ignoring indentation"

# The file's lines from the first number up to the second.
Block = tuple[int, int]


@dataclass(frozen=True)
class EditMatch:
    start: int
    end: int
    replacement: str


def locate(
    text: str, old: str, new: str, every: bool, secrets: Collection[str] = ()
) -> tuple[list[EditMatch], str]:
    """The hits of the first pass that has any, and how it matched (empty when exactly).

    An inexact match differs from `old` only in the blanks at the ends of lines.
    """
    starts = list(islice(occurrences(text, old, len(old) if every else 1), _cap(every)))
    if starts:
        if len(starts) > 1 and not every:
            raise _ambiguous([text.count("\n", 0, start) for start in starts], "")
        return _exact_hits(text, starts, old, new)

    lines, quoted = _lines(text), _lines(old)
    blocks, how = _loose_blocks(lines, quoted, every) if old.strip() else ([], "")
    if not blocks:
        raise _miss(text, quoted, new, secrets)
    if len(blocks) > 1 and not every:
        raise _ambiguous([first for first, _ in blocks], how)
    return _block_hits(text, lines, blocks, old, new), how


def _exact_hits(text: str, starts: list[int], old: str, new: str) -> tuple[list[EditMatch], str]:
    """A match that leaves out some of its line's indentation counts as a match of the whole line."""
    short = set()
    if _depends_on_indentation(old, new):
        short = {start for start in starts if _lacks_only_indentation(text, start, old)}
    hits = [EditMatch(start, start + len(old), new) for start in starts if start not in short]
    if not short:
        return hits, ""
    lines, count = _lines(text), len(_lines(old))
    offsets = _offsets(lines)
    rows = (bisect_right(offsets, start) - 1 for start in short)
    hits += _block_hits(text, lines, [(row, row + count) for row in rows], old, new)
    return sorted(hits, key=lambda hit: hit.start), _IGNORING_INDENTATION


def _depends_on_indentation(old: str, new: str) -> bool:
    """Whether other lines come out wrongly indented if `old` lacks some of its first line's indentation.

    Deleting lines would leave the rest to the next line, and lines added to one would be too shallow.
    """
    first, *others = _lines(old)
    if not first.strip():
        return False
    if not new:
        return old.endswith("\n")
    return first[0] in _BLANKS and not others and len(_lines(new)) > 1


def _lacks_only_indentation(text: str, start: int, old: str) -> bool:
    end = start + len(old)
    if not (old.endswith("\n") or text[end : end + 1] in ("", "\n")):
        return False
    before = text[text.rfind("\n", 0, start) + 1 : start]
    return bool(before) and not before.strip(_BLANKS)


def _lines(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n")


def _offsets(lines: list[str]) -> list[int]:
    return [0, *accumulate(len(line) + 1 for line in lines)]


def _block_hits(text: str, lines: list[str], blocks: list[Block], old: str, new: str) -> list[EditMatch]:
    """Hits that replace whole lines, with `new` indented as each block is."""
    quoted, offsets = _lines(old), _offsets(lines)
    whole_lines = old.endswith("\n")
    wanted = (new.removesuffix("\n") if whole_lines else new).split("\n")
    style = style_of(lines)
    merged: dict[tuple[str, ...], str] = {}
    hits = []
    for first, last in blocks:
        block = tuple(lines[first:last])
        if block not in merged:
            merged[block] = "\n".join(_merge(block, quoted, wanted, style))
        # Replacing whole lines with nothing takes their line ending too.
        end = offsets[last] if whole_lines and not new else offsets[last] - 1
        hits.append(EditMatch(offsets[first], min(end, len(text)), merged[block]))
    return hits


def _cap(every: bool) -> int | None:
    return None if every else _LISTED_HITS + 1


def occurrences(text: str, part: str, stride: int) -> Iterator[int]:
    at = text.find(part)
    while at >= 0:
        yield at
        at = text.find(part, at + stride)


def _loose_blocks(lines: list[str], quoted: list[str], every: bool) -> tuple[list[Block], str]:
    passes: list[tuple[Callable[[str], str], str]] = [
        (lambda line: line.rstrip(_BLANKS), "ignoring trailing whitespace"),
        (lambda line: line.strip(_BLANKS), _IGNORING_INDENTATION),
    ]
    for key, how in passes:
        if blocks := list(islice(_equal_blocks(lines, quoted, key, every), _cap(every))):
            return blocks, how
    return [], ""


def _equal_blocks(
    lines: list[str], quoted: list[str], key: Callable[[str], str], every: bool
) -> Iterator[Block]:
    text, part = ("\n" + "\n".join(map(key, side)) + "\n" for side in (lines, quoted))
    row = counted = 0
    for at in occurrences(text, part, len(part) - 1 if every else 1):
        row += text.count("\n", counted, at)
        counted = at
        yield row, row + len(quoted)


def _merge(block: Sequence[str], quoted: list[str], wanted: list[str], style: Style) -> list[str]:
    """Make the change from `quoted` to `wanted` in `block`. Lines that it leaves alone stay as they are."""
    pairs = list(zip(quoted, block, strict=True))
    reindenter = Reindenter(pairs, wanted, style)
    merged: list[str] = []
    at = 0
    for i1, i2, j1, j2 in line_changes(quoted, wanted):
        merged += block[at:i1]
        for row, line in enumerate(wanted[j1:j2], i1):
            nearby = min(row, i2 - 1)
            written = reindenter.apply(line, pairs[nearby] if nearby >= 0 else None)
            if row < i2 and line.strip() and block[row].strip() and _trailing(line) == _trailing(quoted[row]):
                written = written.rstrip(_BLANKS) + _trailing(block[row])
            merged.append(written)
        at = i2
    return [*merged, *block[at:]]


def _trailing(line: str) -> str:
    return line[len(line.rstrip(_BLANKS)) :]


def _ambiguous(rows: list[int], how: str) -> ToolError:
    count = f"more than {_LISTED_HITS}" if len(rows) > _LISTED_HITS else str(len(rows))
    listed = ", ".join(str(row + 1) for row in dict.fromkeys(rows[:_LISTED_HITS]))
    return ToolError(
        f"`old` matches {count} places{f' {how}' if how else ''}, at lines {listed}. "
        "Add neighbouring lines to pick one, or set replace_all."
    )


def _miss(text: str, quoted: list[str], new: str, secrets: Collection[str]) -> ToolError:
    lines = _lines(masked_part(text, secrets))
    message = "`old` is not in the file."
    if len(new.strip()) > 20 and new in text:
        message += " `new` is, so the edit may already have been made."
    first = _nearest(lines, quoted)
    if first is None:
        return ToolError(f"{message} Read the file again and copy the text exactly.")
    # In a long block, show the part where the two first differ.
    same = (a.strip() == b.strip() for a, b in zip(lines[first : first + len(quoted)], quoted, strict=False))
    skip = max(0, next((k for k, equal in enumerate(same) if not equal), 0) - _NEAREST_LINES // 2)
    rows = range(first + skip, min(len(lines), first + len(quoted), first + skip + _NEAREST_LINES))
    shown = "\n".join(f"{row + 1}\t{lines[row][:300]}" for row in rows)
    return ToolError(f"{message} The nearest text is below. Copy it exactly, without line numbers.\n{shown}")


def _nearest(lines: list[str], quoted: list[str]) -> int | None:
    """Where the block sharing the most words with `quoted` starts. Rare words count for more."""
    from difflib import get_close_matches

    words = re.compile(r"\w+|[^\w\s]+").findall
    places: defaultdict[str, list[int]] = defaultdict(list)
    for k, line in enumerate(quoted):
        for word in dict.fromkeys(words(line)):
            if len(places[word]) < 3:
                places[word].append(k)
    rows: defaultdict[str, list[int]] = defaultdict(list)
    for row, line in enumerate(lines):
        for word in places.keys() & words(line):
            rows[word].append(row)
    votes: Counter[int] = Counter()
    for word in sorted(rows):
        for k in places[word]:
            for row in rows[word][:1000]:
                votes[max(0, row - k)] += 1_000_000 * len(word) // len(rows[word])
    if votes:
        return votes.most_common(1)[0][0]
    sample = [line.strip()[:200] for line in lines[:2000]]
    close = get_close_matches("".join(quoted).strip()[:200], sample, 1)
    return sample.index(close[0]) if close else None
