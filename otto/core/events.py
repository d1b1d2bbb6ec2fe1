"""Events: the one JSON form that every front end reads. docs/scripting.md lists the types."""

from collections.abc import Callable
from typing import Any, Literal

from otto.core.entries import Entry, stored_form
from otto.core.messages import Json

Event = dict[str, Any]
Emit = Callable[[Event], None]
Status = Literal[
    "answered",
    "verified",
    "rejected",
    "blocked",
    "unverified",
    "needs_input",
    "failed",
    "over_budget",
    "cancelled",
]
# The statuses of a turn whose work was checked against its criteria.
JUDGED_STATUSES = ("verified", "rejected", "blocked", "unverified")

# How much of a running command's output is kept for the screen and for crash recovery.
LIVE_OUTPUT_CHARS = 16_000
# The `call` of a question about a change that was set aside. No call starts or ends under it.
SET_ASIDE = "set-aside"


def event_of(entry: Entry) -> Event:
    """The durable event that announces an entry, live or on resume."""
    body = entry.body
    if entry.kind == "child":
        inner = Entry(entry.id, body["of"], body["kind"], stored_form(body["body"]))
        body = {"job": body["job"], "of": body["of"], "event": event_of(inner)}
    elif entry.kind == "context":
        body = {"workspace": body["workspace"], "tools": [tool["name"] for tool in body["tools"]]}
    event: Event = {"type": entry.kind, "entry": entry.id, "turn": entry.turn, **body}
    if entry.kind == "reply":
        message = event.pop("message")
        event["model"] = message["model"]
        for kind in ("text", "thinking"):
            parts = [block["text"] for block in message["blocks"] if block["type"] == kind]
            event[kind] = "\n\n".join(filter(None, parts))
    elif entry.kind == "tool_result":
        del event["seen"]
        event.pop("files", None)
    elif entry.kind == "notice":
        event.pop("files", None)
    elif entry.is_attachment:
        for bulky in ("image", "seen") if "command" in body else ("image", "content", "seen"):
            event.pop(bulky, None)
    elif entry.kind == "undo":
        rows = ({"path": file["path"], "change": restored_as(file)} for file in body["files"])
        event["files"] = [row for row in rows if row["change"]]
    return event


def restored_as(file: Json) -> str:
    """What an undo or a redo does to a file, in a word. Nothing, for a folder."""
    was, now = (side and side["kind"] != "folder" for side in (file["before"], file["after"]))
    return "restored" if was and now else "removed" if was else "recreated" if now else ""
