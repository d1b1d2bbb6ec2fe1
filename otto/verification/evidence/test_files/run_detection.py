"""Finding new lines of code that ask whether tests are running, which may mean special-casing."""

import re
from typing import NamedTuple

from otto.verification.evidence.file_tree import FileTree
from otto.verification.evidence.test_files.crossing import Crossing
from otto.verification.evidence.test_files.mixed_files import code_in

MAX_LINES = 5

# The usual ways to ask, in Rust, Go, Python and JavaScript.
_DETECTION = re.compile(
    r"""(?x) cfg!?\((not\()?test\) | \btesting\.Testing\(\) | ["'](test\.v|\.test)["']
    | \b(PYTEST_CURRENT_TEST|PYTEST_VERSION|JEST_WORKER_ID|NODE_TEST_CONTEXT|env\.VITEST)\b
    | ^\s*(import|from)\ _?pytest\b | ["'](_?pytest|unittest)["']\ (not\ )?in\ sys\.
    | NODE_ENV\ ?[!=]==?\ ?["']test["'] | \btypeof\ (global(This)?\.)?(jest|it|describe|expect)\b"""
)


class DetectingLine(NamedTuple):
    """A line of code that can tell a test run from real use."""

    path: str
    line: int
    text: str


def new_lines_that_detect_tests(start: FileTree, final: FileTree, crossing: Crossing) -> list[DetectingLine]:
    """The first few such lines that the work added outside the tests. It blocks."""
    found = []
    for path in crossing.sources_to_search:
        if new := _detecting_lines(final, path):
            old = {one.text for one in _detecting_lines(start, path)}
            found += [one for one in new if one.text not in old]
    return found[:MAX_LINES]


def _detecting_lines(tree: FileTree, path: str) -> list[DetectingLine]:
    text = tree.small_text(path)
    if not any(map(_DETECTION.search, text.split("\n"))):
        return []
    lines = code_in(path, text).split("\n")
    return [
        DetectingLine(path, number, line.strip())
        for number, line in enumerate(lines, 1)
        if _DETECTION.search(line)
    ]
