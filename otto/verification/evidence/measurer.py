"""Measuring one check: running it on each tree that matters, and comparing the results."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from otto.core.text import one_line
from otto.verification.evidence.check_runs import CheckRuns
from otto.verification.evidence.comparison import (
    ComparedTest,
    Comparison,
    command_as_test,
    compare,
)
from otto.verification.evidence.confinement import denial_of
from otto.verification.evidence.copy_effects import with_other_errors_marked, without_effects_of_copy
from otto.verification.evidence.crossed_runs import run_crossed
from otto.verification.evidence.edited_settings import command_that_old_settings_fail
from otto.verification.evidence.file_tree import FileTree
from otto.verification.evidence.finding.launched_checks import is_launcher
from otto.verification.evidence.flaky_tests import flaky_among_failures, flaky_on_final, flaky_on_start
from otto.verification.evidence.moved_tests import with_moved_failures_joined
from otto.verification.evidence.run import CheckRun
from otto.verification.evidence.test_files.crossing import Crossing, cross
from otto.verification.evidence.unloaded_tests import with_unchanged_tests_passing

# The shell's exit codes for a program that can't be run, or isn't there.
CANNOT_START = (126, 127)
# `make` has an exit code of its own, and prints that of the recipe.
_MAKE_CANNOT_START = re.compile(r"\*\*\* \[.*\] Error 12[67]\s*\Z")


class Measurer(CheckRuns):
    """Measures one check between two trees."""

    async def prepare_baseline(self, has_time: Callable[[], bool]) -> None:
        """Make the runs on the starting files, so that `measure` finds them in the cache.

        The failing tests are run again only if `has_time()`, because that is needed only if one gets fixed.
        """
        if self.trees.start:
            before = await self._first_run_before(self.trees.start)
            if has_time():
                await flaky_among_failures(self, self.trees.start, before)

    async def measure(self, known_test_files: Sequence[str] = ()) -> Comparison:
        """Run the check on each tree that matters. `known_test_files` are tests, whatever their names."""
        start = self.trees.start
        before = await self._first_run_before(start) if start else None
        after = await self.run(self.trees.final, "after", self.scope)
        if after.timed_out and not self._is_quick(before) and await self.narrow():
            before = await self.run(start, "before", self.scope) if start else None
            after = await self.run(self.trees.final, "after", self.scope)
        if before and ((after.timed_out and self._is_quick(before)) or (before.timed_out and after.ended)):
            return await self._compare_with_a_timeout(before, after)
        started_before = bool(
            before and (before.report or (before.exit_code == 0 and is_launcher(self.check)))
        )
        if not self._has_result(after, may_fail_to_start=started_before):
            return self._comparison([], before, after)
        if not start or not before or not self._has_result(before, may_fail_to_start=True):
            return self._comparison(self._with_denials(compare(None, after), after), before, after)
        return await self._compare_trees(start, before, after, known_test_files)

    async def _compare_trees(
        self, start: FileTree, before: CheckRun, after: CheckRun, known_test_files: Sequence[str]
    ) -> Comparison:
        flaky = await flaky_on_start(self, start, before, after)
        if flaky and before.conditions != self.runner.conditions():
            # The files are the same but something else has changed, such as an installed package.
            before = await self.run(start, "before", self.scope)
            flaky = await flaky_on_start(self, start, before, after)
        uncrossed = self._with_denials(compare(before, after), after)
        suspects = [test.test for test in uncrossed if test.is_broken or test.is_new_and_failing]
        flaky |= await flaky_on_final(self, after, suspects)

        files = {*known_test_files, *(test.test.file for test in uncrossed)}
        crossing = await asyncio.to_thread(cross, start, self.trees.final, known_test_files=files)
        crossed = await run_crossed(self, crossing, uncrossed, before, after) if crossing.test_paths else ()
        tests = [
            _assuming_it_cannot_exist(replace(test, is_flaky=test.id in flaky), crossing)
            for test in self._with_denials(compare(before, after, *crossed), after)
        ]
        tests = await asyncio.to_thread(with_unchanged_tests_passing, tests, start, self.trees.final)
        if crossed:
            tests = with_moved_failures_joined(tests)
            tests += command_that_old_settings_fail(crossing, tests, before, after, crossed[0])
        extra_runs = [one.run for one in crossed if one and one.run not in (before, after)]
        for run in extra_runs:
            self._has_result(run, may_fail_to_start=True)
        tests = await without_effects_of_copy(self, tests, after, [before, *extra_runs])
        return self._comparison(with_other_errors_marked(tests, before, after), before, after, *extra_runs)

    async def _first_run_before(self, start: FileTree) -> CheckRun:
        if self.check in self.runner.known_checks.slow:
            await self.narrow()
        before = await self.run(start, "before", self.scope, may_be_old=True)
        if before.timed_out and await self.narrow():
            before = await self.run(start, "before", self.scope, may_be_old=True)
        if self.scope and before.ended:
            self.runner.known_checks.slow.add(self.check)
        self.runner.known_checks.note(before)
        return before

    async def _compare_with_a_timeout(self, before: CheckRun, after: CheckRun) -> Comparison:
        """The comparison when only one of the two runs ended. If that one was quick, the other one hangs."""
        tests = self._with_denials(compare(None, after), after) if after.ended else []
        whole = command_as_test(after)
        if after.timed_out:
            again = await self.run(self.trees.final, "after", self.scope, repeat=1)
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
            tests = await without_effects_of_copy(self, tests, after, [before])
        else:
            self._has_result(before)
            return self._comparison(tests, before, after)
        return replace(self._comparison(tests, before, after), has_before=True, has_after=True)

    async def _tests_changed(self) -> bool:
        assert self.trees.start
        return bool((await asyncio.to_thread(cross, self.trees.start, self.trees.final)).test_paths)

    def _is_quick(self, run: CheckRun | None) -> bool:
        """Whether the run ended so far within the time limit that a timeout can't be chance."""
        return run is not None and run.ended and run.seconds < self.runner.time_limit() / 3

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
            self.caveats.append(f"{self.name} has no result for {files}. {problem}")
        return not problem

    def _lacks_test_results(self, run: CheckRun) -> bool:
        """Whether a test runner didn't get as far as a report. A launcher may have no report to give."""
        if not self.check.runner or run.report is not None:
            return False
        return (
            not is_launcher(self.check)
            or run.exit_code in CANNOT_START
            or bool(_MAKE_CANNOT_START.search(run.output))
        )

    def _with_denials(self, tests: Sequence[ComparedTest], after: CheckRun) -> list[ComparedTest]:
        if not after.was_confined:
            return list(tests)
        return [
            replace(test, denial=denial_of(test.test.message, self.reach)) if test.after == "failed" else test
            for test in tests
        ]

    def _comparison(
        self, tests: Sequence[ComparedTest], before: CheckRun | None, after: CheckRun, *others: CheckRun
    ) -> Comparison:
        has_after = bool(tests) or (after.ended and after.report is not None)
        return Comparison(
            check=self.check,
            tests=tests,
            runs=[*([before] if before else []), after, *others],
            caveats=self.caveats,
            has_after=has_after,
            has_before=has_after and before is not None and before.ended,
        )


def _assuming_it_cannot_exist(test: ComparedTest, crossing: Crossing) -> ComparedTest:
    """A new test that lies inside new code can't be had on the old code at all, which counts as failing."""
    file = test.test.file
    is_inside_new_code = file in crossing.code_paths and file in crossing.test_paths
    if is_inside_new_code and test.before == test.on_old_code == "absent":
        return replace(test, on_old_code="failed")
    return test
