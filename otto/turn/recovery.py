"""Ending a turn that was cut short because Otto crashed or was killed."""

from __future__ import annotations

from typing import TYPE_CHECKING

from otto.agent.answers import latest_answer
from otto.agent.interruptions import close_open_calls
from otto.agent.journal import Journal
from otto.agent.tool_environment import ToolEnvironment
from otto.core.entries import this_turn
from otto.core.steps import current_criteria
from otto.verification.marks import unjudged_marks
from otto.verification.receipt import file_fields

if TYPE_CHECKING:
    from otto.core.entry_bodies import TurnEndBody


def recover_from_crash(journal: Journal, environment: ToolEnvironment) -> None:
    """If the log's last turn has no end, give its unanswered calls results, and log it as cancelled."""
    if environment.recorder:
        environment.recorder.log_changes_after_crash(journal)
    kinds = {entry.kind for entry in this_turn(journal.entries)}
    if "prompt" not in kinds or "turn_end" in kinds:
        return
    usages = [reply.body["usage"] for reply in this_turn(journal.entries, "reply")]
    close_open_calls(journal, environment.tools)
    body: TurnEndBody = {
        "session": journal.log.id,
        "status": "cancelled",
        "text": latest_answer(journal.entries, allow_partial=True),
        "calls": len(usages),
        "usage": {
            "input_tokens": sum(usage["input_tokens"] for usage in usages),
            "cache_read_tokens": sum(usage["cache_read_tokens"] for usage in usages),
            "cache_write_tokens": sum(usage["cache_write_tokens"] for usage in usages),
            "output_tokens": sum(usage["output_tokens"] for usage in usages),
        },
        # The cost and the time were known only to the process that died.
        "cost": None,
        "cost_partial": True,
        "seconds": None,
        "reason": "This turn was cut short.",
    }
    body = {**body, **file_fields(journal.entries, environment.blob_store)}
    if marks := unjudged_marks(current_criteria(journal.entries)):
        body["criteria"] = marks
    journal.record("turn_end", body)
