"""Deciding whether a whole file belongs to the tests, from its path and from what uses it.

Both mistakes matter. A test that is taken for code could be edited unnoticed, and a fix in code that is taken
for a test would look like an edited test. So a name is not enough where the project's code uses the file.
"""

import posixpath
from collections.abc import Collection, Iterable
from functools import cached_property
from itertools import chain

from otto.code.file_types import is_code
from otto.verification.evidence.file_tree import FileTree
from otto.verification.evidence.test_files.imports import TreeImports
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

    def test_paths_among(self, paths: Collection[str]) -> set[str]:
        """Those of the paths that belong to the tests. They are judged together, to read the code once."""
        certain = set(filter(self._is_certain, paths))
        others = [path for path in paths if path not in certain and not self._is_module_of_package(path)]
        named_like_tests = {
            path for path in others if is_test_path(path) or path.startswith(self._other_test_folders)
        }
        code = set(filter(is_code, named_like_tests))
        data = named_like_tests - code
        certain.update(filter(is_in_test_folder, data))
        data |= self._named_in_tests(set(filter(may_be_test_data, others)) - data)
        data -= certain
        return certain | (code - self._imported_by_code(code)) | (data - self._named_in_code(data))

    def _is_module_of_package(self, path: str) -> bool:
        """Whether a module such as `unittest.py` is inside a package, where it can't replace the runner."""
        folder, name = posixpath.split(path)
        is_in_package = self._tree.has_file(f"{folder}/__init__.py") and not is_in_test_folder(path)
        return is_in_package and name in ("pytest.py", "unittest.py")

    def _is_certain(self, path: str) -> bool:
        """Whether the path alone settles it, which saves reading the project's code."""
        is_in_top_test_folder = is_in_test_folder(path.partition("/")[0] + "/file")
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

    def _imported_by_code(self, paths: set[str]) -> set[str]:
        """The paths that the project's code imports."""
        importers = self._imports.importers(paths, self._code_files) if paths else []
        return paths & {path for importer in importers for path in self._imports.imported_by(importer)}

    def _named_in_code(self, paths: set[str]) -> set[str]:
        """The paths whose file name is in the project's code. Files that may hold tests don't count."""
        files = (file for file in self._code_files if not file.endswith(".rs"))
        names = self._names_in(
            (file for file in files if file not in self._known_test_files),
            set(map(posixpath.basename, paths)),
        )
        return {path for path in paths if posixpath.basename(path) in names}

    def _named_in_tests(self, paths: set[str]) -> set[str]:
        """The paths of which a test names the file or the top folder."""
        wanted = {path: {posixpath.basename(path), path.partition("/")[0]} for path in paths}
        files = (file for file in self._tree.states if is_code(file) and is_test_path(file))
        names = self._names_in(
            chain(files, self._known_test_files, ["Makefile"]), set().union(*wanted.values())
        )
        return {path for path in paths if wanted[path] & names}

    def _names_in(self, files: Iterable[str], names: set[str]) -> set[str]:
        """Those of the names that are in the text of any of the files."""
        missing = set(names)
        for file in files:
            if not missing:
                break
            text = self._tree.small_text(file)
            missing = {name for name in missing if name not in text}
        return names - missing
