"""Checking an answer. Otto itself runs the user's check commands, and the judge marks the criteria."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from functools import cached_property
from typing import TYPE_CHECKING

from otto.agent.direct_runner import DirectToolRunner
from otto.agent.loop_factory import new_direct_runner, new_permission_gate
from otto.agent.turn_context import TurnContext
from otto.core.errors import StoreError
from otto.core.steps import CHECK_JOB, Step, steps_since
from otto.verification.criteria import CriteriaTracker
from otto.verification.judge import Judge
from otto.verification.judge_input import WorkToJudge
from otto.verification.marks import check_as_criterion, make_mark, status_of
from otto.verification.numbered_steps import MAX_STEP_CHARS, NumberedSteps
from otto.verification.result import VerificationResult, count_changing_steps

if TYPE_CHECKING:
    from otto.core.entry_bodies import CriteriaBody
    from otto.core.json_types import CriterionMark


class Verifier:
    """Checks an answer against the turn's criteria and check commands."""

    def __init__(
        self,
        context: TurnContext,
        criteria: CriteriaTracker,
        find_document_faults: Callable[[], Awaitable[list[str]]],
    ) -> None:
        """`find_document_faults` says what is wrong with the saved document, if the request was for one."""
        self._context = context
        self._criteria = criteria
        self._find_document_faults = find_document_faults

    async def verify(self, answer: str) -> VerificationResult:
        """Check the answer. If the user edits the criteria meanwhile, check it again against the new ones."""
        while True:
            criteria = self._criteria.current
            assert criteria, "only an answer with criteria or checks is verified"
            result = await self._verify_against(criteria, answer)
            if self._criteria.current == criteria:
                return result

    async def _verify_against(self, criteria: CriteriaBody, answer: str) -> VerificationResult:
        journal = self._context.journal
        reason = self._criteria.missing_reason
        commands = self._criteria.commands
        document_faults = await self._find_document_faults() if criteria["kind"] == "document" else []

        checks_start = len(journal.entries)
        for command in commands:
            await self._check_runner.call("execute_bash", {"command": command})
        steps = steps_since(journal.entries, criteria["since"])
        numbered_steps = NumberedSteps(steps, journal.entries[-1].turn)
        check_steps = [step for step in steps if step.job == CHECK_JOB and step.index >= checks_start]
        check_marks = [
            _mark_for_check(command, step, numbered_steps.add(step))
            for command, step in zip(criteria["checks"], check_steps, strict=True)
        ]
        if document_faults:
            check_marks.append(
                make_mark("The document is whole", "no", " ".join(document_faults), basis="check")
            )

        work = WorkToJudge(
            criteria=criteria["criteria"], answer=answer, steps=numbered_steps, since=criteria["since"]
        )
        judge = Judge(self._context, work)
        try:
            judged_marks = await judge.verdict() if work.criteria else []
        except StoreError:
            raise
        except Exception as error:
            judged_marks = [make_mark(text, "unknown") for text in work.criteria]
            reason = f"Otto could not get a verdict. {self._context.explain_error(error)}"

        marks = [*judged_marks, *check_marks]
        status = status_of(marks)
        if reason and status != "rejected":
            status = "unverified"
        return VerificationResult(
            answer=answer,
            status=status,
            marks=marks,
            reason=reason,
            change_count=count_changing_steps(steps),
            failed_checks=[step for step in check_steps if not step.result["ok"]],
            judge=judge.model,
        )

    @cached_property
    def _check_runner(self) -> DirectToolRunner:
        """The runner of the check commands. The user chose them, so they run without asking for approval."""
        gate = new_permission_gate(self._context, preapproved=True)
        return new_direct_runner(
            self._context, CHECK_JOB, self._context.tools, [gate], max_result_bytes=4 * MAX_STEP_CHARS
        )


def _mark_for_check(command: str, step: Step, number: int) -> CriterionMark:
    text = check_as_criterion(command)
    if step.result["ok"]:
        return make_mark(text, "yes", basis="check", cited={number: step})
    return make_mark(text, "no", step.result["summary"], basis="check", cited={number: step})
