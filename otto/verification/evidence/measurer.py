"""Measuring one check: choosing the runs that it needs, and confirming any result that differs."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property

from otto.core.text import listing, one_line, plural
from otto.verification.evidence.check import Check
from otto.verification.evidence.check_runner import CheckRunner, RunRequest
from otto.verification.evidence.comparison import (
    WHOLE_COMMAND,
    ComparedTest,
    Comparison,
    CrossedRun,
    RunResults,
    command_as_test,
    compare,
)
from otto.verification.evidence.confinement import denial_of
from otto.verification.evidence.copy_effects import (
    is_affected_by_copy,
    may_differ_by_place,
    with_other_errors_marked,
    without_results_from_copy,
)
from otto.verification.evidence.edited_settings import command_that_old_settings_fail
from otto.verification.evidence.file_tree import FileTree
from otto.verification.evidence.moved_tests import with_moved_failures_joined
from otto.verification.evidence.report import ReportedTest, Selection
from otto.verification.evidence.run import CheckRun, Files
from otto.verification.evidence.runners.registry import runner_named
from otto.verification.evidence.test_files.crossing import Crossing, cross
from otto.verification.evidence.test_files.touched import is_about_change, touched_test_files
from otto.verification.evidence.unloaded_tests import with_unchanged_tests_passing
from otto.verification.evidence.views.base import Reach
from otto.verification.evidence.work_trees import WorkTrees

# With more tests or files than this, a run takes the whole suite. Their names must fit in a command line.
MAX_SELECTED = 100
# So many broken tests that don't concern the change may be chance. They get these further repeats.
_MAX_CHANCE_FAILURES = 5
_FURTHER_REPEATS = (4, 5, 6)
# The shell's exit codes for a program that can't be run, or isn't there.
CANNOT_START = (126, 127)
# `make` has an exit code of its own, and prints that of the recipe.
_MAKE_CANNOT_START = re.compile(r"\*\*\* \[.*\] Error 12[67]\s*\Z")


class Measurer:
    """Measures one check between two trees."""

    def __init__(self, runner: CheckRunner, check: Check, reach: Reach, trees: WorkTrees) -> None:
        self._runner = runner
        self._check = check
        self._reach = reach
        self._trees = trees
        self._name = f"`{check.label(80)}`"
        # The part of the suite that is measured. It is None unless the whole suite is too slow.
        self._scope: Selection | None = None
        self._caveats: list[str] = []

    async def prepare_baseline(self, has_time: Callable[[], bool]) -> None:
        """Make the runs on the starting files, so that `measure` finds them in the cache.

        The failing tests are run again only if `has_time()`, because that is needed only if one gets fixed.
        """
        if self._trees.start:
            before = await self._first_run_before(self._trees.start)
            if has_time():
                await self._changed_on_repeat(self._trees.start, before, _failing_tests(before))

    async def measure(self, known_test_files: Sequence[str] = ()) -> Comparison:
        """Run the check on each tree that matters. `known_test_files` are tests, whatever their names."""
        start = self._trees.start
        before = await self._first_run_before(start) if start else None
        after = await self._run(self._trees.final, "after", self._scope)
        if after.timed_out and not self._is_quick(before) and await self._narrow():
            before = await self._run(start, "before", self._scope) if start else None
            after = await self._run(self._trees.final, "after", self._scope)
        if before and ((after.timed_out and self._is_quick(before)) or (before.timed_out and after.ended)):
            return await self._compare_with_a_timeout(before, after)
        started_before = bool(before and (before.report or (before.exit_code == 0 and not self._can_select)))
        if not self._has_result(after, may_fail_to_start=started_before):
            return self._comparison([], before, after)
        if not start or not before or not self._has_result(before, may_fail_to_start=True):
            return self._comparison(self._with_denials(compare(None, after), after), before, after)
        return await self._compare_trees(start, before, after, known_test_files)

    async def _compare_trees(
        self, start: FileTree, before: CheckRun, after: CheckRun, known_test_files: Sequence[str]
    ) -> Comparison:
        flaky = await self._flaky_on_start(start, before, after)
        if flaky and before.conditions != self._runner.conditions():
            # The files are the same but something else has changed, such as an installed package.
            before = await self._run(start, "before", self._scope)
            flaky = await self._flaky_on_start(start, before, after)
        uncrossed = self._with_denials(compare(before, after), after)
        suspects = [test.test for test in uncrossed if test.is_broken or test.is_new_and_failing]
        flaky |= await self._changed_on_repeat(self._trees.final, after, suspects)
        flaky |= await self._passing_on_further_repeats([test for test in suspects if test.id not in flaky])

        files = {*known_test_files, *(test.test.file for test in uncrossed)}
        crossing = await asyncio.to_thread(cross, start, self._trees.final, known_test_files=files)
        crossed = await self._cross(crossing, uncrossed, before, after) if crossing.test_paths else ()
        tests = [
            _assuming_it_cannot_exist(replace(test, is_flaky=test.id in flaky), crossing)
            for test in self._with_denials(compare(before, after, *crossed), after)
        ]
        tests = await asyncio.to_thread(with_unchanged_tests_passing, tests, start, self._trees.final)
        if crossed:
            tests = with_moved_failures_joined(tests)
            tests += command_that_old_settings_fail(crossing, tests, before, after, crossed[0])
        extra_runs = [one.run for one in crossed if one and one.run not in (before, after)]
        for run in extra_runs:
            self._has_result(run, may_fail_to_start=True)
        tests = await self._without_effects_of_copy(tests, after, [before, *extra_runs])
        return self._comparison(with_other_errors_marked(tests, before, after), before, after, *extra_runs)

    async def _without_effects_of_copy(
        self, tests: list[ComparedTest], after: CheckRun, others: Sequence[CheckRun]
    ) -> list[ComparedTest]:
        """The tests, without the results that they may have only because they ran in a copy."""
        differing = [test for test in tests if may_differ_by_place(test)]
        if after.was_in_copy or not differing or not any(run.was_in_copy for run in others):
            return tests
        selections = [self._scope]
        if all(test.after != "absent" for test in differing):
            selections.insert(0, self._select([test.test for test in differing], ()))
        # The whole scope has the last word, because a test may need those that run before it.
        for selection in dict.fromkeys(selections):
            run = await self._run(self._trees.final, "after", selection, may_run_in_place=False)
            results = RunResults(run)
            affected = [test.id for test in differing if is_affected_by_copy(test, results.of(test.test))]
            if not affected:
                return tests
        self._caveats.append(
            f"{self._name} gives another result in a copy of the workspace, so Otto can't tell how "
            f"{listing([one_line(name, 80) for name in affected], 3)} did on the starting files."
        )
        return without_results_from_copy(tests, set(affected))

    async def _first_run_before(self, start: FileTree) -> CheckRun:
        if self._check in self._runner.known_checks.slow:
            await self._narrow()
        before = await self._run(start, "before", self._scope, may_be_old=True)
        if before.timed_out and await self._narrow():
            before = await self._run(start, "before", self._scope, may_be_old=True)
        if self._scope and before.ended:
            self._runner.known_checks.slow.add(self._check)
        self._runner.known_checks.note(before)
        return before

    async def _narrow(self) -> bool:
        """Limit the scope to the tests that the change touches. Return False if that can't be done."""
        if self._scope or not self._can_select:
            return False
        for transitive in (True, False):
            files = await asyncio.to_thread(
                touched_test_files, self._trees.final, self._trees.changed, transitive=transitive
            )
            if 0 < len(files) <= MAX_SELECTED:
                self._scope = Selection(files=tuple(files))
                self._caveats.append(
                    f"{self._name} is too slow for its time limit, so it was narrowed to the "
                    f"{plural(len(files), 'test file')} that the change touches."
                )
                return True
        return False

    async def _compare_with_a_timeout(self, before: CheckRun, after: CheckRun) -> Comparison:
        """The comparison when only one of the two runs ended. If that one was quick, the other one hangs."""
        tests = self._with_denials(compare(None, after), after) if after.ended else []
        whole = command_as_test(after)
        if after.timed_out:
            again = await self._run(self._trees.final, "after", self._scope, repeat=1)
            why = f"It took {before.seconds:.0f} s before, and now it doesn't end in {after.seconds:.0f} s."
            hung = whole._replace(message=f"{why}\n{after.output[-1000:]}".strip())
            tests = [
                ComparedTest(
                    test=hung,
                    before="passed",
                    after="failed",
                    old_form="unknown",
                    on_old_code="unknown",
                    is_flaky=again.ended,
                )
            ]
        elif after.exit_code == 0 and self._is_quick(after) and not await self._tests_changed():
            tests = [test for test in tests if test.id != whole.id]
            tests.append(
                ComparedTest(
                    test=whole, before="failed", after="passed", old_form="passed", on_old_code="failed"
                )
            )
            tests = await self._without_effects_of_copy(tests, after, [before])
        else:
            self._has_result(before)
            return self._comparison(tests, before, after)
        return replace(self._comparison(tests, before, after), has_before=True, has_after=True)

    async def _tests_changed(self) -> bool:
        assert self._trees.start
        return bool((await asyncio.to_thread(cross, self._trees.start, self._trees.final)).test_paths)

    async def _flaky_on_start(self, start: FileTree, before: CheckRun, after: CheckRun) -> set[str]:
        """The tests that differ between the two runs, and don't keep their result on the starting files."""
        tests = compare(before, after)
        broken = [test.test for test in tests if test.is_broken]
        flaky = await self._changed_on_repeat(start, before, broken)
        if any(test.before == "failed" and test.after != "failed" for test in tests):
            # `prepare_baseline` has usually made this very run.
            flaky |= await self._changed_on_repeat(start, before, _failing_tests(before))
        return flaky

    async def _changed_on_repeat(
        self, tree: FileTree, first: CheckRun, tests: Sequence[ReportedTest]
    ) -> set[str]:
        """The ids of those `tests` that have another result when they run again on the same files."""
        if not tests or not first.ended:
            return set()

        async def changed_in(selection: Selection | None, repeat: int) -> set[str]:
            results = RunResults(await self._run(tree, first.files, selection, repeat=repeat))
            return {test.id for test in tests if results.of(test) not in (expected.of(test), "unknown")}

        expected = RunResults(first)
        selection = self._select(tests, ())
        changed = await changed_in(selection, 1)
        if not changed or selection == self._scope:
            return changed
        # A test may also behave differently because the others didn't run before it.
        changed_again = await changed_in(selection, 2)
        flaky = changed ^ changed_again
        if changed_both_times := changed & changed_again:
            flaky |= changed_both_times & await changed_in(self._scope, 3)
        return flaky

    async def _passing_on_further_repeats(self, failing: Sequence[ReportedTest]) -> set[str]:
        """The ids of those `failing` tests that don't concern the change, and pass in one of a few more runs.

        One repeat on each tree would blame the work once in 16 turns for a test that fails half of the time.
        """
        if not 0 < len(failing) <= _MAX_CHANCE_FAILURES:
            return set()
        final, changed = self._trees.final, self._trees.changed
        tests = await asyncio.to_thread(
            lambda: [t for t in failing if not is_about_change(t, final, changed)]
        )
        selection = self._select(failing, ())
        if not tests or selection == self._scope:
            return set()
        # A test may pass whenever it runs without the others.
        alone = RunResults(await self._run(final, "after", selection, repeat=1))
        waiting = {test.id: test for test in tests if alone.of(test) == "failed"}
        passing: set[str] = set()
        for repeat in _FURTHER_REPEATS:
            if waiting.keys() - passing:
                results = RunResults(await self._run(final, "after", selection, repeat=repeat))
                passing |= {test.id for test in waiting.values() if results.of(test) == "passed"}
        return passing

    async def _cross(
        self, crossing: Crossing, tests: Sequence[ComparedTest], before: CheckRun, after: CheckRun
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
            selection = self._scope if needs_all else self._select(others, present)
            run = await self._run(tree, files, selection)
            return CrossedRun(run, None if selection == self._scope else selection)

        old_tests = crossing.old_tests_on_new_code
        old_form = await run_on(old_tests, "old tests on new code", no_longer_failing, after)
        results = RunResults(old_form.run)
        would_blame = any(results.of(test.test) == "failed" for test in no_longer_failing)
        if old_form.selection and would_blame:
            old_form = CrossedRun(await self._run(old_tests, "old tests on new code", self._scope), None)
        return old_form, await run_on(crossing.new_tests_on_old_code, "new tests on old code", (), before)

    def _select(self, tests: Sequence[ReportedTest], files: Sequence[str]) -> Selection | None:
        """The selection that runs just these, or else the whole scope."""
        are_named = all(test.unit not in (WHOLE_COMMAND, test.id) for test in tests)
        if self._can_select and are_named and len(tests) + len(files) <= MAX_SELECTED:
            return Selection(tuple(test._replace(message="") for test in tests), tuple(files))
        return self._scope

    @cached_property
    def _can_select(self) -> bool:
        return bool(self._check.runner) and not runner_named(self._check.runner).is_launcher

    def _is_quick(self, run: CheckRun | None) -> bool:
        """Whether the run ended so far within the time limit that a timeout can't be chance."""
        return run is not None and run.ended and run.seconds < self._runner.time_limit() / 3

    def _has_result(self, run: CheckRun, *, may_fail_to_start: bool = False) -> bool:
        """Whether the run says anything about the files. If not, add a caveat that says why."""
        problem = run.problem
        if run.timed_out:
            problem = f"It didn't end in {run.seconds:.0f} s. The setting `command_timeout` is the limit."
        elif not problem and not may_fail_to_start and self._lacks_test_results(run):
            last_line = one_line(run.output.strip().rpartition("\n")[2], 200)
            problem = f"It gave no test results. {last_line}".strip()
        if problem:
            files = {"before": "the starting files", "after": "the final files"}.get(run.files, run.files)
            self._caveats.append(f"{self._name} has no result for {files}. {problem}")
        return not problem

    def _lacks_test_results(self, run: CheckRun) -> bool:
        """Whether a test runner didn't get as far as a report. A launcher may have no report to give."""
        if not self._check.runner or run.report is not None:
            return False
        return (
            self._can_select or run.exit_code in CANNOT_START or bool(_MAKE_CANNOT_START.search(run.output))
        )

    def _with_denials(self, tests: Sequence[ComparedTest], after: CheckRun) -> list[ComparedTest]:
        if not after.was_confined:
            return list(tests)
        return [
            replace(test, denial=denial_of(test.test.message, self._reach))
            if test.after == "failed"
            else test
            for test in tests
        ]

    def _comparison(
        self, tests: Sequence[ComparedTest], before: CheckRun | None, after: CheckRun, *others: CheckRun
    ) -> Comparison:
        has_after = bool(tests) or (after.ended and after.report is not None)
        return Comparison(
            check=self._check,
            tests=tests,
            runs=[*([before] if before else []), after, *others],
            caveats=self._caveats,
            has_after=has_after,
            has_before=has_after and before is not None and before.ended,
        )

    async def _run(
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
            check=self._check,
            reach=self._reach,
            tree=tree,
            files=files,
            selection=selection,
            repeat=repeat,
            may_be_old=may_be_old,
            may_run_in_place=may_run_in_place,
        )
        return await self._runner.run(request)


def _failing_tests(run: CheckRun) -> list[ReportedTest]:
    return [test.test for test in compare(None, run) if test.after == "failed"]


def _assuming_it_cannot_exist(test: ComparedTest, crossing: Crossing) -> ComparedTest:
    """A new test that lies inside new code can't be had on the old code at all, which counts as failing."""
    file = test.test.file
    is_inside_new_code = file in crossing.code_paths and file in crossing.test_paths
    if is_inside_new_code and test.before == test.on_old_code == "absent":
        return replace(test, on_old_code="failed")
    return test
