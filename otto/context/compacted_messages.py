"""The messages that a model is sent, given the path and a compaction's state."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from otto.context.compaction_state import CompactionState
from otto.core.entries import USER_MESSAGE_KINDS, Entry, from_otto
from otto.core.messages import Json, Message, Text, Thinking, ToolResult
from otto.core.text import cite_entries, one_line, plural

_OPENING = (
    "The earlier part of this conversation is compacted. The person's messages follow word for word, and "
    "their instructions still hold. Between them are notes on what you did and found; recall_memory opens "
    'any reference, such as "#12", or searches everything.'
)
_CLOSING = "The compacted part ends here."


def describe_result(result: Entry) -> str:
    """A tool call in one line."""
    body = result.body
    return (
        f"{body['name']} {one_line(body['target'], 100)} ({one_line(body['summary'], 80) or body['outcome']})"
    )


def describe_attachment(place: int, attachment: Entry) -> str:
    tool = "view_image" if attachment.body.get("image") else "recall_memory"
    return f'The person attached {one_line(attachment.body["name"], 100)}; {tool} "#{place + 1}" opens it'


def quote_user_answer(result: Json) -> str:
    """The person's answer to a question or an approval, with what it was about."""
    return f"About {result['name']} {one_line(result['target'], 300)}, the person said: {result['said']}"


def compacted_message(place: int, entry: Entry, state: CompactionState) -> Message | None:
    """An entry that is not before `state.start`, and that is older than the compaction."""
    message = entry.message
    if message is None:
        return None
    if entry.kind in USER_MESSAGE_KINDS:
        return _abridged(place, entry, state.abridged[place]) if place in state.abridged else message
    if entry.is_attachment and (place < state.shrunk or state.clip is not None):
        return Message("user", (Text(from_otto(f"{describe_attachment(place, entry)}.")),), "harness")
    if entry.kind == "reply" and place < state.shrunk:
        return replace(message, blocks=tuple(b for b in message.blocks if not isinstance(b, Thinking)))
    if entry.kind != "tool_result" or entry.body["outcome"] == "held" or "said" in entry.body:
        return message
    text, where = entry.body["text"], f'recall_memory "#{place + 1}" has it'
    if place < state.shrunk:
        shorter = from_otto(f"Output hidden to save space: {describe_result(entry)}; {where}.")
    else:
        shorter = text if state.clip is None else _ends(text, state.clip // 2, where)
    if len(shorter) > len(text) - 100:
        return message
    return Message("tool", (ToolResult(entry.body["id"], shorter, not entry.body["ok"]),), "tool")


def summary_messages(entries: Sequence[Entry], state: CompactionState) -> Iterator[Message]:
    """What stands for everything before `state.start`, in the order in which it happened."""
    if not state.start:
        return
    pieces: list[tuple[int, Message | str]] = [(b.covers[0][0], str(b)) for b in state.bullets]
    pieces += [(place, _pinned(place, entries)) for place in state.pinned]
    for place in range(state.start):
        if entries[place].kind in USER_MESSAGE_KINDS and place not in state.released:
            pieces.append((place, compacted_message(place, entries[place], state) or ""))
    opening = _OPENING
    if gone := sorted(state.released):
        where = cite_entries([(gone[0], gone[-1])])
        opening += f" {plural(len(gone), 'older message')} of theirs, in {where}, had to be left out."
    ordered = [opening, *(piece for _, piece in sorted(pieces, key=lambda piece: piece[0])), _CLOSING]
    for is_note, run in groupby(ordered, key=lambda piece: isinstance(piece, str)):
        if is_note:
            yield Message("user", (Text(from_otto("\n".join(map(str, run)))),), "harness")
        else:
            yield from (piece for piece in run if isinstance(piece, Message))


def _pinned(place: int, entries: Sequence[Entry]) -> str:
    entry = entries[place]
    if entry.kind in ("note", "undo"):
        return str(entry.body["text"])
    if "said" in entry.body:
        return quote_user_answer(entry.body)
    reply = next(
        entries[earlier].message for earlier in range(place, -1, -1) if entries[earlier].kind == "reply"
    )
    arguments = (
        next((call.arguments for call in reply.calls if call.id == entry.body["id"]), {}) if reply else {}
    )
    call = f"{entry.body['name']} {json.dumps(arguments, ensure_ascii=False)}"
    return f"Your call {call} was held: {entry.body['text']}"


def _abridged(place: int, prompt: Entry, edge: int) -> Message:
    text = _ends(prompt.body["text"], edge, f'recall_memory "#{place + 1}" has the whole message')
    return Message("user", (Text(text),), "person")


def _ends(text: str, edge: int, where: str) -> str:
    left_out = len(text) - 2 * edge
    return (
        f"{text[:edge]}\n[{left_out:,} characters hidden; {where}]\n{text[len(text) - edge :]}"
        if left_out > 100
        else text
    )
