"""Otto's own runs for one turn: which checks the task has, and measuring them between its two trees."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

from otto.agent.turn_context import TurnContext
from otto.core.steps import JUDGE_JOB, Step, task_steps
from otto.verification.evidence.check import Check
from otto.verification.evidence.check_runner import CheckRunner
from otto.verification.evidence.command_trees import CommandTrees, trees_for_command
from otto.verification.evidence.comparison import Comparison
from otto.verification.evidence.file_tree import FileTree
from otto.verification.evidence.finding.corrections import corrected_checks
from otto.verification.evidence.finding.failed_starts import failed_to_start
from otto.verification.evidence.finding.project_folders import MAX_TEST_COMMANDS
from otto.verification.evidence.finding.project_tests import find_project_tests
from otto.verification.evidence.measurer import Measurer
from otto.verification.evidence.test_files.paths import defines_tests
from otto.verification.evidence.unreached_runners import as_one_test, unreached_runners
from otto.verification.evidence.work_trees import WorkTrees, trees_of_work
from otto.verification.run_permissions import RunPermissions, RunRefused
from otto.verification.run_setup import known_checks, new_check_runner, scan_workspace
from otto.verification.step_checks import StepCheck, StepChecks
from otto.verification.user_commands import UserCommands

if TYPE_CHECKING:
    from otto.core.json_types import FileChange

_NO_RECORD = "Changes aren't recorded here, so Otto could run checks only on the final files."


class TaskRuns:
    """Makes the runs that check one turn's task.

    The "baseline" is the project's tests on the starting files. It runs in the background during the work.
    """

    def __init__(self, context: TurnContext, user_commands: UserCommands) -> None:
        environment = context.environment
        self.step_checks = StepChecks(environment.root or environment.execution.cwd)
        self._context = context
        self._user_commands = user_commands
        self._runner: CheckRunner | None = None
        self._runner_lock = asyncio.Lock()
        # The trees from when the next turn began, if it began before this one was checked.
        self._pinned_trees: WorkTrees | None = None
        self._is_late = False
        self._is_worker_busy = False
        self._planning: asyncio.Task[None] | None = None
        self._baseline: asyncio.Task[None] | None = None
        # What the baseline that is under way runs, and on which files.
        self._baseline_key: object = None

    async def trees(self) -> WorkTrees:
        """The task's trees, as the files are now. Raises `TreeTooLarge`."""
        if self._pinned_trees:
            return self._pinned_trees
        recorded = self._recorded_changes()
        final = await scan_workspace(self._context)
        if not self._context.environment.tracker:
            return WorkTrees(final=final, start=None, caveats=(_NO_RECORD,))
        return await asyncio.to_thread(trees_of_work, final, recorded)

    async def continue_in_background(self, *, keep_files: bool) -> None:
        """Call this before the next turn begins. With `keep_files`, its edits won't count as this turn's."""
        self._is_late = True
        self._permissions.stop_asking()
        if keep_files:
            self._pinned_trees = await self.trees()

    async def runner(self) -> CheckRunner:
        async with self._runner_lock:
            if not self._runner:
                self._runner = await new_check_runner(self._context, self._conditions, self._expects_edits)
        return self._runner

    def ran(self) -> list[StepCheck]:
        """The checks that the task's own commands hold."""
        return self.step_checks.in_steps(step for step in self._steps() if step.job != JUDGE_JOB)

    async def project_checks(self, trees: WorkTrees) -> list[Check]:
        ran = [one.check for one in self.ran() if not failed_to_start(one.check, one.step.result["text"])]
        find = partial(
            find_project_tests,
            corrected=self._user_commands.tests,
            saved=self._user_commands.saved_checks,
            ran=ran,
            changed=trees.changed,
        )
        found = await asyncio.to_thread(lambda: find(trees.start or trees.final) or _first_tests(trees, find))
        known = known_checks(self._context)
        checks = []
        for check in found:
            if check in self._chosen_by_user:
                checks.append(check)
            else:
                is_from_worker = any(one.runner == check.runner for one in ran)
                checks.append(known.usual_form(check, is_from_worker=is_from_worker))
        return checks

    def update_baseline(self) -> None:
        """Start the baseline in the background, unless the right one is under way or done."""
        self._is_worker_busy = True
        if self._planning:
            self._planning.cancel()
        self._planning = asyncio.create_task(self._plan_baseline())

    async def measure_project(self, trees: WorkTrees) -> list[Comparison]:
        self._is_worker_busy = False
        await _stop(self._planning)
        checks, left_out = self._split_at_limit(await self.project_checks(trees), trees)
        await self._stop_other_baseline(trees, checks)
        if self._baseline:
            await asyncio.wait([self._baseline])
        comparisons = []
        for check in checks:
            comparison = await self.measure(check, trees)
            unreached = await asyncio.to_thread(
                unreached_runners, comparison, checks, trees.start or trees.final
            )
            direct = [await self.measure(one, trees) for one in unreached]
            direct = [one for one in direct if any(run.report for run in one.runs)]
            comparisons += [*direct, as_one_test(comparison) if direct else comparison]
        reason = f"A task runs at most {MAX_TEST_COMMANDS} test commands, unless you choose them yourself."
        return [*comparisons, *(_not_run(check, reason) for check in left_out)]

    async def measure(self, check: Check, trees: WorkTrees, *, may_ask: bool = True) -> Comparison:
        """Compare one check between the trees. If it may not be run, the comparison only says why."""
        prepared = CommandTrees(trees)
        if not check.runner:
            prepared = await asyncio.to_thread(trees_for_command, check, trees, self._recorded_changes())
        try:
            measurer = await self._measurer(check, prepared.trees, may_ask=may_ask)
        except RunRefused as refusal:
            return _not_run(check, str(refusal))
        comparison = await measurer.measure(prepared.checking_files)
        if prepared.is_new and comparison.has_before:
            return replace(comparison, tests=[replace(test, before="absent") for test in comparison.tests])
        return replace(comparison, has_changed_test=prepared.has_changed_test)

    async def close(self) -> None:
        await _stop(self._planning)
        await _stop(self._baseline)
        if runner := self._runner:
            self._runner = None
            await runner.views.close()

    @cached_property
    def _chosen_by_user(self) -> set[Check]:
        commands = self._user_commands
        written = (*commands.checks, *commands.saved_checks)
        chosen = {check for command in written for check in self.step_checks.in_command(command)}
        return chosen.union(corrected_checks(commands.tests or (), self.step_checks.root))

    @cached_property
    def _permissions(self) -> RunPermissions:
        return RunPermissions(self._context, self._chosen_by_user)

    def _split_at_limit(self, checks: Sequence[Check], trees: WorkTrees) -> tuple[list[Check], list[Check]]:
        """The checks to run, and those that are too many. Those of the changed projects are preferred."""
        found = [check for check in checks if check not in self._chosen_by_user]
        left_out = sorted(found, key=lambda check: not trees.has_change_in(check.folder))[MAX_TEST_COMMANDS:]
        return [check for check in checks if check not in left_out], left_out

    async def _measurer(self, check: Check, trees: WorkTrees, *, may_ask: bool) -> Measurer:
        runner = await self.runner()
        reach = await self._permissions.reach_for(
            check, self.ran(), can_isolate=runner.views.can_isolate, may_ask=may_ask
        )
        return Measurer(runner, check, reach, trees)

    async def _plan_baseline(self) -> None:
        try:
            trees = await self.trees()
            checks, _ = self._split_at_limit(await self.project_checks(trees), trees)
        except Exception as error:
            # The same error comes up again when the answer is checked, and the user is told then.
            self._context.explain_error(error)
            return
        await self._stop_other_baseline(trees, checks)
        if checks and trees.changed and (not self._baseline or self._baseline.done()):
            self._baseline_key = _key_of(trees, checks)
            self._baseline = asyncio.create_task(self._run_baseline(trees, checks))

    async def _run_baseline(self, trees: WorkTrees, checks: Sequence[Check]) -> None:
        for check in checks:
            try:
                measurer = await self._measurer(check, trees, may_ask=False)
                await measurer.prepare_baseline(has_time=lambda: self._is_worker_busy)
            except Exception as error:
                self._context.explain_error(error)

    async def _stop_other_baseline(self, trees: WorkTrees, checks: Sequence[Check]) -> None:
        if self._baseline_key != _key_of(trees, checks):
            await _stop(self._baseline)

    def _expects_edits(self) -> bool:
        """Whether a worker may edit files meanwhile: this turn's, during the baseline, or the next turn's."""
        return self._is_late or self._is_worker_busy

    def _steps(self) -> list[Step]:
        return task_steps(self._context.journal.entries, between_calls=True)

    def _recorded_changes(self) -> list[FileChange]:
        return [change for step in self._steps() for change in step.result.get("files", ())]

    def _conditions(self) -> str:
        """The turn, and its last step that may have changed what a run finds on the same tree."""
        has_trees = self._context.environment.tracker is not None
        steps = (
            step
            for step in reversed(self._steps())
            if self.step_checks.may_change_conditions(step) or (not has_trees and step.result["changed"])
        )
        last = next(steps, None)
        return f"{self._context.journal.entries[-1].turn} {last.index if last else 0}"


def _not_run(check: Check, reason: str) -> Comparison:
    return Comparison(check=check, caveats=[f"Otto didn't run `{check.label(80)}`. {reason}"])


def _first_tests(trees: WorkTrees, find: Callable[[FileTree], list[Check]]) -> list[Check]:
    """The checks of a project whose first tests the work added. No new script or setting chooses them."""
    added = {path: trees.final.states.get(path) for path in trees.changed if defines_tests(path)}
    return find(trees.start.with_states(added)) if trees.start and added else []


def _key_of(trees: WorkTrees, checks: Sequence[Check]) -> object:
    return trees.start and (trees.start.hash, trees.start.dependencies, tuple(checks))


async def _stop(task: asyncio.Task[None] | None) -> None:
    if task:
        # A second cancel would interrupt the task while it cleans up.
        if not task.cancelling():
            task.cancel()
        await asyncio.wait([task])
