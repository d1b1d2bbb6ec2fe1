"""Converts a version 1 export to the current format.

Version 1 holds only text, in three lists. `chunks` are old messages that had left the model's window,
`bullets` summarise those, and `pending` are the messages that were still in the window.
"""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import NamedTuple

from otto.core.entry_bodies import PromptBody, ReplyBody, TurnEndBody
from otto.core.messages import Json, Message, Text, dump_message
from otto.core.models import Usage

_SPEAKER_PREFIX = re.compile(r"(you|otto): ?", re.IGNORECASE)
_TEXT_FIELDS = ("text", "content")
_SUMMARY_HEADING = "Notes on the conversation so far:"


class _V1Message(NamedTuple):
    """One message of a version 1 export."""

    is_from_user: bool
    text: str


def convert_v1_export(data: Json) -> Json:
    """The export in the current format, not yet validated. Raises `ValueError` rather than lose any text."""
    old = data["session"]
    created_at = _parse_time(old, "created_at")
    updated_at = _parse_time(old, "last_active_at") if old.get("last_active_at") else created_at
    session = {
        "id": old.get("id") or "",
        "title": old.get("title") or "",
        "workspace": old.get("workspace"),
        "created_at": created_at,
        "updated_at": updated_at,
    }
    return {"session": session, "entries": list(_entries(_messages(data), session))}


def _messages(data: Json) -> list[_V1Message]:
    messages = [_parse_message(text) for text in _texts(data, "chunks")]
    if bullets := list(_texts(data, "bullets")):
        messages.append(_V1Message(False, "\n- ".join([_SUMMARY_HEADING, *bullets])))
    return messages + [_parse_message(text) for text in _texts(data, "pending")]


def _entries(messages: list[_V1Message], session: Json) -> Iterator[Json]:
    last_prompt = max((index for index, message in enumerate(messages) if message.is_from_user), default=0)
    for index, message in enumerate(messages):
        # Version 1 has times only for the session's start and end. The end's time goes to the last turn.
        is_in_last_turn = last_prompt > 0 and index >= last_prompt
        at = session["updated_at"] if is_in_last_turn else session["created_at"]
        if message.is_from_user:
            prompt: PromptBody = {"text": message.text, "workspace": session["workspace"]}
            yield {"kind": "prompt", "at": at, "body": prompt}
            continue
        yield {"kind": "reply", "at": at, "body": _reply(message.text)}
        if index + 1 == len(messages) or messages[index + 1].is_from_user:
            yield {"kind": "turn_end", "at": at, "body": _turn_end(session["id"], message.text)}


def _reply(text: str) -> ReplyBody:
    message = dump_message(Message("assistant", (Text(text),), "model"))
    return {"message": message, "stop": "end", "usage": Usage().to_json()}


def _turn_end(session_id: str, answer: str) -> TurnEndBody:
    return {
        "session": session_id,
        "status": "answered",
        "text": answer,
        "calls": 0,
        "usage": Usage().to_json(),
        "cost": None,
        "cost_partial": True,
        "seconds": None,
    }


def _parse_message(text: str) -> _V1Message:
    """Split a text into its speaker and its message. Text that names no speaker is never the user's."""
    prefix = _SPEAKER_PREFIX.match(text)
    if not prefix:
        return _V1Message(False, text)
    return _V1Message(prefix[1].lower() == "you", text[prefix.end() :])


def _texts(data: Json, list_name: str) -> Iterator[str]:
    """The text of each item in one of the three lists. An item is a string, or an object that holds one."""
    items = data.get(list_name) or []
    if not isinstance(items, list):
        raise ValueError(f"`{list_name}` must be a list")
    for number, item in enumerate(items, 1):
        parts = [item]
        if isinstance(item, dict):
            parts = [item[field] for field in _TEXT_FIELDS if item.get(field) is not None]
        if not parts or not all(isinstance(part, str) for part in parts):
            raise ValueError(f"item {number} of `{list_name}` has no text in `text` or `content`")
        yield "\n".join(dict.fromkeys(parts))


def _parse_time(session: Json, field: str) -> float:
    try:
        moment = datetime.fromisoformat(session[field].strip())
    except (KeyError, AttributeError, ValueError):
        raise ValueError(f"`session.{field}` must be a time such as 2026-01-31T09:30:00+00:00") from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
