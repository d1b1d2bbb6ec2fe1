"""Closing what a stop, a failure or a crash left open. Nothing is ever run again."""

from collections.abc import Mapping

from otto.agent.dispatcher import name_and_target
from otto.agent.journal import Journal
from otto.agent.model_step import REPLY_DRAFTS
from otto.agent.results import output_draft_slot, record_result
from otto.core.entries import this_turn
from otto.core.messages import Json, Message, Text, Thinking, dump_message
from otto.core.models import Usage
from otto.core.text import one_line, printable
from otto.core.tools import AgentTool, ToolOutput

_UNKNOWN = "[interrupted, outcome unknown: Otto stopped while this ran. Check its effect before repeating it]"
_NOT_STARTED = "[interrupted before it started: not run]"
UNRECORDED_NOTICE = "Otto stopped in the middle of this call, so what it changed is not recorded: "


def close_open_calls(journal: Journal, tools: Mapping[str, AgentTool]) -> None:
    journal.save_drafts()
    drafts = journal.log.drafts()
    for call in _cut_short(journal):
        # The observer's own file has what such a call changed.
        if not call.get("observed") and _may_write(call, tools):
            journal.notice(UNRECORDED_NOTICE + one_line(call["target"] or call["name"], 100))
    _answer_open_calls(journal, drafts, tools)
    if any(drafts.get(slot) for slot in REPLY_DRAFTS):
        blocks = (Thinking(drafts.get("thinking", "")), Text(drafts.get("text", "")))
        message = dump_message(Message("assistant", blocks, "model"))
        body = {"message": message, "stop": "interrupted", "usage": Usage().to_json()}
        journal.record("reply", body, clears_drafts=REPLY_DRAFTS)
        journal.note("interrupted", "Your last reply was interrupted before it ended.")


def _cut_short(journal: Journal) -> list[Json]:
    """This turn's calls that started and have no result, whoever made them."""
    answered: set[tuple[str | None, str]] = set()
    calls = []
    for entry in this_turn(journal.entries):
        job, kind, body = None, entry.kind, entry.body
        if entry.kind == "child" and body["of"] == entry.turn:
            job, kind, body = body["job"], body["kind"], body["body"]
        if kind == "tool_result":
            answered.add((job, body["id"]))
        elif kind == "tool_started" and (job, body["id"]) not in answered:
            calls.append(body)
    return calls[::-1]


def _may_write(call: Json, tools: Mapping[str, AgentTool]) -> bool:
    try:
        paths = tools[call["name"]].writes(call["arguments"])
    except (KeyError, TypeError, AttributeError):
        # The tool has gone, or the call was imported and never checked against it.
        return True
    return paths is None or bool(paths)


def _answer_open_calls(journal: Journal, drafts: Mapping[str, str], tools: Mapping[str, AgentTool]) -> None:
    answered: set[str] = set()
    started: dict[str, Json] = {}
    for entry in this_turn(journal.entries):
        if entry.kind == "tool_result":
            answered.add(entry.body["id"])
        elif entry.kind == "tool_started":
            started[entry.body["id"]] = entry.body
        elif entry.kind == "reply" and entry.message:
            calls = entry.message.calls
            break
    else:
        return
    for call in calls:
        if call.id in answered:
            continue
        if call.id in started:
            shown = printable(drafts.get(output_draft_slot(call.id), "")).rstrip("\n")
            output = ToolOutput(f"{shown}\n{_UNKNOWN}".lstrip("\n"), False, "interrupted, outcome unknown")
            name, target = started[call.id]["name"], started[call.id]["target"]
        else:
            output = ToolOutput(_NOT_STARTED, False, "interrupted, not run")
            name, target = name_and_target(call, tools)
        record_result(journal, call.id, name, target, "interrupted", output)
