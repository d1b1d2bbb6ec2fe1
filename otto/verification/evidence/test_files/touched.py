"""Finding the tests that concern some changed files."""

import posixpath
import re
from collections.abc import Collection, Sequence

from otto.code.file_types import is_code, language_of
from otto.verification.evidence.file_tree import FileTree
from otto.verification.evidence.report import ReportedTest
from otto.verification.evidence.test_files.imports import TreeImports, small_text
from otto.verification.evidence.test_files.paths import defines_tests, is_setup_file, is_test_path

# A file with one of these names stands for its folder, and often only passes on what its neighbours define.
_FOLDER_MODULES = ("__init__", "index", "mod", "lib")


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
    touched.update(path for path in tests if _is_linked_by_name(path, tree, changed))
    for path in changed:
        if tree.has_file(path) and re.search(r"#\[test\]|>>> ", small_text(tree, path)) and is_code(path):
            touched.add(path)
        if is_setup_file(path) and is_code(path) and "/" in path:
            touched.update(test for test in tests if test.startswith(posixpath.dirname(path) + "/"))
    return sorted(touched)


def is_about_change(test: ReportedTest, tree: FileTree, changed: Sequence[str]) -> bool:
    """Whether a test directly concerns the changed files. It blocks."""
    return any(
        file in changed or _is_linked_by_name(file, tree, changed) or _imports_directly(file, tree, changed)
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
    return [path for path in candidates if names and definition.search(small_text(tree, path))]


def _imports_directly(file: str, tree: FileTree, changed: Collection[str]) -> bool:
    return not TreeImports(tree).imported_by(file).isdisjoint(changed)


def _is_linked_by_name(test_file: str, tree: FileTree, changed: Sequence[str]) -> bool:
    """Whether a test file changed, is named after a changed file, or names one, as a script or as data."""
    subject = _subject(test_file)
    for path in changed:
        if path == test_file or (is_code(path) and not is_test_path(path) and _subject(path) == subject):
            return True
        if path.endswith(".go") and posixpath.dirname(path) == posixpath.dirname(test_file):
            return True
    text = small_text(tree, test_file)
    return any(
        re.search(rf"""["'/]{re.escape(posixpath.basename(path))}["']""", text) for path in changed[:200]
    )


def _subject(path: str) -> str:
    """What a file is about, going by its name: `cart` for both `cart.py` and `test_cart.py`."""
    *folders, name = path.split("/")
    stem = name.partition(".")[0]
    if stem in _FOLDER_MODULES and folders:
        stem = folders[-1]
    stem = re.sub(r"^tests?[_-]|[_-](tests?|spec)$|(?<=[a-z])Tests?$", "", stem)
    return re.sub("[_-]", "", stem).lower()
