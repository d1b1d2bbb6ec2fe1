"""Proofs: the types of criteria. A criterion's proof says what must be shown for it to be met."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from otto.core.steps import CHECK_JOB, JUDGE_JOB, Step

if TYPE_CHECKING:
    from otto.core.entry_bodies import CriteriaBody
    from otto.core.json_types import Proof

PROOFS: tuple[Proof, ...] = ("fixed", "kept", "passes", "fails", "record", "answer")
# A criterion with one of these can be met only if Otto has something to run.
NEEDS_A_RUN = ("fixed", "passes", "fails")


class WrittenCriterion(NamedTuple):
    """A criterion as the model or the user wrote it. It may have no proof."""

    text: str
    proof: Proof | None = None


class Criterion(NamedTuple):
    """A criterion as it is checked."""

    text: str
    proof: Proof


def written_criteria(body: CriteriaBody) -> list[WrittenCriterion]:
    proofs = body.get("proofs") or [None] * len(body["criteria"])
    return [WrittenCriterion(text, proof) for text, proof in zip(body["criteria"], proofs, strict=False)]


def criteria_to_check(body: CriteriaBody, steps: Sequence[Step], *, is_plan: bool) -> list[Criterion]:
    """The criteria, each with a proof. One that has none is `fixed` if the task changed code, or `record`.

    A plan can only be judged from the answer.
    """
    written = written_criteria(body)
    if is_plan and not any(step.result["changed"] for step in steps):
        return [Criterion(one.text, "answer") for one in written]
    default: Proof = "record"
    if any(one.proof is None for one in written) and _changes_code(steps):
        default = "fixed"
    return [Criterion(one.text, one.proof or default) for one in written]


def _changes_code(steps: Sequence[Step]) -> bool:
    from otto.code.file_types import is_code

    own_steps = (step for step in steps if step.job not in (CHECK_JOB, JUDGE_JOB))
    return any(is_code(path) for step in own_steps for path in step.changed_code_files)
