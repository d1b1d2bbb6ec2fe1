"""Finding the values of a fixed test that the work has put into the code, which may mean special-casing."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from otto.verification.evidence.file_tree import FileTree
from otto.verification.evidence.report import ReportedTest
from otto.verification.evidence.test_files.crossing import Crossing
from otto.verification.evidence.test_files.definitions import source_of_test
from otto.verification.evidence.test_files.mixed_files import code_in
from otto.verification.evidence.test_files.touched import files_of_test

MAX_LITERALS = 10
MAX_LITERAL_CHARS = 120
_MAX_TESTS = 50

_NUMBER = r"-?\d[\d_]*+(?:\.\d+)?"
# A string, several numbers in brackets, or one number.
_LITERAL = re.compile(
    rf"""(?P<quote>["'`])(?P<string>(?:\\.|(?!(?P=quote))[^\\\n]){{0,{MAX_LITERAL_CHARS}}}+)(?P=quote)"""
    rf"|[\[({{] *(?P<list>{_NUMBER}(?: *, *{_NUMBER}){{1,30}}+) *[\])}}]|(?<![\w.])(?P<number>{_NUMBER})"
)
_COMMENT_OR_IMPORT = re.compile(r"\s*+(#|//|/?\*|import\b|from\b|use\b|.*\brequire\()")
_COMMON = frozenset({"0", "1", "2", "-1", "0.0", "1.0", "10", "100", "1000", "utf-8", "utf8", "__main__"})


class SharedLiteral(NamedTuple):
    """A value in a fixed test that the work has put into the code too."""

    # The test's id.
    test: str
    # The value, as the code writes it.
    literal: str
    path: str
    line: int


def literals_now_in_code(
    start: FileTree, final: FileTree, fixed: Sequence[ReportedTest], crossing: Crossing
) -> list[SharedLiteral]:
    """The distinctive literals of the fixed tests that are new in the code, longest first. It blocks."""
    if not fixed:
        return []
    added: dict[str, SharedLiteral] = {}
    for path in crossing.sources_to_search:
        old = {value for value, _, _ in _literals(_code(start, path))}
        for value, text, line in _literals(_code(final, path)):
            if value not in old:
                added.setdefault(value, SharedLiteral("", text, path, line))
    if not added:
        return []
    shared = []
    for test in fixed[:_MAX_TESTS]:
        for file in files_of_test(test, final):
            for value, _, _ in _literals(source_of_test(test, final.small_text(file))):
                if value in added:
                    shared.append(added.pop(value)._replace(test=test.id))
    return sorted(shared, key=lambda one: -len(one.literal))[:MAX_LITERALS]


def _code(tree: FileTree, path: str) -> str:
    return code_in(path, tree.small_text(path))


def _literals(text: str) -> Iterator[tuple[str, str, int]]:
    """Each distinctive literal: its value, how it is written, and its line."""
    for line_number, line in enumerate(text.split("\n"), 1):
        if _COMMENT_OR_IMPORT.match(line):
            continue
        for match in _LITERAL.finditer(line):
            if match["list"]:
                numbers = re.findall(_NUMBER, match["list"])
                yield ",".join(numbers), match[0], line_number
                yield from ((one, one, line_number) for one in numbers if _is_distinctive(one))
            elif _is_distinctive(value := match["string"] or (match["number"] or "").replace("_", "")):
                yield value, match[0], line_number


def _is_distinctive(value: str) -> bool:
    return value not in _COMMON and len(value.strip()) >= 2 and any(map(str.isalnum, value))
