"""Running tests again on the same files, to tell a flaky test from one that the work fixed or broke."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence

from otto.verification.evidence.check_runs import CheckRuns
from otto.verification.evidence.comparison import (
    RunResults,
    compare,
)
from otto.verification.evidence.file_tree import FileTree
from otto.verification.evidence.report import ReportedTest, Selection
from otto.verification.evidence.run import CheckRun
from otto.verification.evidence.test_files.touched import is_about_change

# So many differing tests that don't concern the change may be chance. They get these further repeats.
_MAX_CHANCE_RESULTS = 5
_FURTHER_REPEATS = (4, 5, 6)


async def flaky_among_failures(runs: CheckRuns, start: FileTree, before: CheckRun) -> set[str]:
    """The ids of the tests that failed on the starting files, and don't fail there again."""
    failing = [test.test for test in compare(None, before) if test.after == "failed"]
    return await _changed_on_repeat(runs, start, before, failing)


async def flaky_on_start(runs: CheckRuns, start: FileTree, before: CheckRun, after: CheckRun) -> set[str]:
    """The ids of the tests that differ between the two runs, and don't keep their result on the start."""
    tests = compare(before, after)
    flaky = await _changed_on_repeat(runs, start, before, [test.test for test in tests if test.is_broken])
    if any(test.before == "failed" and test.after != "failed" for test in tests):
        # The baseline has usually made this very run.
        flaky |= await flaky_among_failures(runs, start, before)
    fixed = [test.test for test in tests if (test.before, test.after) == ("failed", "passed")]
    return flaky | await _passing_by_chance(runs, start, before, [t for t in fixed if t.id not in flaky])


async def flaky_on_final(runs: CheckRuns, after: CheckRun, failing: Sequence[ReportedTest]) -> set[str]:
    """The ids of those `failing` tests that don't always fail on the final files."""
    final = runs.trees.final
    flaky = await _changed_on_repeat(runs, final, after, failing)
    return flaky | await _passing_by_chance(runs, final, after, [t for t in failing if t.id not in flaky])


async def _changed_on_repeat(
    runs: CheckRuns, tree: FileTree, first: CheckRun, tests: Sequence[ReportedTest]
) -> set[str]:
    """The ids of those `tests` that have another result when they run again on the same files."""
    if not tests or not first.ended:
        return set()

    async def changed_in(selection: Selection | None, repeat: int) -> set[str]:
        results = RunResults(await runs.run(tree, first.files, selection, repeat=repeat))
        return {test.id for test in tests if results.of(test) not in (expected.of(test), "unknown")}

    expected = RunResults(first)
    selection = runs.select(tests, ())
    changed = await changed_in(selection, 1)
    if not changed or selection == runs.scope:
        return changed
    # A test may also behave differently because the others didn't run before it.
    changed_again = await changed_in(selection, 2)
    flaky = changed ^ changed_again
    if changed_both_times := changed & changed_again:
        flaky |= changed_both_times & await changed_in(runs.scope, 3)
    return flaky


async def _passing_by_chance(
    runs: CheckRuns, tree: FileTree, first: CheckRun, failing: Sequence[ReportedTest]
) -> set[str]:
    """The ids of those `failing` tests that don't concern the change, and pass in one of a few more runs.

    With only one repeat, a test that fails half of the time would seem fixed once in 8 turns.
    """
    if not 0 < len(failing) <= _MAX_CHANCE_RESULTS:
        return set()
    final, changed = runs.trees.final, runs.trees.changed
    tests = await asyncio.to_thread(lambda: [t for t in failing if not is_about_change(t, final, changed)])
    selection = runs.select(failing, ())
    if not tests or selection == runs.scope:
        return set()
    # A test may pass whenever it runs without the others.
    alone = RunResults(await runs.run(tree, first.files, selection, repeat=1))
    waiting = {test.id: test for test in tests if alone.of(test) == "failed"}
    passing: set[str] = set()
    for repeat in _FURTHER_REPEATS:
        if waiting.keys() - passing:
            results = RunResults(await runs.run(tree, first.files, selection, repeat=repeat))
            passing |= {test.id for test in waiting.values() if results.of(test) == "passed"}
    return passing
