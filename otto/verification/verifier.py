"""Checking an answer: the person's commands by code, and the criteria by the judge."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from otto.agent.direct_runner import DirectToolRunner
from otto.agent.loop_factory import new_direct_runner, new_permission_gate
from otto.agent.structured_output import as_data, clip
from otto.agent.turn_context import TurnContext
from otto.core.errors import StoreError
from otto.core.messages import Json, ModelRef
from otto.core.statuses import Status
from otto.core.steps import CHECK_JOB, Step, steps_since
from otto.turn.recovery import passes, unjudged
from otto.verification.criteria import CriteriaTracker
from otto.verification.judge import Judge
from otto.verification.judge_input import MAX_STEP_CHARS, NumberedSteps
from otto.verification.verdict_checks import mark, status_of

_FEEDBACK_CHARS = 2000


@dataclass(frozen=True)
class VerificationResult:
    """What checking found of one answer. `changes` counts the steps that had changed a file by then."""

    answer: str
    status: Status
    marks: Sequence[Json]
    reason: str
    changes: int
    failures: Sequence[Step] = ()
    judge: ModelRef | None = None

    @property
    def score(self) -> int:
        return sum(mark["met"] == "yes" for mark in self.marks)

    def outdated(self) -> "VerificationResult":
        """Files have changed since, so what was met then is not known to be met now."""
        why = "Met before the files changed again."
        return replace(
            self, marks=[mark(m["text"], "unknown", why) if m["met"] == "yes" else m for m in self.marks]
        )

    def feedback(self, *, last: bool) -> str:
        unmet = [mark for mark in self.marks if mark["met"] == "no"]
        lines = ["Your answer was checked and rejected. Not met:"]
        lines += [f"- {mark['text']}\n  Why: {mark['why'] or 'not shown'}" for mark in unmet]
        for step in self.failures:
            if output := step.result["text"].strip():
                lines.append(as_data("the check's output", clip(output, _FEEDBACK_CHARS)))
        lines.append("Fix it, or show with a step that it is met. Then give your whole answer again.")
        if last:
            lines.append("This is the last attempt. If it can't be done, say so.")
        return "\n".join(lines)


class Verifier:
    def __init__(self, context: TurnContext, criteria: CriteriaTracker) -> None:
        self._context, self._criteria = context, criteria

    async def of(self, answer: str) -> VerificationResult:
        """Criteria that are edited meanwhile are judged anew."""
        while True:
            current = self._criteria.current
            assert current, "only an answer with criteria or checks is proved"
            finding = await self._against(current, answer)
            if self._criteria.current == current:
                return finding

    async def _against(self, criteria: Json, answer: str) -> VerificationResult:
        context, journal, reason = self._context, self._context.journal, self._criteria.missing_reason
        commands = self._criteria.commands
        faults = await self._document_faults() if criteria["kind"] == "document" else []
        start = len(journal.entries)
        for command in commands:
            await self._hands.call("execute_bash", {"command": command})
        steps = steps_since(journal.entries, criteria["since"])
        record = NumberedSteps(steps, journal.entries[-1].turn)
        checks = [step for step in steps if step.job == CHECK_JOB and step.index >= start]
        decided: list[Json] = [
            {**_decided(command, step), "steps": [record.add(step)]}
            for command, step in zip(criteria["checks"], checks, strict=True)
        ]
        decided += [mark("The document is whole", "no", " ".join(faults), "check")] * bool(faults)

        judge, marks = Judge(context, criteria["since"]), unjudged({**criteria, "checks": []})
        try:
            marks = await judge.verdict(criteria["criteria"], answer, record) if marks else []
        except StoreError:
            raise
        except Exception as error:
            reason = f"No verdict could be had. {context.explain_error(error)}"
        status = status_of([*marks, *decided])
        status = "unverified" if reason and status != "rejected" else status
        changes = sum(bool(step.result["changed"]) for step in steps)
        failures = [step for step in checks if not step.result["ok"]]
        return VerificationResult(answer, status, [*marks, *decided], reason, changes, failures, judge.model)

    @cached_property
    def _hands(self) -> DirectToolRunner:
        """The person named these commands, so nobody is asked."""
        return new_direct_runner(
            self._context,
            CHECK_JOB,
            self._context.environment.tools,
            [new_permission_gate(self._context, preapproved=True)],
            max_result_bytes=4 * MAX_STEP_CHARS,
        )

    async def _document_faults(self) -> list[str]:
        from otto.documents.measurement import recheck

        return await recheck(self._context, self._criteria)


def _decided(command: str, step: Step) -> Json:
    return mark(
        passes(command),
        "yes" if step.result["ok"] else "no",
        "" if step.result["ok"] else step.result["summary"],
        "check",
        [step],
    )
