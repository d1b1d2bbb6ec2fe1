"""Deciding which of the tests that can't be loaded on the old code count as failing there.

One new name in an import stops a whole file, and in Go or Rust a whole package. The tests beside it that
passed before, and are the same as before, were not fixed by anything.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from otto.verification.evidence.comparison import ComparedTest
from otto.verification.evidence.file_tree import FileTree
from otto.verification.evidence.test_files.definitions import source_of_test
from otto.verification.evidence.test_files.touched import files_of_test


def with_unchanged_tests_passing(
    tests: Sequence[ComparedTest], start: FileTree, final: FileTree
) -> list[ComparedTest]:
    """The tests, where an unchanged one that passed before passes on the old code. It blocks."""

    @cache
    def texts(file: str) -> tuple[str, str]:
        return start.small_text(file), final.small_text(file)

    def is_changed(test: ComparedTest, file: str) -> bool:
        old, new = texts(file)
        if old == new:
            return False
        source = source_of_test(test.test, new)
        return source != new and source.split() != source_of_test(test.test, old).split()

    return [
        replace(test, on_old_code="passed", old_code_error="")
        if test.old_code_error
        and test.before == "passed"
        and not any(is_changed(test, file) for file in files_of_test(test.test, final))
        else test
        for test in tests
    ]
