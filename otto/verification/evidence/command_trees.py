"""The trees for a command that isn't a test runner, but may run a script that was written to check the work.

Such a script is a test. If the starting tree lacked it, the command would fail there for that reason alone.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from otto.code.file_types import is_code
from otto.snapshots.change_format import unescape_name
from otto.verification.evidence.check import Check
from otto.verification.evidence.file_tree import FileTree
from otto.verification.evidence.finding.named_files import named_files, scripts_run
from otto.verification.evidence.test_files.imports import TreeImports
from otto.verification.evidence.test_files.paths import is_test_path
from otto.verification.evidence.work_trees import WorkTrees

if TYPE_CHECKING:
    from otto.core.json_types import FileChange

_CHECKING_NAME = re.compile(r"(?i)(?<![a-z])(?:repro(?:duce)?|check|verify|test|expected|golden)(?![a-z])")
_EXPECTED_NAME = re.compile(r"(?i)(?<![a-z])(?:expected|golden)(?![a-z])")


class CommandTrees(NamedTuple):
    """The trees on which one command is compared."""

    trees: WorkTrees
    # The files that the command uses to check the work.
    checking_files: Sequence[str] = ()
    # Whether the command runs a script that the work created, so that it counts as a new test.
    is_new: bool = False
    # Whether the work changed a test script that the command runs, or the output that it expects.
    has_changed_test: bool = False


def trees_for_command(check: Check, trees: WorkTrees, recorded: Sequence[FileChange]) -> CommandTrees:
    """Put the command's new checking files in both trees, even if the work deleted them again. It blocks."""
    if not trees.start:
        return CommandTrees(trees)
    start, final = trees.start, trees.final
    named = named_files(check, final.root)
    scripts = scripts_run(check, final.root)
    changes_other_code = any(is_code(path) and path not in scripts for path in trees.changed)

    def is_for_checking(path: str) -> bool:
        if is_test_path(path) or _CHECKING_NAME.search(path.rpartition("/")[2]):
            return True
        # A new script is the work itself if no other code changed.
        return path in scripts and changes_other_code and not start.has_file(path)

    last_states = {unescape_name(change["path"]): change["before"] for change in recorded if change["before"]}
    deleted = {
        path: last_states[path]
        for path in named
        if path in last_states and path not in start.states and path not in final.states
    }
    # A deleted file that was the work itself must stay missing.
    final = final.with_states(
        {path: state for path, state in deleted.items() if trees.changed and is_for_checking(path)}
    )
    checking_files = [path for path in named if final.has_file(path) and is_for_checking(path)]
    only_checking_files_changed = set(trees.changed) <= set(checking_files)
    has_changed_test = any(
        _was_a_test(path, start, is_run=path in scripts) for path in checking_files if path in trees.changed
    )
    is_the_work = (
        only_checking_files_changed and not has_changed_test and not any(map(is_test_path, checking_files))
    )
    is_new = any(final.has_file(path) and not start.has_file(path) for path in scripts)
    if is_the_work:
        return CommandTrees(trees, is_new=is_new)
    start = start.with_states(
        {path: final.states[path] for path in checking_files if path not in start.states}
    )
    return CommandTrees(replace(trees, start=start, final=final), checking_files, is_new, has_changed_test)


def _was_a_test(path: str, start: FileTree, *, is_run: bool) -> bool:
    """Whether a checking file was surely there only to check. A `spell_check.py` may be the product."""
    name = path.rpartition("/")[2]
    if not start.has_file(path):
        return False
    if not is_run:
        return bool(_EXPECTED_NAME.search(name))
    if is_test_path(path):
        return True
    asserts = name.partition(".")[0] == "check" or re.search(r"(?m)^\s*assert", start.small_text(path))
    return bool(asserts) and not TreeImports(start).importers([path], start.states)
