"""What parsing one file yields."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

# Raise it when any file would yield other facts.
VERSION = 2


class Definition(NamedTuple):
    """`name` is dotted, from the outermost definition of the file."""

    name: str
    kind: str
    line: int
    end: int


class Import(NamedTuple):
    module: str
    names: list[str]
    line: int


class FileSymbols(NamedTuple):
    """`defined` and `uses` are rows of text, which are smaller than objects and quick to search.

    `flaw` is the line of a syntax error, -1 if the parser gave up, or else 0.
    """

    defined: str
    imports: list[Import]
    uses: str
    error_line: int

    @property
    def definitions(self) -> list[Definition]:
        return _definitions(self.defined)

    def named(self, last: str) -> Iterator[Definition]:
        """The definitions whose names end so."""
        text, at = self.defined, 0
        while (at := text.find(f"{last}\n", at) + 1) > 0:
            yield _definition(text[text.rfind("\n", 0, at) + 1 : text.index("\n", at)])

    def uses_of(self, name: str) -> list[str]:
        """Each is `line:owner`. The owner is what stands before the dot: "?" unless a name, "" if no dot."""
        return self._row(name).split()

    def count(self, name: str) -> int:
        return self._row(name).count(" ")

    def _row(self, name: str) -> str:
        if (at := self.uses.find(f"\n{name} ")) < 0:
            return ""
        return self.uses[at + 1 + len(name) : self.uses.index("\n", at + 1)]

    def around(self, line: int) -> str:
        """The innermost function or type that holds a line."""
        inside = (d.name for d in reversed(self.definitions) if d.line <= line <= d.end and d.line < d.end)
        return next(inside, "")


GAVE_UP = FileSymbols("", [], "", -1)


def _definition(row: str) -> Definition:
    kind, line, end, name = row.split(" ")
    return Definition(name, kind, int(line), int(end))


@lru_cache(maxsize=16)
def _definitions(rows: str) -> list[Definition]:
    return [_definition(row) for row in rows.split("\n")[:-1]]


def gather(
    definitions: Iterable[Definition],
    imports: Iterable[Import],
    uses: Iterable[tuple[str, int, str]],
    flaw: int,
) -> FileSymbols:
    places: defaultdict[str, set[tuple[int, str]]] = defaultdict(set)
    for name, line, owner in uses:
        places[name].add((line, owner))
    rows = (
        f"{name} {' '.join([f'{n}:{owner}' for n, owner in sorted(at)])}\n" for name, at in places.items()
    )
    ordered = sorted(definitions, key=lambda found: (found.line, -found.end))
    return FileSymbols(
        "".join(f"{d.kind} {d.line} {d.end} {''.join(d.name.split())}\n" for d in ordered),
        sorted(imports, key=lambda found: found.line),
        "\n" + "".join(rows),
        flaw,
    )


def dump_symbols(facts: FileSymbols) -> bytes:
    return json.dumps(facts, separators=(",", ":")).encode()


def load_symbols(data: bytes) -> FileSymbols:
    definitions, imports, uses, flaw = json.loads(data)
    return FileSymbols(definitions, [*map(Import._make, imports)], uses, flaw)
