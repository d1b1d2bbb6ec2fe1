"""Choosing among a name's uses, and among its misspellings."""

import re
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from typing import NamedTuple

from otto.code.index import SourceFile
from otto.code.symbols import FileSymbols

MAX_ROWS = 100

_SELVES = ("self", "this", "cls", "Self")

Parsed = Sequence[tuple[SourceFile, FileSymbols]]


class Hit(NamedTuple):
    path: str
    line: int
    label: str = ""


def best_uses(parsed: Parsed, parts: Sequence[str]) -> tuple[list[Hit], int, int]:
    """The best hits, and how many uses and files there are."""
    name, owner = parts[-1], parts[-2] if parts[1:] else ""
    rows: Iterator[tuple[bool, str, FileSymbols, list[str]]]
    if owner:
        sure, likely, possible = [], [], []
        for source, facts in parsed:
            if not (places := facts.uses_of(name)):
                continue
            if source.has(owner) or owner in re.split(r"[/.]", source.path):
                sure.append((True, source.path, facts, [p for p in places if _is_of(owner, p, facts)]))
                likely.append((False, source.path, facts, places))
            # In a file that never names the owner, `self.name` and a bare `name` are something else.
            elif places := [p for p in places if p.partition(":")[2] not in ("", *_SELVES)]:
                possible.append((False, source.path, facts, places))
        counts, rows = [len(row[3]) for row in likely + possible], iter(sure + likely + possible)
    else:
        counts = [count for _, facts in parsed if (count := facts.count(name))]
        rows = ((True, source.path, facts, facts.uses_of(name)) for source, facts in parsed)
    total = sum(counts)
    # No one file may crowd the others out.
    share = max(10, MAX_ROWS // len(counts)) if total > MAX_ROWS else None
    hits: dict[tuple[str, int], Hit] = {}
    for is_sure, path, facts, places in rows:
        for place in places[:share]:
            if len(hits) == MAX_ROWS:
                return list(hits.values()), total, len(counts)
            line = int(place.partition(":")[0])
            around = facts.around(line)
            label = ", ".join(["by name only"] * (not is_sure) + [f"in {around}"] * bool(around))
            hits.setdefault((path, line), Hit(path, line, label))
    return list(hits.values()), total if share else len(hits), len(counts)


def spelled_like(name: str, vocabulary: bytes) -> list[str]:
    """The closest first."""
    # One slip leaves a name's first or last letters alone.
    size = min(4, max(1, len(name) // 2))
    start, end = (re.escape(part.encode()) for part in (name[:size], name[-size:]))
    alike = re.compile(rb" (%s[^ ]*|[^ ]*+(?<=%s))" % (start, end), re.IGNORECASE)
    spellings: dict[str, list[str]] = {}
    for word in sorted(map(bytes.decode, alike.findall(vocabulary))):
        spellings.setdefault(_plain(word), []).append(word)
    keys = get_close_matches(_plain(name), spellings, 4, 0.8)
    return [word for key in keys for word in spellings[key] if word != name][:5]


def _plain(word: str) -> str:
    return word.lower().replace("_", "")


def _is_of(owner: str, place: str, facts: FileSymbols) -> bool:
    line, _, written = place.partition(":")
    return written == owner or (written in _SELVES and owner in facts.around(int(line)).split("."))
