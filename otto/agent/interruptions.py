"""Repairing the log after a turn was stopped, failed or crashed.

An "open" call is a tool call that has no result. Vendors reject a conversation that has an open call, so each
is given a result that says it was interrupted. No call is ever run again.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from otto.agent.dispatcher import label_unstarted_call
from otto.agent.journal import Journal
from otto.agent.model_step import REPLY_DRAFTS
from otto.agent.results import CallLabel, output_draft_slot, record_result
from otto.core.entries import Entry, this_turn
from otto.core.messages import Message, Text, Thinking, ToolCall, dump_message
from otto.core.models import Usage
from otto.core.text import one_line, printable
from otto.core.tools import AgentTool, ToolOutput

if TYPE_CHECKING:
    from otto.core.entry_bodies import ReplyBody, ToolStartedBody

_OUTCOME_UNKNOWN = (
    "[interrupted, outcome unknown: Otto stopped while this ran. Check its effect before repeating it]"
)
_NOT_STARTED = "[interrupted before it started: not run]"
# Undo recognises this notice in stored logs, so its wording must not change.
UNRECORDED_NOTICE = "Otto stopped in the middle of this call, so what it changed is not recorded: "


def close_open_calls(journal: Journal, tools: Mapping[str, AgentTool]) -> None:
    """Give each open call a result, and log any reply that was still streaming as an interrupted one."""
    journal.save_drafts()
    drafts = journal.log.drafts()
    for call in _unfinished_calls(journal.entries):
        # A call is "observed" if the sandbox reported its writes. Those reports are saved in a separate file,
        # so its changes are not lost.
        if not call.get("observed") and _may_write(call, tools):
            journal.notice(UNRECORDED_NOTICE + one_line(call["target"] or call["name"], 100))
    _answer_latest_reply(journal, drafts, tools)
    if any(drafts.get(slot) for slot in REPLY_DRAFTS):
        blocks = (Thinking(drafts.get("thinking", "")), Text(drafts.get("text", "")))
        reply: ReplyBody = {
            "message": dump_message(Message("assistant", blocks, "model")),
            "stop": "interrupted",
            "usage": Usage().to_json(),
        }
        journal.record("reply", reply, clears_drafts=REPLY_DRAFTS)
        journal.note("interrupted", "Your last reply was interrupted before it ended.")


def _unfinished_calls(entries: Sequence[Entry]) -> list[ToolStartedBody]:
    """This turn's calls that started and have no result, oldest first.

    The calls of subagents, checks and the judge count too. The `job` of a `child` entry says which of those
    made the call.
    """
    # Call ids are unique only within a job, so each is paired with its job. The worker's job is None.
    answered: set[tuple[str | None, str]] = set()
    unfinished: list[ToolStartedBody] = []
    for entry in this_turn(entries):
        if entry.kind == "tool_result":
            answered.add((None, entry.body["id"]))
        elif entry.kind == "tool_started" and (None, entry.body["id"]) not in answered:
            unfinished.append(entry.body)
        elif entry.kind == "child" and entry.body["of"] == entry.turn:
            child = entry.body
            if child["kind"] == "tool_result":
                answered.add((child["job"], child["body"]["id"]))
            elif child["kind"] == "tool_started" and (child["job"], child["body"]["id"]) not in answered:
                unfinished.append(child["body"])
    return unfinished[::-1]


def _may_write(call: ToolStartedBody, tools: Mapping[str, AgentTool]) -> bool:
    try:
        paths = tools[call["name"]].writes(call["arguments"])
    except (KeyError, TypeError, AttributeError):
        # The tool no longer exists, or the call was imported and its arguments were never checked.
        return True
    return paths is None or bool(paths)


def _answer_latest_reply(journal: Journal, drafts: Mapping[str, str], tools: Mapping[str, AgentTool]) -> None:
    """Log an "interrupted" result for each call in the turn's latest reply that has no result."""
    answered: set[str] = set()
    started: dict[str, ToolStartedBody] = {}
    calls: Sequence[ToolCall] = ()
    for entry in this_turn(journal.entries):
        if entry.kind == "tool_result":
            answered.add(entry.body["id"])
        elif entry.kind == "tool_started":
            started[entry.body["id"]] = entry.body
        elif entry.kind == "reply" and entry.message:
            calls = entry.message.calls
            break
    for call in calls:
        if call.id in answered:
            continue
        if call.id in started:
            label = CallLabel(call.id, started[call.id]["name"], started[call.id]["target"])
            output_so_far = printable(drafts.get(output_draft_slot(call.id), "")).rstrip("\n")
            text = f"{output_so_far}\n{_OUTCOME_UNKNOWN}".lstrip("\n")
            output = ToolOutput(text, ok=False, summary="interrupted, outcome unknown")
        else:
            label = label_unstarted_call(call, tools)
            output = ToolOutput(_NOT_STARTED, ok=False, summary="interrupted, not run")
        record_result(journal, label, "interrupted", output)
