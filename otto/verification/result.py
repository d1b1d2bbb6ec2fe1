"""The result of checking one answer, and the feedback that the worker gets if it was rejected."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from otto.agent.structured_output import as_data, clip
from otto.core.messages import ModelRef
from otto.core.statuses import Status
from otto.core.steps import Step
from otto.verification.marks import make_mark

if TYPE_CHECKING:
    from otto.core.json_types import CriterionMark

# How much of each failed check's output the worker is shown.
_MAX_FEEDBACK_CHARS = 2000


@dataclass(frozen=True, kw_only=True)
class VerificationResult:
    """The result of checking one answer. `marks` say whether each criterion and each check was met."""

    answer: str
    status: Status
    marks: list[CriterionMark]
    # Why the criteria or the verdict are missing. It is empty if nothing is.
    reason: str
    # How many steps had changed a file when the answer was checked.
    change_count: int
    failed_checks: Sequence[Step]
    judge: ModelRef | None

    @property
    def criteria(self) -> list[str]:
        return [mark["text"] for mark in self.marks]

    @property
    def met_count(self) -> int:
        return sum(1 for mark in self.marks if mark["met"] == "yes")

    def after_more_changes(self) -> VerificationResult:
        """A copy of this result for when files have changed since. Each "yes" mark becomes "unknown"."""
        why = "Met before the files changed again."
        marks = [
            make_mark(mark["text"], "unknown", why) if mark["met"] == "yes" else mark for mark in self.marks
        ]
        return replace(self, marks=marks)

    def feedback(self, *, is_last_attempt: bool) -> str:
        """What the worker is told about a rejected answer."""
        unmet = [mark for mark in self.marks if mark["met"] == "no"]
        lines = ["Your answer was checked and rejected. Not met:"]
        lines += [f"- {mark['text']}\n  Why: {mark['why'] or 'not shown'}" for mark in unmet]
        for step in self.failed_checks:
            if output := step.result["text"].strip():
                lines.append(as_data("the check's output", clip(output, _MAX_FEEDBACK_CHARS)))
        lines.append("Fix it, or show with a step that it is met. Then give your whole answer again.")
        if is_last_attempt:
            lines.append("This is the last attempt. If it can't be done, say so.")
        return "\n".join(lines)


def count_changing_steps(steps: Sequence[Step]) -> int:
    """How many of the steps changed a file."""
    return sum(1 for step in steps if step.result["changed"])
