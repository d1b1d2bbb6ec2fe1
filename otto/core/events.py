"""Events: the one JSON form that every front end reads. `otto.core.event_types` has each type's fields."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Literal, cast, overload

from otto.core.entries import Entry, make_entry, stored_form

if TYPE_CHECKING:
    from otto.core.entries import CompactionEntry, NoteEntry, ReceiptEntry, TurnEndEntry, UndoEntry
    from otto.core.event_types import (
        CompactionEvent,
        DurableEvent,
        NoteEvent,
        ReceiptEvent,
        TransientEvent,
        TurnEndEvent,
        UndoEvent,
    )
    from otto.core.json_types import FileChange, FileState, RestoredFile, StoredMessage

    # Checking `event["type"]` tells mypy which fields the event has.
    Event = DurableEvent | TransientEvent
else:
    Event = dict

Emit = Callable[[Event], None]

# How much of a running command's output is kept for the screen and for crash recovery.
LIVE_OUTPUT_CHARS = 16_000
# When a command changes a file that runs later, such as a git hook, Otto sets the change aside until the user
# approves it. That approval request has this value in its `call` field, in place of a tool call's id.
SET_ASIDE = "set-aside"


@overload
def event_of(entry: TurnEndEntry) -> TurnEndEvent: ...
@overload
def event_of(entry: ReceiptEntry) -> ReceiptEvent: ...
@overload
def event_of(entry: UndoEntry) -> UndoEvent: ...
@overload
def event_of(entry: NoteEntry) -> NoteEvent: ...
@overload
def event_of(entry: CompactionEntry) -> CompactionEvent: ...
@overload
def event_of(entry: Entry) -> DurableEvent: ...
def event_of(entry: Entry) -> DurableEvent:
    """The event that announces a log entry, both live and when a session is resumed."""
    event = {"type": entry.kind, "entry": entry.id, "turn": entry.turn, **_event_fields(entry)}
    return cast("DurableEvent", event)


def _event_fields(entry: Entry) -> dict[str, object]:
    """The entry's body, without the large fields that only the model or undo needs."""
    match entry.kind:
        case "child":
            child = entry.body
            inner = make_entry(entry.id, child["of"], child["kind"], stored_form(child["body"]))
            return {"job": child["job"], "of": child["of"], "event": event_of(inner)}
        case "context":
            tool_names = [tool["name"] for tool in entry.body["tools"]]
            return {"workspace": entry.body["workspace"], "tools": tool_names}
        case "reply":
            message = entry.body["message"]
            return {
                **_body_without(entry, "message"),
                "model": message["model"],
                "text": _joined_text(message, "text"),
                "thinking": _joined_text(message, "thinking"),
            }
        case "tool_result":
            return _body_without(entry, "seen", "files")
        case "notice":
            return _body_without(entry, "files")
        case "note" if entry.is_attachment and "command" in entry.body:
            return _body_without(entry, "image", "seen")
        case "note" if entry.is_attachment:
            return _body_without(entry, "image", "seen", "content")
        case "undo":
            return {**entry.body, "files": _restored_files(entry.body["files"])}
        case _:
            return dict(entry.body)


def _body_without(entry: Entry, *names: str) -> dict[str, object]:
    return {name: value for name, value in entry.body.items() if name not in names}


def _joined_text(message: StoredMessage, block_type: Literal["text", "thinking"]) -> str:
    texts = [block["text"] for block in message["blocks"] if block["type"] == block_type]
    return "\n\n".join(text for text in texts if text)


def _restored_files(changes: list[FileChange]) -> list[RestoredFile]:
    return [{"path": change["path"], "change": word} for change in changes if (word := restored_as(change))]


def restored_as(change: FileChange) -> Literal["restored", "removed", "recreated", ""]:
    """What an undo or a redo does to a file, in one word. It is empty for a folder."""
    existed = _is_file_or_link(change["before"])
    exists = _is_file_or_link(change["after"])
    if existed and exists:
        return "restored"
    if existed:
        return "removed"
    return "recreated" if exists else ""


def _is_file_or_link(state: FileState | None) -> bool:
    return state is not None and state["kind"] != "folder"
