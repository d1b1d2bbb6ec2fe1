"""Files that hold both tests and code, and putting the tests of one version into the code of another."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple


class FilePart(NamedTuple):
    """A range of a file's bytes that belongs to the tests."""

    # What identifies it in every version of the file.
    key: str
    start: int
    end: int
    # Its meaning, which doesn't change when it is only formatted.
    form: str
    # Where it goes in a version that lacks it: a key of `SplitFile.place_offsets`, such as that of a module.
    place: str = ""
    # What is left in its place when it is taken out.
    filler: bytes = b""
    # What must follow any text that takes its place.
    ending: bytes = b""


class SplitFile(NamedTuple):
    """One version of a file, with its test parts in order."""

    content: bytes
    parts: list[FilePart]
    # For each place that can take a part, its offset. The place "" is the end of the file.
    place_offsets: dict[str, int]

    @property
    def forms(self) -> dict[str, str]:
        return {part.key: part.form for part in self.parts if part.form}


def with_distinct_keys(parts: Iterable[FilePart]) -> list[FilePart]:
    """The parts, with a number added to each key that has come before."""
    seen: Counter[str] = Counter()
    distinct = []
    for part in parts:
        distinct.append(part._replace(key=f"{part.key}#{seen[part.key]}") if seen[part.key] else part)
        seen[part.key] += 1
    return distinct


def with_tests_of(code: SplitFile, tests: SplitFile) -> bytes:
    """The content of `code`, with the test parts of `tests` in place of its own.

    A part is left out if its place is missing, as with a test inside a module that `code` doesn't have.
    """
    wanted = {part.key: part for part in tests.parts}
    place_offsets = {"": len(code.content), **code.place_offsets}
    edits = []
    for part in code.parts:
        other = wanted.pop(part.key, None)
        if other and other.form and other.form != part.form:
            edits.append((part.start, part.end, tests.content[other.start : other.end] + part.ending))
        elif part.form and not (other and other.form):
            edits.append((part.start, part.end, part.filler))
    for part in wanted.values():
        if part.place in place_offsets and part.form:
            text = tests.content[part.start : part.end]
            edits.append((place_offsets[part.place], place_offsets[part.place], b"\n" + text + b"\n"))
    pieces = []
    position = 0
    for start, end, text in sorted(edits, key=lambda edit: edit[:2]):
        pieces += [code.content[position:start], text]
        position = end
    return b"".join([*pieces, code.content[position:]])


def without_tests(file: SplitFile) -> bytes:
    return with_tests_of(file, SplitFile(b"", [], {}))
