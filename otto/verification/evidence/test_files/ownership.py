"""Deciding whether a whole file belongs to the tests, from its path and from what uses it.

Both mistakes matter. A test that is taken for code could be edited unnoticed, and a fix in code that is taken
for a test would look like an edited test. So a name is not enough where the project's code uses the file.
"""

import posixpath
from collections.abc import Collection
from functools import cached_property

from otto.code.file_types import is_code
from otto.verification.evidence.file_tree import FileTree
from otto.verification.evidence.test_files.imports import TreeImports, small_text
from otto.verification.evidence.test_files.paths import (
    defines_tests,
    is_in_test_folder,
    is_setup_file,
    is_test_path,
    may_be_test_data,
)


class TreeOwnership:
    """Says which files of one tree belong to the tests as a whole."""

    def __init__(self, tree: FileTree, known_test_files: Collection[str]) -> None:
        self._tree = tree
        self._known_test_files = known_test_files
        self._imports = TreeImports(tree)

    def belongs_to_tests(self, path: str) -> bool:
        if self._is_certain(path):
            return True
        if is_test_path(path) or path.startswith(self._other_test_folders):
            if is_code(path):
                return not self._imports.importers([path], self._code_files)
            return is_in_test_folder(path) or not self._is_named_in_code(path)
        return may_be_test_data(path) and self._is_named_in_tests(path) and not self._is_named_in_code(path)

    def _is_certain(self, path: str) -> bool:
        """Whether the path alone settles it, which saves reading the project's code."""
        is_in_top_test_folder = is_in_test_folder("/".join(path.split("/")[:1]) + "/file")
        is_named_test = defines_tests(path) and (
            path in self._known_test_files or path.endswith((".go", ".rs"))
        )
        is_runner_file = is_setup_file(path) and not is_code(path)
        return is_in_top_test_folder or is_named_test or is_runner_file or path.endswith("conftest.py")

    @cached_property
    def _other_test_folders(self) -> tuple[str, ...]:
        """The folders that hold tests and have a name that other projects use for code."""
        tests = (path for path in self._tree.states if path.startswith(("testing/", "spec/", "specs/", "t/")))
        return tuple({path.partition("/")[0] + "/" for path in tests if defines_tests(path)})

    @cached_property
    def _code_files(self) -> list[str]:
        return [
            path
            for path in self._tree.states
            if is_code(path) and not is_test_path(path) and not path.startswith(self._other_test_folders)
        ]

    def _is_named_in_code(self, path: str) -> bool:
        name = posixpath.basename(path)
        files = (file for file in self._code_files if not file.endswith(".rs"))
        return any(
            name in small_text(self._tree, file) for file in files if file not in self._known_test_files
        )

    def _is_named_in_tests(self, path: str) -> bool:
        """Whether a test names the file or its top folder."""
        names = {posixpath.basename(path), path.partition("/")[0]}
        files = (file for file in self._tree.states if is_code(file) and is_test_path(file))
        texts = (small_text(self._tree, file) for file in (*files, *self._known_test_files, "Makefile"))
        return any(name in text for text in texts for name in names)
