"""Version 1 exports, which hold only text, rewritten in the current format."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from otto.core.messages import Json, Message, Text, dump_message
from otto.core.models import Usage

_SPEAKER = re.compile(r"(you|otto): ?", re.IGNORECASE)
_TEXT_FIELDS = ("text", "content")
_SUMMARY = "Notes on the conversation so far:"


def convert_v1_export(data: Json) -> Json:
    """Raises ValueError rather than leave any text out."""
    about = data["session"]
    created = _time(about, "created_at")
    updated = _time(about, "last_active_at") if about.get("last_active_at") else created
    # Chunks are what was set aside, bullets sum those up, and the rest was still in the window.
    said = [_spoken(text) for text in _texts(data, "chunks")]
    if bullets := list(_texts(data, "bullets")):
        said.append((False, "\n- ".join([_SUMMARY, *bullets])))
    said += [_spoken(text) for text in _texts(data, "pending")]

    entries: list[Json] = []
    usage = Usage().to_json()
    last_prompt = max((place for place, (person, _) in enumerate(said) if person), default=0)
    for place, (person, text) in enumerate(said):
        # Only the two ends of the session have a time.
        at = updated if place >= last_prompt > 0 else created
        if person:
            entries.append(
                {"kind": "prompt", "at": at, "body": {"text": text, "workspace": about.get("workspace")}}
            )
            continue
        message = dump_message(Message("assistant", (Text(text),), "model"))
        entries.append(
            {"kind": "reply", "at": at, "body": {"message": message, "stop": "end", "usage": usage}}
        )
        if place + 1 == len(said) or said[place + 1][0]:
            end = {"session": about.get("id"), "status": "answered", "text": text, "calls": 0, "usage": usage}
            unknown = {"cost": None, "cost_partial": True, "seconds": None}
            entries.append({"kind": "turn_end", "at": at, "body": end | unknown})
    names = {
        "id": about.get("id") or "",
        "title": about.get("title") or "",
        "workspace": about.get("workspace"),
    }
    return {"session": names | {"created_at": created, "updated_at": updated}, "entries": entries}


def _spoken(text: str) -> tuple[bool, str]:
    """Whether the person said it, and what. Text with no speaker is never taken for theirs."""
    speaker = _SPEAKER.match(text)
    return (speaker[1].lower() == "you", text[speaker.end() :]) if speaker else (False, text)


def _texts(data: Json, name: str) -> Iterator[str]:
    items = data.get(name) or []
    if not isinstance(items, list):
        raise ValueError(f"`{name}` must be a list")
    for number, item in enumerate(items, 1):
        parts: list[Any] = [item]
        if isinstance(item, dict):
            parts = [item[field] for field in _TEXT_FIELDS if item.get(field) is not None]
        if not parts or not all(isinstance(part, str) for part in parts):
            raise ValueError(f"item {number} of `{name}` has no text in `text` or `content`")
        yield "\n".join(dict.fromkeys(parts))


def _time(about: Json, name: str) -> float:
    try:
        moment = datetime.fromisoformat(about[name].strip())
    except (KeyError, AttributeError, ValueError):
        raise ValueError(f"`session.{name}` must be a time such as 2026-01-31T09:30:00+00:00") from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
