"""The result of parsing one source file: what it defines, imports and uses."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

# This is part of the cache file's name. Increase it whenever a change to the parsers would give some file
# different symbols.
VERSION = 2


class Definition(NamedTuple):
    """A name that a file defines, with its first and last lines. `name` is dotted, as in `Class.method`."""

    name: str
    kind: str
    line: int
    end: int


class Import(NamedTuple):
    """An import statement. In Python, `names` are the names that it takes from the module."""

    module: str
    names: list[str]
    line: int


class NameUse(NamedTuple):
    """One use of a name.

    In `a.b`, the `owner` of `b` is "a". The owner is "?" if an expression comes before the dot, and "" if
    there is no dot.
    """

    name: str
    line: int
    owner: str = ""


class FileSymbols(NamedTuple):
    """All the symbols of one file.

    Definitions and uses are stored as text, which is smaller than objects and quicker to search.
    """

    # A line for each definition: "KIND LINE END NAME".
    definition_rows: str
    imports: list[Import]
    # A line for each name that is used: "NAME LINE:OWNER LINE:OWNER …".
    use_rows: str
    # The line of a syntax error, -1 if the parser failed altogether, or else 0.
    error_line: int

    @property
    def definitions(self) -> list[Definition]:
        return _parse_definitions(self.definition_rows)

    def definitions_ending_in(self, suffix: str) -> Iterator[Definition]:
        rows = self.definition_rows
        offset = rows.find(f"{suffix}\n")
        while offset >= 0:
            row_end = rows.index("\n", offset)
            yield _parse_definition(rows[rows.rfind("\n", 0, offset) + 1 : row_end])
            offset = rows.find(f"{suffix}\n", row_end + 1)

    def uses_of(self, name: str) -> list[str]:
        """Each use of the name as "LINE:OWNER". See `NameUse` for the owner."""
        return self._use_row(name).split()

    def count_uses(self, name: str) -> int:
        return self._use_row(name).count(" ")

    def enclosing_name(self, line: int) -> str:
        """The name of the innermost function or type that holds a line, or ""."""
        for definition in reversed(self.definitions):
            if definition.line <= line <= definition.end and definition.line < definition.end:
                return definition.name
        return ""

    def _use_row(self, name: str) -> str:
        offset = self.use_rows.find(f"\n{name} ")
        if offset < 0:
            return ""
        return self.use_rows[offset + 1 + len(name) : self.use_rows.index("\n", offset + 1)]


PARSE_FAILED = FileSymbols("", [], "", error_line=-1)


def _parse_definition(row: str) -> Definition:
    kind, line, end, name = row.split(" ")
    return Definition(name, kind, int(line), int(end))


@lru_cache(maxsize=16)
def _parse_definitions(rows: str) -> list[Definition]:
    return [_parse_definition(row) for row in rows.split("\n")[:-1]]


def build_symbols(
    definitions: Iterable[Definition], imports: Iterable[Import], uses: Iterable[NameUse], error_line: int
) -> FileSymbols:
    """Sort what a parser found, and pack it into rows."""
    uses_by_name: defaultdict[str, set[tuple[int, str]]] = defaultdict(set)
    for name, line, owner in uses:
        uses_by_name[name].add((line, owner))
    use_rows = ["\n"]
    for name, lines_and_owners in uses_by_name.items():
        cells = " ".join([f"{line}:{owner}" for line, owner in sorted(lines_and_owners)])
        use_rows.append(f"{name} {cells}\n")
    outermost_first = sorted(definitions, key=lambda definition: (definition.line, -definition.end))
    definition_rows = (
        f"{kind} {line} {end} {''.join(name.split())}\n" for name, kind, line, end in outermost_first
    )
    return FileSymbols(
        definition_rows="".join(definition_rows),
        imports=sorted(imports, key=lambda statement: statement.line),
        use_rows="".join(use_rows),
        error_line=error_line,
    )


def dump_symbols(symbols: FileSymbols) -> bytes:
    return json.dumps(symbols, separators=(",", ":")).encode()


def load_symbols(data: bytes) -> FileSymbols:
    definition_rows, imports, use_rows, error_line = json.loads(data)
    return FileSymbols(definition_rows, [*map(Import._make, imports)], use_rows, error_line)
