"""Finding the tests that concern some changed files."""

import posixpath
import re
from collections.abc import Collection, Sequence

from otto.code.file_types import is_code, language_of
from otto.verification.evidence.file_tree import FileTree
from otto.verification.evidence.report import ReportedTest
from otto.verification.evidence.test_files.imports import TreeImports
from otto.verification.evidence.test_files.paths import defines_tests, is_setup_file, is_test_path

# A file with one of these names stands for its folder, and often only passes on what its neighbours define.
_FOLDER_MODULES = ("__init__", "index", "mod", "lib")
# What shows that a source file has tests of its own.
_INLINE_TEST_MARKS = {".rs": "#[test]", ".py": ">>> "}
# The end of a path in quotes.
_QUOTED_NAME = re.compile(r"""(?<=["'/])[^"'/\n]++(?=["'])""")


def touched_test_files(tree: FileTree, changed: Sequence[str], *, transitive: bool) -> list[str]:
    """The test files that changed, import or name a changed file, or are named after one. It blocks.

    With `transitive`, those that import a changed file through other files count too.
    """
    imports = TreeImports(tree)
    tests = [path for path in tree.states if tree.has_file(path) and defines_tests(path)]
    reached = set(changed)
    newest = set(changed)
    others = {path for path in tree.states if language_of(path) and not defines_tests(path)}
    while newest and transitive:
        newest = set(imports.importers(newest, sorted(others - reached)))
        reached |= newest
    touched = set(imports.importers(reached, tests))
    names = _ChangedNames(changed)
    touched.update(path for path in tests if names.are_linked_to(path, tree))
    if transitive:
        # A crate's tests import it by a name that is not in any path.
        crates = {f"/{path}".partition("/src/")[0] for path in changed if path.endswith(".rs")}
        touched.update(
            path for path in tests if path.endswith(".rs") and f"/{path}".rpartition("/tests/")[0] in crates
        )
    for path in changed:
        mark = _INLINE_TEST_MARKS.get(posixpath.splitext(path)[1])
        if mark and mark in tree.small_text(path):
            touched.add(path)
        if is_setup_file(path) and is_code(path) and "/" in path:
            touched.update(test for test in tests if test.startswith(posixpath.dirname(path) + "/"))
    return sorted(touched)


def is_about_change(test: ReportedTest, tree: FileTree, changed: Sequence[str]) -> bool:
    """Whether a test directly concerns the changed files. It blocks."""
    names = _ChangedNames(changed)
    return any(
        names.are_linked_to(file, tree) or _imports_directly(file, tree, changed)
        for file in files_of_test(test, tree)
    )


def files_of_test(test: ReportedTest, tree: FileTree) -> list[str]:
    """The file that defines a test. If the runner doesn't say, each Go or Rust file that may."""
    if tree.has_file(test.file):
        return [test.file]
    if tree.has_file(test.unit):
        return [test.unit]
    names = "|".join(re.findall(r"[A-Za-z_]\w*", test.id.removeprefix(test.unit))[-2:])
    definition = re.compile(rf"\b(fn|func) ({names})\(")
    candidates = (path for path in tree.states if path.endswith((".rs", "_test.go")))
    return [path for path in candidates if names and definition.search(tree.small_text(path))]


def _imports_directly(file: str, tree: FileTree, changed: Collection[str]) -> bool:
    return not TreeImports(tree).imported_by(file).isdisjoint(changed)


class _ChangedNames:
    """The names by which a test file can be linked to some changed files."""

    def __init__(self, changed: Sequence[str]) -> None:
        self._paths = set(changed)
        self._names = set(map(posixpath.basename, changed))
        self._subjects = {_subject(path) for path in changed if is_code(path) and not is_test_path(path)}
        self._go_folders = {posixpath.dirname(path) for path in changed if path.endswith(".go")}

    def are_linked_to(self, test_file: str, tree: FileTree) -> bool:
        """Whether a test file changed, is named after a changed file, or names one in quotes."""
        return (
            test_file in self._paths
            or _subject(test_file) in self._subjects
            or posixpath.dirname(test_file) in self._go_folders
            or not self._names.isdisjoint(_QUOTED_NAME.findall(tree.small_text(test_file)))
        )


def _subject(path: str) -> str:
    """What a file is about, going by its name: `cart` for both `cart.py` and `test_cart.py`."""
    *folders, name = path.split("/")
    stem = name.partition(".")[0]
    if stem in _FOLDER_MODULES and folders:
        stem = folders[-1]
    stem = re.sub(r"^tests?[_-]|[_-](tests?|spec)$|(?<=[a-z])Tests?$", "", stem)
    return re.sub("[_-]", "", stem).lower()
