"""The judge's first message: the measurement, the request, the steps, the diff, the answer and criteria."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from otto.agent.output_limit import saved_output_path
from otto.agent.structured_output import as_data, clip
from otto.agent.turn_context import TurnContext
from otto.core.steps import Step
from otto.core.text import printable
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
# A saved output that is larger than this is not searched for failure lines.
_MAX_SAVED_OUTPUT_BYTES = 4 * 1024**2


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
    steps = await asyncio.to_thread(work.steps.format, chars_left - len(diff), partial(_output_of, context))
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


def _output_of(context: TurnContext, step: Step) -> str:
    """A step's output. A long command's is read from its saved file, since it may fail in the middle."""
    if step.result["exit_code"] is None or step.started_id is None or not step.result.get("ran"):
        return step.result["text"]
    path = saved_output_path(context.environment.output_folder, step.started_id)
    with suppress(OSError):
        if path.stat().st_size <= _MAX_SAVED_OUTPUT_BYTES:
            return mask(printable(path.read_text("utf-8", errors="replace")), context.secrets)
    return step.result["text"]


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

    async def diff_of(group: list[FileChange], limit: int, *, brief: bool = False) -> str:
        if not group:
            return ""
        blob_store = environment.blob_store
        return await asyncio.to_thread(diff_text, blob_store, group, limit, context.secrets, brief=brief)

    # A diff that had to be cut may be a little under its limit, so the limit here is well above the room.
    whole = "".join([await diff_of(group, 2 * max_chars) for group in (edited_tests, added_tests, others)])
    if len(whole) <= max_chars:
        return mask(whole, context.secrets)
    # Long runs of added lines are cut first, because a test is weakened where lines are replaced.
    diff = await diff_of(edited_tests, max_chars * 2 // 3, brief=True)
    diff += await diff_of(added_tests, (max_chars - len(diff)) * 2 // 3)
    diff += await diff_of(others, max_chars - len(diff))
    return mask(diff, context.secrets)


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
