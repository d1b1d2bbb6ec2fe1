"""The messages that a model is sent for the compacted part of a conversation.

`CompactionState` in `compaction_state.py` says which entries are shortened, and how. A "bullet" is one line
of the summary. A "pinned" entry is one that stays word for word inside the summarised part.
"""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import TYPE_CHECKING

from otto.context.compaction_state import CompactionState
from otto.core.entries import USER_MESSAGE_KINDS, Entry, from_otto
from otto.core.messages import Json, Message, Text, Thinking, ToolResult
from otto.core.text import cite_entries, one_line, plural

if TYPE_CHECKING:
    from otto.core.entry_bodies import NoteBody, ToolResultBody

_OPENING = (
    "The earlier part of this conversation is compacted. The person's messages follow word for word, and "
    "their instructions still hold. Between them are notes on what you did and found; recall_memory opens "
    'any reference, such as "#12", or searches everything.'
)
_CLOSING = "The compacted part ends here."
# A text is shortened only if that saves at least this many characters.
_MIN_SAVED_CHARS = 100


def describe_result(result: ToolResultBody) -> str:
    """A tool call and its outcome, in one line."""
    outcome = one_line(result["summary"], 80) or result["outcome"]
    return f"{result['name']} {one_line(result['target'], 100)} ({outcome})"


def describe_attachment(index: int, attachment: NoteBody) -> str:
    """One line that names an attachment, and says how the model can open it again."""
    tool = "view_image" if attachment.get("image") else "recall_memory"
    return f'The person attached {one_line(attachment["name"], 100)}; {tool} "#{index + 1}" opens it'


def quote_user_answer(result: ToolResultBody) -> str:
    """The user's answer to a question or an approval request, with what it was about."""
    return f"About {result['name']} {one_line(result['target'], 300)}, the person said: {result['said']}"


def compacted_message(index: int, entry: Entry, state: CompactionState) -> Message | None:
    """The message for an entry that is older than the compaction, shortened as `state` says."""
    message = entry.message
    if message is None:
        return None
    if (entry.kind == "prompt" or entry.kind == "steer") and index in state.abridged:
        hint = f'recall_memory "#{index + 1}" has the whole message'
        return Message(
            "user", (Text(_cut_middle(entry.body["text"], state.abridged[index], hint)),), "person"
        )
    if entry.kind == "note" and entry.is_attachment and (index < state.shrunk or state.clip is not None):
        return _note_message(f"{describe_attachment(index, entry.body)}.")
    if entry.kind == "reply" and index < state.shrunk:
        return replace(
            message, blocks=tuple(block for block in message.blocks if not isinstance(block, Thinking))
        )
    if entry.kind == "tool_result":
        return _shortened_result(index, entry.body, state) or message
    return message


def summary_messages(entries: Sequence[Entry], state: CompactionState) -> Iterator[Message]:
    """The messages that replace every entry before `state.start`.

    They are the user's own messages, with the bullets and pinned notes between them, in their original order.
    """
    if not state.start:
        return
    # A piece is either a line of Otto's or one of the user's messages. Each comes with its entry's index.
    pieces: list[tuple[int, Message | str]] = [(bullet.first_index, str(bullet)) for bullet in state.bullets]
    pieces += [(index, _pinned_text(entries, index)) for index in state.pinned]
    for index in range(state.start):
        if entries[index].kind in USER_MESSAGE_KINDS and index not in state.released:
            pieces.append((index, compacted_message(index, entries[index], state) or ""))
    pieces.sort(key=lambda indexed: indexed[0])
    ordered = [_opening_line(state), *(piece for _, piece in pieces), _CLOSING]
    for are_lines, run in groupby(ordered, key=lambda piece: isinstance(piece, str)):
        if are_lines:
            yield _note_message("\n".join(map(str, run)))
        else:
            yield from (piece for piece in run if isinstance(piece, Message))


def _opening_line(state: CompactionState) -> str:
    if not state.released:
        return _OPENING
    count = plural(len(state.released), "older message")
    references = cite_entries([(min(state.released), max(state.released))])
    return f"{_OPENING} {count} of theirs, in {references}, had to be left out."


def _note_message(text: str) -> Message:
    return Message("user", (Text(from_otto(text)),), "harness")


def _shortened_result(index: int, result: ToolResultBody, state: CompactionState) -> Message | None:
    """The short form of a tool result, or None if it is sent whole.

    The result of a held call, and a result with the user's own words in it, are always sent whole.
    """
    if result["outcome"] == "held" or "said" in result:
        return None
    hint = f'recall_memory "#{index + 1}" has it'
    if index < state.shrunk:
        shorter = from_otto(f"Output hidden to save space: {describe_result(result)}; {hint}.")
    elif state.clip is not None:
        shorter = _cut_middle(result["text"], state.clip // 2, hint)
    else:
        return None
    if len(result["text"]) - len(shorter) < _MIN_SAVED_CHARS:
        return None
    return Message("tool", (ToolResult(result["id"], shorter, is_error=not result["ok"]),), "tool")


def _pinned_text(entries: Sequence[Entry], index: int) -> str:
    """The text to keep for a pinned entry.

    That entry is a note, an undo, the user's answer to a tool, or a call that was held.
    """
    entry = entries[index]
    if entry.kind == "note" or entry.kind == "undo":
        return entry.body["text"]
    assert entry.kind == "tool_result"
    result = entry.body
    if "said" in result:
        return quote_user_answer(result)
    arguments = json.dumps(_call_arguments(entries, index, result["id"]), ensure_ascii=False)
    return f"Your call {result['name']} {arguments} was held: {result['text']}"


def _call_arguments(entries: Sequence[Entry], result_index: int, call_id: str) -> Json:
    """The arguments of a held call. It never started, so they are only in the reply before its result."""
    replies = (entries[index] for index in range(result_index, -1, -1) if entries[index].kind == "reply")
    message = next(replies).message
    calls = message.calls if message else ()
    return next((call.arguments for call in calls if call.id == call_id), {})


def _cut_middle(text: str, kept_chars: int, hint: str) -> str:
    """Keep `kept_chars` at each end of the text. `hint` tells the model where to find the rest."""
    hidden_chars = len(text) - 2 * kept_chars
    if hidden_chars <= _MIN_SAVED_CHARS:
        return text
    return (
        f"{text[:kept_chars]}\n[{hidden_chars:,} characters hidden; {hint}]\n{text[len(text) - kept_chars :]}"
    )
