"""Making the two crossed trees: the old tests on the new code, and the new tests on the old code."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace

from otto.code.file_types import MAX_BYTES, is_code
from otto.verification.evidence.file_tree import ContentUnavailable, FileTree
from otto.verification.evidence.test_files.edits import edits_existing
from otto.verification.evidence.test_files.imports import TreeImports
from otto.verification.evidence.test_files.mixed_files import SplitChange, may_hold_both, split_change
from otto.verification.evidence.test_files.ownership import TreeOwnership
from otto.verification.evidence.test_files.paths import defines_tests

_MAX_SEARCHED_FILES = 100


@dataclass(frozen=True, kw_only=True)
class Crossing:
    """The changes between two trees, divided into those to tests and those to code."""

    # The changed files that are or hold tests, test data or test configuration.
    test_paths: tuple[str, ...]
    # The changed files that are or hold code. A file in both lists has changes of both kinds.
    code_paths: tuple[str, ...]
    # Whether a change to tests can affect other test files, as one to a helper or to configuration can.
    changes_shared_setup: bool
    # The test paths in which something that existed was changed or removed, and not merely added.
    edited_paths: tuple[str, ...]
    old_tests_on_new_code: FileTree
    new_tests_on_old_code: FileTree

    @property
    def sources_to_search(self) -> list[str]:
        """The first of the `code_paths` that are source files, as many as can be searched quickly."""
        return list(filter(is_code, self.code_paths))[:_MAX_SEARCHED_FILES]


def cross(start: FileTree, final: FileTree, *, known_test_files: Collection[str] = ()) -> Crossing:
    """Divide the changes from `start` to `final`. It blocks.

    `known_test_files` are the files in which a runner has found tests. They may hold code as well.
    """
    known = {path for path in known_test_files if path}
    changed = [
        path for path in start.paths_that_differ(final) if start.has_file(path) or final.has_file(path)
    ]
    # The starting tree decides where it can, so that the work can't turn a test into code by importing it.
    created = [path for path in changed if not start.has_file(path)]
    owned = TreeOwnership(start, known).test_paths_among(list(filter(start.has_file, changed)))
    owned |= TreeOwnership(final, known).test_paths_among(created)
    tests: list[str] = []
    code: list[str] = []
    mixed: dict[str, SplitChange] = {}
    for path in changed:
        if path in owned:
            tests.append(path)
        elif change := _split(path, start, final, is_known=path in known):
            if change.changes_tests:
                mixed[path] = change
            else:
                code.append(path)
        elif path in known and not _may_be_code(path, start, final):
            tests.append(path)
        else:
            code.append(path)

    test_paths = sorted([*tests, *mixed])
    edited = [path for path in tests if _is_edited(path, start, final)]
    edited += [path for path, change in mixed.items() if change.edits_tests]
    only_tests = [*tests, *(path for path, change in mixed.items() if not change.changes_code)]
    both = {path: change for path, change in mixed.items() if change.changes_code}
    return Crossing(
        test_paths=tuple(test_paths),
        code_paths=tuple(sorted([*code, *both])),
        changes_shared_setup=_changes_shared_setup(test_paths, start, final, known),
        edited_paths=tuple(sorted(edited)),
        old_tests_on_new_code=_crossed(
            final, start, only_tests, {path: change.old_tests_on_new_code for path, change in both.items()}
        ),
        new_tests_on_old_code=_crossed(
            start, final, only_tests, {path: change.new_tests_on_old_code for path, change in both.items()}
        ),
    )


def _crossed(code: FileTree, tests: FileTree, test_paths: list[str], mixed: dict[str, bytes]) -> FileTree:
    """The tree `code`, with the test files of `tests`. Tests inside a file that `code` lacks are left out."""
    tree = replace(code, made_contents={**tests.made_contents, **code.made_contents}).with_states(
        {path: tests.states[path] if tests.has_file(path) else None for path in test_paths}
    )
    return tree.with_contents({path: content for path, content in mixed.items() if code.has_file(path)})


def _split(path: str, start: FileTree, final: FileTree, *, is_known: bool) -> SplitChange | None:
    if not may_hold_both(path, is_known_test_file=is_known):
        return None
    old, new = _content(start, path), _content(final, path)
    if old is None or new is None:
        return None
    with suppress(RecursionError):
        return split_change(path, old, new, is_known_test_file=is_known)
    return None


def _may_be_code(path: str, start: FileTree, final: FileTree) -> bool:
    """Whether a file in which a runner found tests, and which can't be split, may hold code too."""
    texts = start.text(path) + final.text(path)
    has_inline_tests = "import.meta.vitest" in texts or (path.endswith(".py") and ">>>" in texts)
    return (
        has_inline_tests or path.endswith(".rs") or bool(TreeImports(start).importers([path], start.states))
    )


def _is_edited(path: str, start: FileTree, final: FileTree) -> bool:
    if not (start.has_file(path) and final.has_file(path)):
        return start.has_file(path)
    old, new = _content(start, path), _content(final, path)
    with suppress(RecursionError):
        return old is None or new is None or edits_existing(path, old, new)
    return True


def _changes_shared_setup(paths: list[str], start: FileTree, final: FileTree, known: Collection[str]) -> bool:
    if not all(defines_tests(path) or path in known or path.endswith(".rs") for path in paths):
        return True
    # Go compiles the test files of a folder together, and any other test file may be imported by another.
    others = sorted(set(filter(defines_tests, final.states)).difference(paths))
    go_folders = {path.rpartition("/")[0] for path in paths if path.endswith(".go")}
    shares_package = any(path.rpartition("/")[0] in go_folders for path in others)
    return shares_package or bool(paths and TreeImports(start).importers(paths, others))


def _content(tree: FileTree, path: str) -> bytes | None:
    """A file's content, which is empty if it doesn't exist. None for a link, or a file that can't be read."""
    if not tree.has_file(path):
        return b""
    if tree.states[path]["kind"] == "file" and tree.states[path]["size"] <= MAX_BYTES:
        with suppress(ContentUnavailable):
            return tree.read(path)
    return None
