"""Answering a check from a run of the whole suite, when the check only names some of the suite's files."""

import posixpath
from collections.abc import Sequence
from dataclasses import replace

from otto.verification.evidence.check import Check
from otto.verification.evidence.comparison import WHOLE_COMMAND, ComparedTest, Comparison
from otto.verification.evidence.file_tree import FileTree
from otto.verification.evidence.finding.wrappers import TIME_LIMIT
from otto.verification.evidence.runners.registry import runner_named
from otto.verification.evidence.runners.words import unquoted
from otto.verification.evidence.test_files.paths import defines_tests

# The runners that, given a folder, run all the tests below it.
_TAKE_PATHS = ("pytest", "jest", "vitest")


def part_of_suite(check: Check, suites: Sequence[Comparison], tree: FileTree) -> Comparison | None:
    """A suite's comparison with only the tests that `check` runs. None if the check needs runs of its own."""
    if check.runner not in _TAKE_PATHS:
        return None
    options = tuple(runner_named(check.runner).whole_suite_arguments(check.arguments))
    whole = replace(check, start=TIME_LIMIT.sub("", check.start), arguments=options)
    suite = next((one for one in suites if one.check == whole), None)
    if not suite or not suite.has_after or suite.caveats:
        return None
    if any(test.test.unit == WHOLE_COMMAND for test in suite.tests):
        return None
    chosen: dict[str, ComparedTest] = {}
    for word in check.arguments:
        if word not in options:
            name = posixpath.normpath(posixpath.join(check.folder, unquoted(word)))
            if not (tests := _tests_named(name, suite.tests, tree)):
                return None
            chosen |= {test.id: test for test in tests}
    return replace(suite, tests=list(chosen.values())) if chosen else suite


def _tests_named(name: str, tests: Sequence[ComparedTest], tree: FileTree) -> list[ComparedTest]:
    """The tests of a folder, a file or an id. There are none if the suite leaves out a test file there."""
    prefixes = ("",) if name == "." else (f"{name}/", f"{name}::", f"{name}[")
    named = [test for test in tests if name in (test.id, test.test.file) or test.id.startswith(prefixes)]
    files = {path for path in tree.states if path.startswith(prefixes) and defines_tests(path)}
    return named if files <= {test.test.file for test in named} else []
