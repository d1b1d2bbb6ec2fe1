"""Comparing lists of lines in about linear time."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, groupby

from otto.core.text import plural, well_formed

# Lines a[i1:i2] became b[j1:j2].
LineChange = tuple[int, int, int, int]

_CONTEXT = 3
_MAX_LINES = 2000
_MAX_CHARS = 200_000
_MAX_LINE_CHARS = 10_000
# difflib is quadratic or worse, so it gets small gaps only, and only so many.
_GAP_CELLS = 40_000
_TOTAL_CELLS = 1_000_000


@dataclass(frozen=True)
class Diff:
    text: str
    added: int
    removed: int

    @property
    def summary(self) -> str:
        return f"+{self.added} −{self.removed}"


def split_lines(text: str) -> list[str]:
    """Lines with their endings. Unlike `str.splitlines`, only a line feed ends one."""
    *lines, last = text.split("\n")
    return [line + "\n" for line in lines] + ([last] if last else [])


def line_changes(a: Sequence[str], b: Sequence[str]) -> list[LineChange]:
    from difflib import SequenceMatcher

    found: list[LineChange] = []
    budget = _TOTAL_CELLS
    for gap in _gaps(a, b):
        i1, i2, j1, j2 = gap = _trim(a, b, gap)
        cells = (i2 - i1) * (j2 - j1)
        if i1 == i2 and j1 == j2:
            continue
        if 1 < cells <= min(_GAP_CELLS, budget):
            budget -= cells
            steps = SequenceMatcher(None, a[i1:i2], b[j1:j2], autojunk=False).get_opcodes()
            found += [(i1 + p, i1 + q, j1 + r, j1 + s) for tag, p, q, r, s in steps if tag != "equal"]
        elif i2 - i1 == j2 - j1:
            for differs, run in groupby(range(i2 - i1), lambda k: a[i1 + k] != b[j1 + k]):  # noqa: B023
                if differs:
                    rows = list(run)
                    found.append((i1 + rows[0], i1 + rows[-1] + 1, j1 + rows[0], j1 + rows[-1] + 1))
        else:
            found.append(gap)
    return found


def _trim(a: Sequence[str], b: Sequence[str], gap: LineChange) -> LineChange:
    i1, i2, j1, j2 = gap
    while i1 < i2 and j1 < j2 and a[i1] == b[j1]:
        i1, j1 = i1 + 1, j1 + 1
    while i1 < i2 and j1 < j2 and a[i2 - 1] == b[j2 - 1]:
        i2, j2 = i2 - 1, j2 - 1
    return i1, i2, j1, j2


def _gaps(a: Sequence[str], b: Sequence[str]) -> Iterator[LineChange]:
    """Split a large comparison at lines that occur once on each side, in the same order."""
    i1, i2, j1, j2 = _trim(a, b, (0, len(a), 0, len(b)))
    if (i2 - i1) * (j2 - j1) > _GAP_CELLS:
        in_a, in_b = Counter(a[i1:i2]), Counter(b[j1:j2])
        where = {b[j]: j for j in range(j1, j2) if in_b[b[j]] == 1 == in_a.get(b[j])}
        for i, j in _longest_rising([(i, where[a[i]]) for i in range(i1, i2) if a[i] in where]):
            if i > i1 or j > j1:
                yield i1, i, j1, j
            i1, j1 = i + 1, j + 1
    yield i1, i2, j1, j2


def _longest_rising(pairs: list[tuple[int, int]]) -> list[tuple[int, int]]:
    tails: list[int] = []
    ranks = []
    for _, j in pairs:
        rank = bisect_left(tails, j)
        tails[rank : rank + 1] = [j]
        ranks.append(rank)
    rising: list[tuple[int, int]] = []
    for pair, rank in zip(reversed(pairs), reversed(ranks), strict=True):
        if rank == len(tails) - len(rising) - 1:
            rising.append(pair)
    return rising[::-1]


def unified_diff(name: str, before: bytes | None, after: bytes, secrets: Collection[str] = ()) -> Diff:
    """A masked diff of bounded size. The counts cover the whole change. `before` is None for a new file."""
    from otto.files.encoding import UTF8, encoding_of
    from otto.files.masked_text import masked_lines

    sides = (before or b"", after)
    encodings = [encoding_of(data) or UTF8 for data in sides]
    if encodings[0].name in encodings[1].alternatives or encodings[1].name in encodings[0].alternatives:
        # Two guesses that differ would show lines as changed that are not.
        encodings[1] = encodings[0]
    a, b = (split_lines(encoding.decode(data)) for encoding, data in zip(encodings, sides, strict=True))
    if found := line_changes(a, b):
        a = masked_lines(a, secrets, max(0, found[0][0] - _CONTEXT), found[-1][1] + _CONTEXT)
        b = masked_lines(b, secrets, found[0][2], found[-1][3])
    added = sum(j2 - j1 for _, _, j1, j2 in found)
    removed = sum(i2 - i1 for i1, i2, _, _ in found)
    name = name.lstrip("/")
    rows = ["--- /dev/null\n" if before is None else f"--- a/{name}\n", f"+++ b/{name}\n"]
    size = shown = 0
    for sign, line in chain.from_iterable(_hunk(a, b, group) for group in _groups(found)):
        if len(rows) >= _MAX_LINES or size >= _MAX_CHARS:
            rows.append(f"… {plural(added + removed - shown, 'more changed line')} not shown\n")
            break
        if len(line) > _MAX_LINE_CHARS:
            line = f"{line[:_MAX_LINE_CHARS]}… {len(line) - _MAX_LINE_CHARS:,} more characters\n"
        rows.append(sign + line + ("" if line.endswith("\n") else "\n\\ No newline at end of file\n"))
        size += len(line)
        shown += sign in ("+", "-")
    return Diff(well_formed("".join(rows)), added, removed)


def _groups(found: list[LineChange]) -> Iterator[list[LineChange]]:
    group: list[LineChange] = []
    for change in found:
        if group and change[0] - group[-1][1] > 2 * _CONTEXT:
            yield group
            group = []
        group.append(change)
    if group:
        yield group


def _hunk(a: list[str], b: list[str], group: list[LineChange]) -> Iterator[tuple[str, str]]:
    first, last = group[0], group[-1]
    lead, trail = min(_CONTEXT, first[0]), min(_CONTEXT, len(a) - last[1])
    at, end = first[0] - lead, last[1] + trail
    yield "", f"@@ -{_span(at, end)} +{_span(first[2] - lead, last[3] + trail)} @@\n"
    for i1, i2, j1, j2 in group:
        for sign, lines in ((" ", a[at:i1]), ("-", a[i1:i2]), ("+", b[j1:j2])):
            yield from ((sign, line) for line in lines)
        at = i2
    yield from ((" ", line) for line in a[at:end])


def _span(start: int, end: int) -> str:
    return f"{start + (end > start)},{end - start}"
