"""The judge's first message: the request, the numbered steps, the diff, the answer and the criteria."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from otto.agent.structured_output import as_data, clip
from otto.agent.turn_context import TurnContext
from otto.core.steps import Step
from otto.files.workspace import Workspace
from otto.masking.masker import mask
from otto.snapshots.change_format import net_changes, unescape_name
from otto.snapshots.report import diff_text
from otto.verification.numbered_steps import NumberedSteps
from otto.verification.user_request import earlier_conversation, join_within, request_parts

if TYPE_CHECKING:
    from otto.core.json_types import FileChange

# If more than this many of the changed files are ignored by git, the diff leaves out all the ignored ones.
_MAX_IGNORED_FILES = 20


@dataclass(frozen=True, kw_only=True)
class WorkToJudge:
    """An answer, the steps that led to it, and the criteria that it must meet."""

    criteria: Sequence[str]
    answer: str
    steps: NumberedSteps
    # The turn in which the task began.
    since: int


async def build_judge_input(context: TurnContext, work: WorkToJudge, max_chars: int) -> str:
    """The message, in about `max_chars`. The steps get whatever room the other parts leave."""
    entries = context.journal.entries
    request = join_within(request_parts(entries, work.since), max_chars // 6)
    if earlier := earlier_conversation(entries, work.since, min(3000, max_chars // 10)):
        request = f"Earlier:\n{earlier}\n\nNow:\n{request}"
    answer = clip(work.answer, max_chars // 3)
    chars_left = max_chars - len(request) - len(answer)
    diff = await _diff_of(context, work.steps.steps, chars_left // 2)
    steps = work.steps.format(chars_left - len(diff))
    criteria = "\n".join(f"{number}. {text}" for number, text in enumerate(work.criteria, 1))
    return "\n\n".join(
        [
            as_data("the request", request),
            as_data("the steps", steps or "The agent called no tool."),
            as_data("the diff", diff.rstrip("\n") or "No file changed."),
            as_data("the answer", answer),
            as_data("the criteria", criteria),
        ]
    )


async def _diff_of(context: TurnContext, steps: Sequence[Step], max_chars: int) -> str:
    """What the steps changed, with secrets masked."""
    environment = context.environment
    recorded = net_changes(change for step in steps for change in step.result.get("files", ()))
    if not recorded:
        # Where changes aren't recorded, as in a container, the file tools still report their own diffs.
        return mask(clip("".join(step.result["diff"] or "" for step in steps), max_chars), context.secrets)
    changes = await asyncio.to_thread(_without_denied, environment.workspace, _without_build_output(recorded))
    if not changes:
        return ""
    diff = await asyncio.to_thread(diff_text, environment.blob_store, changes, max_chars, context.secrets)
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
