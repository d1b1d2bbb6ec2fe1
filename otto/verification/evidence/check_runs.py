"""The runs of one check between two trees: the whole suite, a narrowed one, or a few tests."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from functools import cached_property

from otto.core.text import plural
from otto.verification.evidence.check import Check
from otto.verification.evidence.check_runner import CheckRunner, RunRequest
from otto.verification.evidence.comparison import WHOLE_COMMAND
from otto.verification.evidence.file_tree import FileTree
from otto.verification.evidence.finding.launched_checks import is_launcher
from otto.verification.evidence.launched_selection import selectable_runner
from otto.verification.evidence.report import ReportedTest, Selection
from otto.verification.evidence.run import CheckRun, Files
from otto.verification.evidence.test_files.touched import touched_test_files
from otto.verification.evidence.views.base import Reach
from otto.verification.evidence.work_trees import WorkTrees

# With more tests or files than this, a run takes the whole suite. Their names must fit in a command line.
MAX_SELECTED = 100


class CheckRuns:
    """Asks for the runs of one check, and collects what limits their meaning."""

    def __init__(self, runner: CheckRunner, check: Check, reach: Reach, trees: WorkTrees) -> None:
        self.runner = runner
        self.check = check
        self.reach = reach
        self.trees = trees
        self.name = f"`{check.label(80)}`"
        # The part of the suite that is measured. It is None unless the whole suite is too slow.
        self.scope: Selection | None = None
        self.caveats: list[str] = []

    async def run(
        self,
        tree: FileTree,
        files: Files,
        selection: Selection | None,
        *,
        repeat: int = 0,
        may_be_old: bool = False,
        may_run_in_place: bool = True,
    ) -> CheckRun:
        request = RunRequest(
            check=self.check,
            reach=self.reach,
            tree=tree,
            files=files,
            selection=selection,
            repeat=repeat,
            may_be_old=may_be_old,
            may_run_in_place=may_run_in_place,
        )
        return await self.runner.run(request)

    def select(self, tests: Sequence[ReportedTest], files: Sequence[str]) -> Selection | None:
        """The selection that runs just these, or else the whole scope."""
        are_named = all(test.unit not in (WHOLE_COMMAND, test.id) for test in tests)
        if self.can_select and are_named and len(tests) + len(files) <= MAX_SELECTED:
            return Selection(tuple(test._replace(message="") for test in tests), tuple(files))
        return self.scope

    @cached_property
    def can_select(self) -> bool:
        if is_launcher(self.check):
            return selectable_runner(self.check, self.trees.final) is not None
        return bool(self.check.runner)

    async def narrow(self) -> bool:
        """Limit the scope to the tests that the change touches. Return False if that can't be done."""
        if self.scope or not self.can_select:
            return False
        for transitive in (True, False):
            files = await asyncio.to_thread(
                touched_test_files, self.trees.final, self.trees.changed, transitive=transitive
            )
            if 0 < len(files) <= MAX_SELECTED:
                self.scope = Selection(files=tuple(files))
                self.caveats.append(
                    f"{self.name} is too slow for its time limit, so it was narrowed to the "
                    f"{plural(len(files), 'test file')} that the change touches."
                )
                return True
        return False
