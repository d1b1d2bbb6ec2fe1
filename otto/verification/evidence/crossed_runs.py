"""Choosing and making the two crossed runs. Each takes as few tests as it can."""

from __future__ import annotations

from collections.abc import Sequence

from otto.verification.evidence.check_runs import CheckRuns
from otto.verification.evidence.comparison import (
    ComparedTest,
    CrossedRun,
    RunResults,
)
from otto.verification.evidence.file_tree import FileTree
from otto.verification.evidence.run import CheckRun, Files
from otto.verification.evidence.test_files.crossing import Crossing


async def run_crossed(
    runs: CheckRuns, crossing: Crossing, tests: Sequence[ComparedTest], before: CheckRun, after: CheckRun
) -> tuple[CrossedRun, CrossedRun]:
    """The old tests on the new code, and the new tests on the old code."""
    if not crossing.code_paths:
        return CrossedRun(before, None), CrossedRun(after, None)
    changed_files = {test.test.file for test in tests} & set(crossing.test_paths)
    no_longer_failing = [test for test in tests if test.before == "failed" and test.after != "failed"]
    needs_all = crossing.changes_shared_setup or not all(test.test.file for test in tests)

    async def run_on(
        tree: FileTree, files: Files, wanted: Sequence[ComparedTest], usual: CheckRun
    ) -> CrossedRun:
        present = sorted(filter(tree.has_file, changed_files))
        others = [test.test for test in wanted if test.test.file not in changed_files]
        if not (needs_all or present or others):
            return CrossedRun(usual, None)
        selection = runs.scope if needs_all else runs.select(others, present)
        run = await runs.run(tree, files, selection)
        return CrossedRun(run, None if selection == runs.scope else selection)

    old_tests = crossing.old_tests_on_new_code
    old_form = await run_on(old_tests, "old tests on new code", no_longer_failing, after)
    results = RunResults(old_form.run)
    would_blame = any(results.of(test.test) == "failed" for test in no_longer_failing)
    if old_form.selection and would_blame:
        old_form = CrossedRun(await runs.run(old_tests, "old tests on new code", runs.scope), None)
    return old_form, await run_on(crossing.new_tests_on_old_code, "new tests on old code", (), before)
