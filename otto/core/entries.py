"""The log of a session. Model, screen and gates all read the same path of entries."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Protocol

from otto.core.messages import Image, Json, Message, Text, ToolResult, load_message

Kind = Literal[
    "context",
    "route",
    "prompt",
    "note",
    "reply",
    "tool_started",
    "tool_result",
    "hold",
    "grant",
    "notice",
    "compaction",
    "criteria",
    "steer",
    "mode",
    "child",
    "document",
    "verdict",
    "turn_end",
    "receipt",
    "undo",
]
# What the person typed: a turn's first message, or one that steers it.
SPOKEN = ("prompt", "steer")
# The topic of a note that holds an image, a file or a listing that the person's message named.
ATTACHMENT = "attachment"
# The fields in which a `tool_result`, or a `notice` about the time between calls, records changes to files.
FILE_FIELDS = ("files", "gaps", "rebuilt", "runs_later")


@dataclass(frozen=True)
class Entry:
    """`stored` is the body as JSON. It is parsed on first use, so that a long session opens at once."""

    id: int
    turn: int
    kind: Kind
    stored: str
    at: float = 0.0

    @cached_property
    def body(self) -> Json:
        body: Json = json.loads(self.stored)
        return body

    @property
    def is_attachment(self) -> bool:
        return self.kind == "note" and self.body["topic"] == ATTACHMENT

    @cached_property
    def message(self) -> Message | None:
        """This entry as the model reads it, if it does."""
        body = self.body
        match self.kind:
            case "prompt" | "steer":
                return Message("user", (Text(body["text"]),), "person")
            case "note" if self.is_attachment:
                # A file's content is neither Otto's words nor the person's, so it stands apart.
                image = body.get("image")
                held = Image(image["media_type"], image["base64"], body["reference"]) if image else None
                return Message(
                    "user", (Text(from_otto(body["text"])), held or Text(body["content"])), "harness"
                )
            case "note" | "undo" if body["text"]:
                return Message("user", (Text(from_otto(body["text"])),), "harness")
            case "reply":
                return load_message(body["message"])
            case "tool_result":
                text = body["text"] + (f"\n\n{from_otto(body['note'])}" if "note" in body else "")
                return Message("tool", (ToolResult(body["id"], text, not body["ok"]),), "tool")
            case _:
                return None


def stored_form(body: Json) -> str:
    return json.dumps(body, separators=(",", ":"), allow_nan=False)


def from_otto(text: str) -> str:
    return f"<otto>{text}</otto>"


class Log(Protocol):
    """One session's path from root to head, and its drafts: text shown but not yet an entry."""

    @property
    def id(self) -> str: ...

    @property
    def entries(self) -> Sequence[Entry]: ...

    def append(self, kind: Kind, body: Json, clears_drafts: Sequence[str] = ()) -> Entry:
        """Commit an entry, and drop the drafts that it `settles`, in one step."""
        ...

    def save_draft(self, slot: str, text: str, *, extend: bool = False, wait_for_lock: bool = True) -> None:
        """Unless `patient`, it fails at once when another program is writing."""
        ...

    def drafts(self) -> dict[str, str]: ...


def this_turn(entries: Sequence[Entry], kind: Kind | None = None) -> Iterator[Entry]:
    """The latest turn's entries, newest first."""
    for entry in reversed(entries):
        if entry.turn != entries[-1].turn:
            return
        if kind in (None, entry.kind):
            yield entry


def latest(entries: Sequence[Entry], kind: Kind) -> Entry | None:
    return next((entry for entry in reversed(entries) if entry.kind == kind), None)
