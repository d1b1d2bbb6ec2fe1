"""What the person is asking for, as the criteria call and the judge are told it. Never the attempt."""

import re
from collections.abc import Sequence

from otto.agent.structured_output import clip
from otto.context.compacted_messages import quote_user_answer
from otto.core.entries import Entry
from otto.core.messages import Json
from otto.core.steps import turn_start_index

MAX_EARLIER_TURNS = 6

_UNFINISHED = ("cancelled", "failed", "over_budget", "needs_input")
_CLOSING = (
    r"(?:no )?(?:(?:i m |im |i am |we re |all )?done|nothing (?:else|more)|no more(?: questions)?"
    r"|that(?: s|s| is) (?:all|it))(?: thanks| thank you)?"
)
_GO_ON = (
    r"(?:please |ok |okay )?(?:go on|carry on|keep going|continue|resume|proceed|try again|retry)(?: please)?"
)


def is_closing(answer: str) -> bool:
    return bool(re.fullmatch(_CLOSING, _plain(answer)))


def is_go_on(message: str) -> bool:
    return bool(re.fullmatch(_GO_ON, _plain(message)))


def _plain(text: str) -> str:
    return " ".join(re.findall(r"\w+", text.lower())) if len(text) < 60 else "…"


def unfinished(entries: Sequence[Entry]) -> tuple[Json, Json | None] | None:
    """The end and the criteria of the turn before this one, if it stopped short."""
    turn = entries[-1].turn - 1
    bodies = {
        e.kind: e for e in entries[turn_start_index(entries, turn) : turn_start_index(entries, turn + 1)]
    }
    end, criteria = bodies.get("turn_end"), bodies.get("criteria")
    if not end or end.body["status"] not in _UNFINISHED:
        return None
    return end.body, criteria.body if criteria else None


def request_parts(entries: Sequence[Entry], since: int) -> list[str]:
    """The opening message, and every later exchange that bears on it."""
    parts: list[str] = []
    question = ""
    for entry in entries[turn_start_index(entries, since) :]:
        if entry.kind == "turn_end":
            question = entry.body["text"] if entry.body["status"] == "needs_input" else ""
        elif entry.kind == "prompt" and question:
            parts.append(f"Question: {question}\nAnswer: {entry.body['text']}")
        elif entry.kind in ("prompt", "steer") and not parts:
            parts.append(entry.body["text"])
        elif entry.kind in ("prompt", "steer") and not is_go_on(entry.body["text"]):
            parts.append(f"The person then said: {entry.body['text']}")
        elif entry.is_attachment and parts and "command" not in entry.body:
            kind = "the image " * bool(entry.body.get("image"))
            parts[-1] += f"\n[The agent was given {kind}{entry.body['name']} with this message.]"
        elif entry.kind == "tool_result" and "said" in entry.body:
            body = entry.body
            answered = f"Question: {body['target']}\nAnswer: {body['said']}"
            parts.append(answered if body["name"] == "ask_user" else quote_user_answer(body))
    return parts


def join_within(parts: Sequence[str], chars: int) -> str:
    """Short parts stay whole, and the long ones share what is left."""
    shares: dict[int, int] = {}
    for index in sorted(range(len(parts)), key=lambda index: len(parts[index])):
        shares[index] = min(len(parts[index]), chars // (len(parts) - len(shares)))
        chars -= shares[index]
    return "\n\n".join(clip(part, shares[index]) for index, part in enumerate(parts))


def earlier_conversation(entries: Sequence[Entry], since: int, chars: int) -> str:
    """Enough of the conversation to understand "improve the above"."""
    parts = []
    for entry in entries[
        turn_start_index(entries, since - MAX_EARLIER_TURNS) : turn_start_index(entries, since)
    ]:
        latest = entry.turn == since - 1
        if entry.kind in ("prompt", "steer"):
            parts.append(f"Person: {clip(entry.body['text'], chars if latest else 1000)}")
        elif entry.is_attachment and "command" in entry.body:
            parts.append(f"The person ran {entry.body['name']}:\n{clip(entry.body['content'], 1000)}")
        elif entry.kind == "turn_end" and entry.body["text"]:
            files = ", ".join(file["path"] for file in entry.body.get("files", ())[:10])
            answer = clip(entry.body["text"], chars if latest else 500)
            parts.append(f"Agent: {answer}" + (f"\n(changed {files})" if files else ""))
    return join_within(parts, chars)
