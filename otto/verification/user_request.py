"""What the user asked for, as text for the model that writes the criteria and for the judge.

The text never includes the worker's attempt at the request.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from otto.agent.structured_output import clip
from otto.context.compacted_messages import quote_user_answer
from otto.core.entries import Entry, latest
from otto.core.steps import turn_start_index
from otto.verification.late_receipts import describe_receipt

if TYPE_CHECKING:
    from otto.core.entry_bodies import CriteriaBody, TurnEndBody

MAX_EARLIER_TURNS = 6

_UNFINISHED_STATUSES = ("cancelled", "failed", "over_budget", "needs_input")
# These patterns match the output of `_bare_words`.
_NOTHING_TO_ADD = (
    r"(?:no )?(?:(?:i m |im |i am |we re |all )?done|nothing (?:else|more)|no more(?: questions)?"
    r"|that(?: s|s| is) (?:all|it))(?: thanks| thank you)?"
)
_GO_ON = (
    r"(?:please |ok |okay )?(?:go on|carry on|keep going|continue|resume|proceed|try again|retry)(?: please)?"
)
# A longer message is never taken to be one of those phrases.
_MAX_PHRASE_CHARS = 59


class UnfinishedTurn(NamedTuple):
    """A turn that stopped before its task was done."""

    end: TurnEndBody
    criteria: CriteriaBody | None
    # The turn in which its task began.
    task_start: int


def means_nothing_to_add(answer: str) -> bool:
    """Whether the user's answer is only a phrase like "that's all"."""
    return bool(re.fullmatch(_NOTHING_TO_ADD, _bare_words(answer)))


def means_go_on(message: str) -> bool:
    """Whether the user's message is only a phrase like "go on" or "try again"."""
    return bool(re.fullmatch(_GO_ON, _bare_words(message)))


def find_unfinished_turn(entries: Sequence[Entry]) -> UnfinishedTurn | None:
    """The turn before the latest one, if it was unfinished."""
    turn = entries[-1].turn - 1
    turn_entries = entries[turn_start_index(entries, turn) : turn_start_index(entries, turn + 1)]
    end = latest(turn_entries, "turn_end")
    if not end or end.body["status"] not in _UNFINISHED_STATUSES:
        return None
    if criteria := latest(turn_entries, "criteria"):
        return UnfinishedTurn(end.body, criteria.body, criteria.body["since"])
    return UnfinishedTurn(end.body, None, end.body.get("since", turn))


def request_parts(entries: Sequence[Entry], since: int) -> list[str]:
    """The user's first message in turn `since`, and each later message or answer that adds to it."""
    parts: list[str] = []
    open_question = ""
    for entry in entries[turn_start_index(entries, since) :]:
        if entry.kind == "turn_end":
            open_question = entry.body["text"] if entry.body["status"] == "needs_input" else ""
        elif entry.kind == "prompt" and open_question:
            parts.append(f"Question: {open_question}\nAnswer: {entry.body['text']}")
        elif entry.kind == "prompt" or entry.kind == "steer":
            if not parts:
                parts.append(entry.body["text"])
            elif not means_go_on(entry.body["text"]):
                parts.append(f"The person then said: {entry.body['text']}")
        elif entry.kind == "note" and entry.is_attachment and parts and "command" not in entry.body:
            name = f"the image {entry.body['name']}" if entry.body.get("image") else entry.body["name"]
            parts[-1] += f"\n[The agent was given {name} with this message.]"
        elif entry.kind == "tool_result" and "said" in entry.body:
            result = entry.body
            if result["name"] == "ask_user":
                parts.append(f"Question: {result['target']}\nAnswer: {result['said']}")
            else:
                parts.append(quote_user_answer(result))
    return parts


def join_within(parts: Sequence[str], max_chars: int) -> str:
    """Join the parts in about `max_chars`. Short parts stay whole, and the long ones share what is left."""
    limits: dict[int, int] = {}
    chars_left = max_chars
    for index in sorted(range(len(parts)), key=lambda index: len(parts[index])):
        parts_left = len(parts) - len(limits)
        limits[index] = min(len(parts[index]), chars_left // parts_left)
        chars_left -= limits[index]
    return "\n\n".join(clip(part, limits[index]) for index, part in enumerate(parts))


def earlier_conversation(entries: Sequence[Entry], since: int, max_chars: int) -> str:
    """The few turns before turn `since`: enough to understand a request like "improve the above"."""
    start = turn_start_index(entries, since - MAX_EARLIER_TURNS)
    parts = []
    for entry in entries[start : turn_start_index(entries, since)]:
        is_last_turn = entry.turn == since - 1
        if entry.kind == "prompt" or entry.kind == "steer":
            parts.append(f"Person: {clip(entry.body['text'], max_chars if is_last_turn else 1000)}")
        elif entry.kind == "note" and entry.is_attachment and "command" in entry.body:
            parts.append(f"The person ran {entry.body['name']}:\n{clip(entry.body['content'], 1000)}")
        elif entry.kind == "turn_end" and entry.body["text"]:
            part = f"Agent: {clip(entry.body['text'], max_chars if is_last_turn else 500)}"
            if files := ", ".join(file["path"] for file in entry.body.get("files", [])[:10]):
                part += f"\n(changed {files})"
            parts.append(part)
        if receipt := _rejection_in(entry):
            parts.append(f"The receipt for that answer:\n{clip(describe_receipt(receipt), 1000)}")
    return join_within(parts, max_chars)


def _rejection_in(entry: Entry) -> TurnEndBody | None:
    if (entry.kind == "turn_end" or entry.kind == "receipt") and entry.body["status"] == "rejected":
        return entry.body
    return None


def _bare_words(text: str) -> str:
    """A short text's words in lower case, without punctuation. A longer text gives nothing."""
    if len(text) > _MAX_PHRASE_CHARS:
        return ""
    return " ".join(re.findall(r"\w+", text.lower()))
