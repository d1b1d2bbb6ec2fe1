"""Checking an answer: the user's commands, Otto's own runs and the judge, which add up to a status."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from otto.agent.direct_runner import DirectToolRunner
from otto.agent.loop_factory import new_direct_runner, new_permission_gate
from otto.agent.turn_context import TurnContext
from otto.core.errors import StoreError
from otto.core.statuses import Status
from otto.core.steps import CHECK_JOB, Step, steps_since
from otto.verification.criteria import CriteriaTracker
from otto.verification.evidence.measurement import Measurement, measurement_of
from otto.verification.evidence.objections import reason_to_claim_less
from otto.verification.evidence.tree_scanner import TreeTooLarge
from otto.verification.facts import describe_failures
from otto.verification.judge import Judge
from otto.verification.judge_input import WorkToJudge
from otto.verification.marking import Marker, Marking
from otto.verification.marks import check_as_criterion, make_mark, status_from_marks
from otto.verification.numbered_steps import MAX_STEP_CHARS, NumberedSteps
from otto.verification.proofs import Criterion, criteria_to_check
from otto.verification.result import VerificationResult, count_changing_steps
from otto.verification.task_runs import TaskRuns
from otto.verification.user_commands import UserCommands
from otto.verification.verdict import Verdict, VerdictItem

if TYPE_CHECKING:
    from otto.core.entry_bodies import CriteriaBody
    from otto.core.json_types import CriterionMark

# Where nothing needs to be run, the files are read only for the receipt's hash, and for at most this long.
_MAX_IDLE_SCAN_SECONDS = 1.0
_MAX_FAILURE_CHARS = 6000
_STILL_CHANGING = "The files kept changing while they were checked. The receipt is about them as they were."


class Verifier:
    """Checks an answer against the turn's criteria and check commands."""

    def __init__(
        self,
        context: TurnContext,
        criteria: CriteriaTracker,
        runs: TaskRuns,
        user_commands: UserCommands,
        find_document_faults: Callable[[], Awaitable[list[str]]],
    ) -> None:
        """`find_document_faults` says what is wrong with the saved document, if the request was for one."""
        self._context = context
        self._criteria = criteria
        self._runs = runs
        self._user_commands = user_commands
        self._find_document_faults = find_document_faults

    async def verify(self, answer: str) -> VerificationResult:
        """Check the answer. If the user edits the criteria meanwhile, check it again against the new ones."""
        while True:
            criteria = self._criteria.current
            assert criteria, "only an answer with criteria or checks is verified"
            result = await self._verify_against(criteria, answer)
            if self._criteria.current == criteria:
                return result

    async def _verify_against(self, body: CriteriaBody, answer: str) -> VerificationResult:
        journal = self._context.journal
        missing = self._criteria.missing_reason
        document_faults = await self._find_document_faults() if body["kind"] == "document" else []

        commands = self._criteria.commands
        check_steps = await self._run_checks(commands, body)
        steps = steps_since(journal.entries, body["since"])
        numbered_steps = NumberedSteps(steps, journal.entries[-1].turn)
        check_marks = self._check_marks(commands, body, check_steps, numbered_steps)

        criteria = criteria_to_check(body, steps, is_plan=self._context.permission_mode == "plan")
        work = WorkToJudge(
            criteria=criteria,
            answer=answer,
            steps=numbered_steps,
            since=body["since"],
            is_document=body["kind"] == "document",
            measurement=await self._measure(body, criteria, steps),
        )
        judge = Judge(self._context, work, self._runs)
        try:
            verdict = await judge.verdict() if criteria else Verdict([])
        except StoreError:
            raise
        except Exception as error:
            verdict = Verdict([VerdictItem(met="unknown", cited={}) for _ in criteria])
            missing = f"Otto could not get a verdict. {self._context.explain_error(error)}"

        marking = await Marker(work, self._runs).mark(verdict.items)
        if await self._have_files_changed(marking.measurement):
            check_steps = await self._run_checks(commands, body)
            check_marks = self._check_marks(commands, body, check_steps, numbered_steps)
            work = replace(work, measurement=await self._measure(body, criteria, steps))
            marking = await Marker(work, self._runs).mark(verdict.items)
            if await self._have_files_changed(marking.measurement):
                marking = marking._replace(measurement=replace(marking.measurement, problem=_STILL_CHANGING))

        marks = [*marking.marks, *check_marks]
        if document_faults:
            marks.append(make_mark("The document is whole", "no", " ".join(document_faults), basis="check"))
        status, reason = self._status_and_reason(marks, marking, missing)
        return VerificationResult(
            answer=answer,
            status=status,
            marks=marks,
            reason=reason,
            change_count=count_changing_steps(steps_since(journal.entries, body["since"])),
            failed_checks=[step for step in check_steps if not step.result["ok"]],
            judge=judge.model,
            measured=marking.measurement.to_json(),
            failing_tests=describe_failures(marking.tests_at_fault, _MAX_FAILURE_CHARS),
            wants_test=marking.wants_test,
            gave_up=verdict.gave_up,
            is_complete=not missing,
        )

    async def _run_checks(self, commands: Sequence[str], body: CriteriaBody) -> list[Step]:
        """Run the user's check commands, and return their steps."""
        journal = self._context.journal
        start = len(journal.entries)
        for command in commands:
            await self._check_runner.call("execute_bash", {"command": command})
        steps = steps_since(journal.entries, body["since"])
        return [step for step in steps if step.job == CHECK_JOB and step.index >= start]

    def _check_marks(
        self, commands: Sequence[str], body: CriteriaBody, steps: Sequence[Step], numbered: NumberedSteps
    ) -> list[CriterionMark]:
        return [
            _mark_for_check(text, step, numbered.add(step), counts_as_shown=self._shows(command, body))
            for command, text, step in zip(commands, body["checks"], steps, strict=True)
        ]

    async def _measure(
        self, body: CriteriaBody, criteria: Sequence[Criterion], steps: Sequence[Step]
    ) -> Measurement:
        """Run the project's tests, if the task changed a file or a criterion is about a run."""
        has_changes = any(step.result["changed"] for step in steps)
        asks_for_runs = any(criterion.proof not in ("record", "answer") for criterion in criteria)
        may_edit_tests = body.get("edits_tests", False)
        if not self._criteria.verify or not (has_changes or asks_for_runs):
            with suppress(TimeoutError, TreeTooLarge):
                async with asyncio.timeout(_MAX_IDLE_SCAN_SECONDS):
                    return Measurement(trees=await self._runs.trees())
            return Measurement()
        try:
            trees = await self._runs.trees()
            project = await self._runs.measure_project(trees)
        except TreeTooLarge as error:
            return Measurement(problem=f"Otto ran no checks of its own. {error}")
        return await measurement_of(trees, project, may_edit_tests=may_edit_tests)

    async def _have_files_changed(self, measurement: Measurement) -> bool:
        """Whether the files are no longer those that the measurement is about."""
        trees = measurement.trees
        if not trees or not self._criteria.verify or not (measurement.runs or trees.changed):
            return False
        return (await self._runs.trees()).final.hash != trees.final.hash

    def _shows(self, command: str, body: CriteriaBody) -> bool:
        """Whether a check command's success shows the work.

        One that was given for this request does. A saved one knows nothing of the request, so it does only
        where there are no criteria.
        """
        return command in self._user_commands.checks or not body["criteria"]

    def _status_and_reason(
        self, marks: Sequence[CriterionMark], marking: Marking, missing: str
    ) -> tuple[Status, str]:
        """`missing` says why the criteria or the verdict could not be had, if they couldn't."""
        status = status_from_marks(marks)
        if missing and status != "rejected":
            return "unverified", missing
        if status in ("verified", "checked"):
            needs_project_tests = not self._user_commands.checks
            if reason := reason_to_claim_less(marking.measurement, needs_project_tests=needs_project_tests):
                return "checked", reason
        return status, missing

    @cached_property
    def _check_runner(self) -> DirectToolRunner:
        """The runner of the check commands. The user chose them, so they run without asking for approval."""
        gate = new_permission_gate(self._context, preapproved=True)
        return new_direct_runner(
            self._context, CHECK_JOB, self._context.tools, [gate], max_result_bytes=4 * MAX_STEP_CHARS
        )


def _mark_for_check(command: str, step: Step, number: int, *, counts_as_shown: bool) -> CriterionMark:
    text = check_as_criterion(command)
    if step.result["ok"]:
        return {**make_mark(text, "yes", basis="check", cited={number: step}), "shown": counts_as_shown}
    return make_mark(text, "no", step.result["summary"], basis="check", cited={number: step})
