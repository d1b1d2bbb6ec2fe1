"""Logging the result of a tool call. Every call gets exactly one, whether it ran or not."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from otto.agent.journal import Journal
from otto.core.gates import CheckedCall
from otto.core.statuses import CallOutcome
from otto.core.steps import step_number
from otto.core.tools import ToolOutput

if TYPE_CHECKING:
    from otto.core.entry_bodies import ToolResultBody
    from otto.core.json_types import FileChangeFields


class CallLabel(NamedTuple):
    """What identifies a call in its result. `target` is what it acts on, such as a path or a command."""

    id: str
    name: str
    target: str = ""

    @classmethod
    def of(cls, call: CheckedCall) -> CallLabel:
        return cls(call.id, call.name, call.target)


def output_draft_slot(call_id: str) -> str:
    """The name of the draft that holds a running call's latest output."""
    return f"output:{call_id}"


def record_result(
    journal: Journal,
    call: CallLabel,
    outcome: CallOutcome,
    output: ToolOutput,
    *,
    seconds: float | None = None,
    note: str | None = None,
    changes: FileChangeFields | None = None,
) -> None:
    """Log a `tool_result`. `note` is a gate's remark for the model, and `changes` is what undo needs."""
    body: ToolResultBody = {
        "id": call.id,
        "step": step_number(journal.entries, call.id),
        "name": call.name,
        "target": call.target,
        "ok": outcome == "ok",
        "outcome": outcome,
        "summary": output.summary,
        "text": output.text,
        "seconds": None if seconds is None else round(seconds, 3),
        "exit_code": output.exit_code,
        "diff": output.diff,
        "changed": list(output.changed),
        "seen": dict(output.seen),
    }
    if note:
        body["note"] = note
    if output.user_words:
        body["said"] = output.user_words
    if output.ran:
        body["ran"] = output.ran
    if changes:
        body = {**body, **changes}
    journal.record("tool_result", body, clears_drafts=[output_draft_slot(call.id)])
