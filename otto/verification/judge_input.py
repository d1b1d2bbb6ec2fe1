"""The judge's first message: the measurement, the request, the steps, the diff, the answer and criteria."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from otto.agent.structured_output import as_data, clip
from otto.agent.turn_context import TurnContext
from otto.files.workspace import Workspace
from otto.masking.masker import mask
from otto.snapshots.change_format import net_changes, unescape_name
from otto.snapshots.report import diff_text
from otto.verification.evidence.measurement import Measurement
from otto.verification.facts import describe_measurement
from otto.verification.numbered_steps import NumberedSteps
from otto.verification.proofs import Criterion
from otto.verification.user_request import earlier_conversation, join_within, request_parts

if TYPE_CHECKING:
    from otto.core.json_types import FileChange

# If more than this many of the changed files are ignored by git, the diff leaves out all the ignored ones.
_MAX_IGNORED_FILES = 20
# This much of a diff is made before it is shortened.
_MAX_UNCUT_CHARS = 2_000_000
# This matches eight or more added lines in a row. Its groups are the first three and the last.
_LONG_ADDITION = re.compile(r"^((?:\+.*\n){3})(\+.*\n){5,}", re.MULTILINE)


@dataclass(frozen=True, kw_only=True)
class WorkToJudge:
    """An answer, the steps that led to it, and the criteria that it must meet."""

    criteria: Sequence[Criterion]
    answer: str
    steps: NumberedSteps
    # The turn in which the task began.
    since: int
    is_document: bool
    measurement: Measurement


async def build_judge_input(context: TurnContext, work: WorkToJudge, max_chars: int) -> str:
    """The message, in about `max_chars`. The steps get whatever room the other parts leave."""
    entries = context.journal.entries
    request = join_within(request_parts(entries, work.since), max_chars // 6)
    if earlier := earlier_conversation(entries, work.since, min(3000, max_chars // 10)):
        request = f"Earlier:\n{earlier}\n\nNow:\n{request}"
    answer = clip(work.answer, max_chars // 3)
    facts = mask(describe_measurement(work.measurement, max_chars // 6), context.secrets)
    chars_left = max_chars - len(facts) - len(request) - len(answer)
    diff = await _diff_of(context, work, chars_left // 2)
    steps = work.steps.format(chars_left - len(diff))
    criteria = "\n".join(f"{number}. {one.text} [{one.proof}]" for number, one in enumerate(work.criteria, 1))
    return "\n\n".join(
        [
            as_data("what Otto measured", facts),
            as_data("the request", request),
            as_data("the steps", steps or "The agent called no tool."),
            as_data("the diff", diff.rstrip("\n") or "No file changed."),
            as_data("the answer", answer),
            as_data("the criteria", criteria),
        ]
    )


async def _diff_of(context: TurnContext, work: WorkToJudge, max_chars: int) -> str:
    """What the steps changed, with secrets masked. Changes to tests come first, and are cut last."""
    steps = work.steps.steps
    environment = context.environment
    recorded = net_changes(change for step in steps for change in step.result.get("files", ()))
    if not recorded:
        # Where changes aren't recorded, as in a container, the file tools still report their own diffs.
        return mask(clip("".join(step.result["diff"] or "" for step in steps), max_chars), context.secrets)
    changes = await asyncio.to_thread(_without_denied, environment.workspace, _without_build_output(recorded))
    measurement = work.measurement
    edited_tests, added_tests, others = [], [], []
    for change in changes:
        path = unescape_name(change["path"])
        if path in measurement.edited_test_files:
            edited_tests.append(change)
        elif path in measurement.changed_test_files:
            added_tests.append(change)
        else:
            others.append(change)

    async def diff_of(group: list[FileChange], limit: int) -> str:
        if not group:
            return ""
        return await asyncio.to_thread(diff_text, environment.blob_store, group, limit, context.secrets)

    whole = "".join([await diff_of(group, _MAX_UNCUT_CHARS) for group in (edited_tests, added_tests, others)])
    if len(whole) <= max_chars:
        return mask(whole, context.secrets)
    diff = _keeping_removals(await diff_of(edited_tests, _MAX_UNCUT_CHARS), max_chars * 2 // 3)
    diff += await diff_of(added_tests, (max_chars - len(diff)) * 2 // 3)
    diff += await diff_of(others, max_chars - len(diff))
    return mask(diff, context.secrets)


def _keeping_removals(diff: str, max_chars: int) -> str:
    """A diff in about `max_chars`. Long runs of added lines are cut first, as they can't weaken a test."""
    if len(diff) <= max_chars:
        return diff
    return clip(_LONG_ADDITION.sub(r"\1[… more added lines …]\n\2", diff), max_chars)


def _without_build_output(changes: list[FileChange]) -> list[FileChange]:
    """The changes, without those to files that git ignores if there are many of them.

    A few such files may be the work itself, but many of them are a build's output.
    """
    not_ignored = [change for change in changes if not change.get("ignored")]
    return changes if len(changes) - len(not_ignored) <= _MAX_IGNORED_FILES else not_ignored


def _without_denied(workspace: Workspace | None, changes: list[FileChange]) -> list[FileChange]:
    """Drop the files that the user has a rule against reading, and any file with the same content as one."""
    if not workspace:
        return changes
    denied = workspace.denied_files()
    if not denied:
        return changes
    hidden = [
        change for change in changes if denied.denying_rule(workspace.root / unescape_name(change["path"]))
    ]
    hidden_digests = {
        state["digest"] for change in hidden for state in (change["before"], change["after"]) if state
    }
    return [
        change
        for change in changes
        if change not in hidden and not (change["after"] and change["after"]["digest"] in hidden_digests)
    ]
