"""Checks an imported entry, so that resuming, showing and continuing its session can't fail.

The types in `otto.core.entry_bodies` give each field. This module adds the rules that a type can't state.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from otto.core import entry_bodies as bodies
from otto.core.entries import ATTACHMENT_TOPIC, Entry, Kind, make_entry, stored_form
from otto.core.messages import Json
from otto.sessions.json_validator import validate_json

MAX_DEPTH = 100

BODY_TYPES: Mapping[Kind, object] = {
    "context": bodies.ContextBody,
    "route": bodies.RouteBody,
    "prompt": bodies.PromptBody,
    "steer": bodies.SteerBody,
    "note": bodies.NoteBody,
    "reply": bodies.ReplyBody,
    "tool_started": bodies.ToolStartedBody,
    "tool_result": bodies.ToolResultBody,
    "hold": bodies.HoldBody,
    "grant": bodies.GrantBody,
    "notice": bodies.NoticeBody,
    "compaction": bodies.CompactionBody,
    "criteria": bodies.CriteriaBody,
    "mode": bodies.ModeBody,
    "child": bodies.ChildBody,
    "document": bodies.DocumentBody,
    "verdict": bodies.VerdictBody,
    "turn_end": bodies.TurnEndBody,
    "receipt": bodies.ReceiptBody,
    "undo": bodies.UndoBody,
}

# An entry's body is merged into an event that has fields with these names. A body's field of the same name
# would overwrite the event's field.
_RESERVED_FIELDS = ("type", "entry", "turn")
_FIELDS_BY_NOTE_TOPIC = {
    "guidance": ("mode",),
    "lesson": ("lesson",),
    ATTACHMENT_TOPIC: ("name", "about", "reference", "content", "seen"),
}
_FIELDS_BY_STATUS = {"failed": ("error",), "over_budget": ("reason",)}


def validated_entry(kind: Kind, body: Json, at: float, earlier: Sequence[Entry]) -> Entry:
    """The entry that follows `earlier`. Raises `ValueError` if its body is not valid."""
    _refuse_reserved_fields(body)
    if _is_too_deep(body):
        raise ValueError(f"it is nested more than {MAX_DEPTH} deep")
    validate_json(BODY_TYPES[kind], body)
    turn = earlier[-1].turn if earlier else 0
    if kind == "prompt":
        turn += 1
    entry = make_entry(len(earlier) + 1, turn, kind, stored_form(body), at)
    _check_rules(entry, earlier)
    return entry


def _check_rules(entry: Entry, earlier: Sequence[Entry]) -> None:
    match entry.kind:
        case "note":
            _require_fields(entry.body, _FIELDS_BY_NOTE_TOPIC.get(entry.body["topic"], ()))
        case "tool_result":
            _check_result(entry.body)
        case "turn_end" | "receipt":
            _check_turn_end(entry.body)
        case "compaction":
            _check_compaction(entry.body, earlier)
        case "child":
            child = entry.body
            _refuse_reserved_fields(child["body"])
            if child["kind"] == "tool_result":
                _check_result(child["body"])


def _refuse_reserved_fields(body: Mapping[str, object]) -> None:
    for name in _RESERVED_FIELDS:
        if name in body:
            raise ValueError(f"a body can't have a field named `{name}`")


def _require_fields(body: Mapping[str, object], names: Iterable[str]) -> None:
    for name in names:
        if name not in body:
            raise ValueError(f"`{name}` is missing")


def _check_result(result: Mapping[str, object]) -> None:
    # Otto doesn't write `arguments` in a result. An imported value would still reach the front ends, which
    # expect an object there, as in a `tool_started` entry.
    if not isinstance(result.get("arguments", {}), dict):
        raise ValueError("`arguments`: must be an object")


def _check_turn_end(end: bodies.TurnEndBody) -> None:
    _require_fields(end, _FIELDS_BY_STATUS.get(end["status"], ()))
    if end.get("cost") is not None:
        _require_fields(end, ["cost_partial"])
    if end["seconds"] is None and end["status"] != "cancelled" and end["calls"] > 1:
        raise ValueError("`seconds` is missing")


def _check_compaction(compaction: bodies.CompactionBody, earlier: Sequence[Entry]) -> None:
    """Check that each index in a compaction names an earlier entry of a suitable kind."""
    ranges = [covered for bullet in compaction["bullets"] for covered in bullet["covers"]]
    indexes = [
        *compaction["pinned"],
        *(index for index, _ in compaction["abridged"]),
        *compaction["released"],
        *(last for _, last in ranges),
    ]
    entries_needed = max(compaction["start"], compaction["shrunk"], max(indexes, default=-1) + 1)
    if entries_needed > len(earlier):
        raise ValueError("it refers to an entry that doesn't come before it")
    if any(first > last for first, last in ranges):
        raise ValueError("a bullet's range runs backwards")
    reply_indexes = (index for index, entry in enumerate(earlier) if entry.kind == "reply")
    first_reply = next(reply_indexes, len(earlier))
    for index in compaction["pinned"]:
        kind = earlier[index].kind
        is_result_of_a_call = kind == "tool_result" and index > first_reply
        if kind not in ("note", "undo") and not is_result_of_a_call:
            raise ValueError("it pins an entry that is neither a note nor a call's result")


def _is_too_deep(body: Json) -> bool:
    containers: list[Any] = [body]
    for _ in range(MAX_DEPTH):
        containers = [
            item for parent in containers for item in _items(parent) if isinstance(item, dict | list)
        ]
        if not containers:
            return False
    return True


def _items(container: dict[str, object] | list[object]) -> Iterable[object]:
    return container.values() if isinstance(container, dict) else container
