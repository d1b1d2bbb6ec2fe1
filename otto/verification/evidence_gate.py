"""The evidence gate: it holds an answer once if a criterion needs a run, and Otto has nothing to run."""

from collections.abc import Sequence

from otto.core.entries import Entry
from otto.core.gates import Hold, was_held_this_turn
from otto.core.steps import task_steps
from otto.verification.evidence.tree_scanner import TreeTooLarge
from otto.verification.proofs import Criterion
from otto.verification.rework import EVIDENCE_HOLD
from otto.verification.task_runs import TaskRuns


async def hold_for_evidence(
    entries: Sequence[Entry], needing: Sequence[Criterion], runs: TaskRuns
) -> Hold | None:
    """The hold, if there is to be one. `needing` are the criteria that need a run."""
    if was_held_this_turn(entries, EVIDENCE_HOLD) or await _has_something_to_run(entries, runs):
        return None
    return Hold(
        EVIDENCE_HOLD,
        f'Only a run can show "{needing[0].text}", and there is nothing to run yet. Run a test or a command '
        "that exits 0 only if the work is right, then give your whole answer again. If nothing can show it, "
        "give your whole answer again and say why.",
    )


async def _has_something_to_run(entries: Sequence[Entry], runs: TaskRuns) -> bool:
    """Whether there is a check. A walk counts too, since asking again would bring nothing better."""
    if runs.ran() or any(
        step.passed and step.result["name"] != "execute_bash" for step in task_steps(entries)
    ):
        return True
    try:
        return bool(await runs.project_checks(await runs.trees()))
    except TreeTooLarge:
        return True
