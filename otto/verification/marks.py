"""Marks: what a receipt says about one criterion, and the status that a list of marks adds up to."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from otto.core.statuses import Status
from otto.core.steps import Step
from otto.core.text import one_line
from otto.verification.proofs import written_criteria

if TYPE_CHECKING:
    from otto.core.entry_bodies import CriteriaBody
    from otto.core.json_types import Basis, CriterionMark, Met, StepEvidence


def make_mark(
    text: str,
    met: Met,
    why: str = "",
    *,
    basis: Basis = "none",
    cited: Mapping[int, Step] | None = None,
) -> CriterionMark:
    """The mark for the criterion `text`. `cited` has the steps that support it, by their numbers."""
    cited = cited or {}
    evidence = [step_evidence(step) for step in cited.values()]
    return {"text": text, "met": met, "why": why, "steps": list(cited), "basis": basis, "evidence": evidence}


def unjudged_marks(criteria: CriteriaBody | None) -> list[CriterionMark]:
    """A mark of "unknown" for each criterion and each check."""
    if not criteria:
        return []
    marks = []
    for criterion in written_criteria(criteria):
        marks.append(make_mark(criterion.text, "unknown"))
        if criterion.proof:
            marks[-1]["proof"] = criterion.proof
    return marks + [make_mark(check_as_criterion(command), "unknown") for command in criteria["checks"]]


def check_as_criterion(command: str) -> str:
    """How a receipt words one of the user's check commands."""
    return f"`{one_line(command, 300)}` exits 0"


def step_evidence(step: Step) -> StepEvidence:
    """The facts about a step that a receipt shows."""
    result = step.result
    return {
        "step": result.get("step", 0),
        "turn": step.turn,
        "job": step.job,
        "name": result["name"],
        "target": result["target"],
        "outcome": result["outcome"],
        "exit_code": result["exit_code"],
        "summary": result["summary"],
    }


def status_from_marks(marks: Sequence[CriterionMark]) -> Status:
    """A turn's status. It is `verified` only if all the marks are met, and a run shows one of them."""
    values = {mark["met"] for mark in marks}
    if "no" in values:
        return "rejected"
    if "blocked" in values:
        return "blocked"
    if values == {"yes"} and any(mark.get("shown") for mark in marks):
        return "verified"
    return "checked"
