"""Every call gets exactly one logged result, whatever becomes of it."""

from otto.agent.journal import Journal
from otto.core.messages import Json
from otto.core.statuses import CallOutcome
from otto.core.steps import step_number
from otto.core.tools import ToolOutput


def output_draft_slot(call_id: str) -> str:
    return f"output:{call_id}"


def record_result(
    journal: Journal,
    call_id: str,
    name: str,
    target: str,
    outcome: CallOutcome,
    output: ToolOutput,
    *,
    seconds: float | None = None,
    note: str | None = None,
    changes: Json | None = None,
) -> None:
    """`changes` are the fields that record what the call did to files."""
    body = {
        "id": call_id,
        "step": step_number(journal.entries, call_id),
        "name": name,
        "target": target,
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
    extras = {"note": note, "said": output.user_words, "ran": output.ran, **(changes or {})}
    optional = {name: value for name, value in extras.items() if value}
    journal.record("tool_result", body | optional, clears_drafts=[output_draft_slot(call_id)])
