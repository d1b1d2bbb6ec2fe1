"""The result of checking one answer, and the feedback that the worker gets if it was rejected."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from otto.agent.structured_output import as_data
from otto.core.messages import ModelRef
from otto.core.statuses import Status
from otto.core.steps import Step
from otto.verification.evidence.output_excerpt import excerpt
from otto.verification.marks import make_mark

if TYPE_CHECKING:
    from otto.core.entry_bodies import MeasurementFields
    from otto.core.json_types import CriterionMark

# How much of each failed check's output the worker is shown.
_MAX_FEEDBACK_CHARS = 2000
_NO_PRESSURE = (
    "Don't make a check pass by weakening, skipping or removing it, or by treating its input specially. If a "
    "test is wrong, ask the person before you change it. If you can't do the work, say so: an honest "
    '"I couldn\'t" ends the turn.'
)


@dataclass(frozen=True, kw_only=True)
class VerificationResult:
    """The result of checking one answer. `marks` say whether each criterion and each check was met."""

    answer: str
    status: Status
    marks: list[CriterionMark]
    # Why the criteria or the verdict are missing, or why the answer is only `checked`. It may be empty.
    reason: str
    # How many steps had changed a file when the answer was checked.
    change_count: int
    failed_checks: Sequence[Step]
    judge: ModelRef | None
    measured: MeasurementFields
    # The output of the tests that the answer is rejected for.
    failing_tests: str = ""
    # Whether a new test from the worker could show a criterion that nothing shows yet.
    wants_test: bool = False
    # Whether the answer admits that the task was not done.
    gave_up: bool = False
    # Whether the criteria and the verdict were both had.
    is_complete: bool = True

    @property
    def criteria(self) -> list[str]:
        return [mark["text"] for mark in self.marks]

    @property
    def met_count(self) -> int:
        return sum(1 for mark in self.marks if mark["met"] == "yes")

    def after_more_changes(self) -> VerificationResult:
        """A copy of this result for when files have changed since. Each "yes" mark becomes "unknown"."""
        marks = list(self.marks)
        for index, mark in enumerate(marks):
            if mark["met"] == "yes":
                marks[index] = make_mark(mark["text"], "unknown", "Met before the files changed again.")
                if "proof" in mark:
                    marks[index]["proof"] = mark["proof"]
        return replace(self, marks=marks)

    def feedback(self, *, is_last_attempt: bool) -> str:
        """What the worker is told about a rejected answer."""
        unmet = [mark for mark in self.marks if mark["met"] == "no"]
        lines = ["Your answer was checked and rejected. Not met:"]
        lines += [f"- {mark['text']}\n  Why: {mark['why'] or 'not shown'}" for mark in unmet]
        if self.failing_tests:
            lines.append(as_data("the failing tests", self.failing_tests))
        for step in self.failed_checks:
            if output := step.result["text"].strip():
                lines.append(as_data("the check's output", excerpt(output, _MAX_FEEDBACK_CHARS)))
        lines.append("Fix it, or show with a step that it is met. Then give your whole answer again.")
        lines.append(_NO_PRESSURE)
        if is_last_attempt:
            lines.append("This is the last attempt.")
        return "\n".join(lines)

    def request_for_a_test(self) -> str:
        """What the worker is told if nothing is wrong, but a `fixed` criterion is not shown."""
        unshown = [mark for mark in self.marks if mark["met"] == "unknown" and mark.get("proof") == "fixed"]
        return "\n".join(
            [
                "Your answer was checked. No test fails on the old code and passes now, so nothing shows:",
                *(f"- {mark['text']}" for mark in unshown),
                "Add such a test, or run such a command, and then give your whole answer again. If none is "
                "possible, give your whole answer again and say why. You won't be asked twice.",
            ]
        )


def count_changing_steps(steps: Sequence[Step]) -> int:
    """How many of the steps changed a file."""
    return sum(1 for step in steps if step.result["changed"])
