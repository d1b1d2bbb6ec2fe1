"""The entries of a session's log. The model's request, the screen and the gates are all built from them.

`Entry` is a union with one member for each kind, so checking `entry.kind` tells mypy what `entry.body` holds.
A new kind needs a body in `otto.core.entry_bodies`, and a line in each list of kinds in this file
and in `otto.sessions.entry_validation`.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Generic, Literal, Protocol, TypeVar, cast, overload

from otto.core.messages import Image, Message, Text, ToolResult, load_message

if TYPE_CHECKING:
    from otto.core import entry_bodies as bodies

Kind = Literal[
    "context",
    "route",
    "prompt",
    "steer",
    "note",
    "reply",
    "tool_started",
    "tool_result",
    "hold",
    "grant",
    "notice",
    "compaction",
    "criteria",
    "mode",
    "child",
    "document",
    "verdict",
    "turn_end",
    "receipt",
    "undo",
]
# The kinds that hold what the user typed: a turn's first message, or one that steers it.
USER_MESSAGE_KINDS = ("prompt", "steer")
# The topic of a note that holds an image, a file or a listing that the user's message named.
ATTACHMENT_TOPIC = "attachment"
# The names of the fields that record changes to files. `otto.core.json_types.FileChangeFields` defines them.
FILE_FIELDS = ("files", "gaps", "rebuilt", "runs_later")

_KindT = TypeVar("_KindT", bound=Kind, covariant=True)
_BodyT = TypeVar("_BodyT", covariant=True)


@dataclass(frozen=True)
class LogEntry(Generic[_KindT, _BodyT]):
    """One entry of a log. In annotations use `Entry`, or one of its members such as `ReplyEntry`."""

    id: int
    turn: int
    kind: _KindT
    # The body as JSON text.
    stored: str
    # When it was logged, in seconds since 1970.
    at: float = 0.0

    @cached_property
    def body(self) -> _BodyT:
        """The parsed body. It is parsed on first use, so that a long session opens quickly."""
        body: _BodyT = json.loads(self.stored)
        return body

    @property
    def is_attachment(self) -> bool:
        entry = cast("Entry", self)
        return entry.kind == "note" and entry.body["topic"] == ATTACHMENT_TOPIC

    @cached_property
    def message(self) -> Message | None:
        """This entry as a message to the model, or None if the model doesn't read this kind."""
        return _message_of(cast("Entry", self))


if TYPE_CHECKING:
    ContextEntry = LogEntry[Literal["context"], bodies.ContextBody]
    RouteEntry = LogEntry[Literal["route"], bodies.RouteBody]
    PromptEntry = LogEntry[Literal["prompt"], bodies.PromptBody]
    SteerEntry = LogEntry[Literal["steer"], bodies.SteerBody]
    NoteEntry = LogEntry[Literal["note"], bodies.NoteBody]
    ReplyEntry = LogEntry[Literal["reply"], bodies.ReplyBody]
    ToolStartedEntry = LogEntry[Literal["tool_started"], bodies.ToolStartedBody]
    ToolResultEntry = LogEntry[Literal["tool_result"], bodies.ToolResultBody]
    HoldEntry = LogEntry[Literal["hold"], bodies.HoldBody]
    GrantEntry = LogEntry[Literal["grant"], bodies.GrantBody]
    NoticeEntry = LogEntry[Literal["notice"], bodies.NoticeBody]
    CompactionEntry = LogEntry[Literal["compaction"], bodies.CompactionBody]
    CriteriaEntry = LogEntry[Literal["criteria"], bodies.CriteriaBody]
    ModeEntry = LogEntry[Literal["mode"], bodies.ModeBody]
    ChildEntry = LogEntry[Literal["child"], bodies.ChildBody]
    DocumentEntry = LogEntry[Literal["document"], bodies.DocumentBody]
    VerdictEntry = LogEntry[Literal["verdict"], bodies.VerdictBody]
    TurnEndEntry = LogEntry[Literal["turn_end"], bodies.TurnEndBody]
    ReceiptEntry = LogEntry[Literal["receipt"], bodies.ReceiptBody]
    UndoEntry = LogEntry[Literal["undo"], bodies.UndoBody]
    Entry = (
        ContextEntry
        | RouteEntry
        | PromptEntry
        | SteerEntry
        | NoteEntry
        | ReplyEntry
        | ToolStartedEntry
        | ToolResultEntry
        | HoldEntry
        | GrantEntry
        | NoticeEntry
        | CompactionEntry
        | CriteriaEntry
        | ModeEntry
        | ChildEntry
        | DocumentEntry
        | VerdictEntry
        | TurnEndEntry
        | ReceiptEntry
        | UndoEntry
    )
else:
    Entry = LogEntry


def make_entry(entry_id: int, turn: int, kind: Kind, stored: str, at: float = 0.0) -> Entry:
    """An entry whose kind is known only at run time. `stored` must be the JSON of that kind's body."""
    return cast("Entry", LogEntry(entry_id, turn, kind, stored, at))


def stored_form(body: Mapping[str, object]) -> str:
    """A body as the JSON text that the log stores."""
    return json.dumps(body, separators=(",", ":"), allow_nan=False)


def from_otto(text: str) -> str:
    """Wrap text in the tag that tells the model that Otto wrote it, and the user did not."""
    return f"<otto>{text}</otto>"


def _message_of(entry: Entry) -> Message | None:
    if entry.kind == "prompt" or entry.kind == "steer":
        return Message("user", (Text(entry.body["text"]),), "person")
    if entry.kind == "note" and entry.is_attachment:
        return _attachment_message(entry.body)
    if (entry.kind == "note" or entry.kind == "undo") and entry.body["text"]:
        return Message("user", (Text(from_otto(entry.body["text"])),), "harness")
    if entry.kind == "reply":
        return load_message(entry.body["message"])
    if entry.kind == "tool_result":
        result = entry.body
        text = result["text"]
        if "note" in result:
            text += f"\n\n{from_otto(result['note'])}"
        return Message("tool", (ToolResult(result["id"], text, is_error=not result["ok"]),), "tool")
    return None


def _attachment_message(note: bodies.NoteBody) -> Message:
    """The message for an attachment.

    Its content is neither Otto's words nor the user's, so it gets a block of its own.
    """
    content: Image | Text
    if image := note.get("image"):
        content = Image(image["media_type"], image["base64"], note["reference"])
    else:
        content = Text(note["content"])
    return Message("user", (Text(from_otto(note["text"])), content), "harness")


class EntryWriter(Protocol):
    """A function that logs an entry, and accepts only the body that belongs to the kind.

    `clears_drafts` names the drafts (text that is saved but not yet logged) that the entry replaces. They are
    dropped in the same transaction.
    """

    @overload
    def __call__(self, kind: Literal["context"], body: bodies.ContextBody) -> ContextEntry: ...
    @overload
    def __call__(self, kind: Literal["route"], body: bodies.RouteBody) -> RouteEntry: ...
    @overload
    def __call__(self, kind: Literal["prompt"], body: bodies.PromptBody) -> PromptEntry: ...
    @overload
    def __call__(self, kind: Literal["steer"], body: bodies.SteerBody) -> SteerEntry: ...
    @overload
    def __call__(self, kind: Literal["note"], body: bodies.NoteBody) -> NoteEntry: ...
    @overload
    def __call__(
        self, kind: Literal["reply"], body: bodies.ReplyBody, clears_drafts: Sequence[str] = ()
    ) -> ReplyEntry: ...
    @overload
    def __call__(self, kind: Literal["tool_started"], body: bodies.ToolStartedBody) -> ToolStartedEntry: ...
    @overload
    def __call__(
        self, kind: Literal["tool_result"], body: bodies.ToolResultBody, clears_drafts: Sequence[str] = ()
    ) -> ToolResultEntry: ...
    @overload
    def __call__(self, kind: Literal["hold"], body: bodies.HoldBody) -> HoldEntry: ...
    @overload
    def __call__(self, kind: Literal["grant"], body: bodies.GrantBody) -> GrantEntry: ...
    @overload
    def __call__(self, kind: Literal["notice"], body: bodies.NoticeBody) -> NoticeEntry: ...
    @overload
    def __call__(self, kind: Literal["compaction"], body: bodies.CompactionBody) -> CompactionEntry: ...
    @overload
    def __call__(self, kind: Literal["criteria"], body: bodies.CriteriaBody) -> CriteriaEntry: ...
    @overload
    def __call__(self, kind: Literal["mode"], body: bodies.ModeBody) -> ModeEntry: ...
    @overload
    def __call__(self, kind: Literal["child"], body: bodies.ChildBody) -> ChildEntry: ...
    @overload
    def __call__(self, kind: Literal["document"], body: bodies.DocumentBody) -> DocumentEntry: ...
    @overload
    def __call__(self, kind: Literal["verdict"], body: bodies.VerdictBody) -> VerdictEntry: ...
    @overload
    def __call__(self, kind: Literal["turn_end"], body: bodies.TurnEndBody) -> TurnEndEntry: ...
    @overload
    def __call__(self, kind: Literal["receipt"], body: bodies.ReceiptBody) -> ReceiptEntry: ...
    @overload
    def __call__(self, kind: Literal["undo"], body: bodies.UndoBody) -> UndoEntry: ...


def entry_writer(method: Callable[..., Entry]) -> EntryWriter:
    """Make mypy treat a method as an `EntryWriter`. The method itself is unchanged."""
    return cast(EntryWriter, method)


class Log(Protocol):
    """One session's entries, oldest first, and its drafts.

    A draft is text that has been shown but not yet logged, such as half of a reply. Each draft is saved under
    a name, which is called its slot.
    """

    @property
    def id(self) -> str: ...

    @property
    def entries(self) -> Sequence[Entry]: ...

    @property
    def append(self) -> EntryWriter:
        """Commit an entry: `log.append(kind, body)`."""
        ...

    def save_draft(self, slot: str, text: str, *, extend: bool = False, wait_for_lock: bool = True) -> None:
        """Replace or extend a draft.

        With `wait_for_lock=False`, raise `StoreError` at once if another process holds the write lock.
        """
        ...

    def drafts(self) -> dict[str, str]:
        """The text of each draft, by slot."""
        ...


def newest_first(entries: Sequence[Entry]) -> Iterator[Entry]:
    """The entries in reverse. Use it in place of `reversed`, whose items mypy takes to be `Any` here."""
    backwards: Iterator[Entry] = reversed(entries)
    return backwards


@overload
def this_turn(entries: Sequence[Entry], kind: Literal["context"]) -> Iterator[ContextEntry]: ...
@overload
def this_turn(entries: Sequence[Entry], kind: Literal["route"]) -> Iterator[RouteEntry]: ...
@overload
def this_turn(entries: Sequence[Entry], kind: Literal["prompt"]) -> Iterator[PromptEntry]: ...
@overload
def this_turn(entries: Sequence[Entry], kind: Literal["steer"]) -> Iterator[SteerEntry]: ...
@overload
def this_turn(entries: Sequence[Entry], kind: Literal["note"]) -> Iterator[NoteEntry]: ...
@overload
def this_turn(entries: Sequence[Entry], kind: Literal["reply"]) -> Iterator[ReplyEntry]: ...
@overload
def this_turn(entries: Sequence[Entry], kind: Literal["tool_started"]) -> Iterator[ToolStartedEntry]: ...
@overload
def this_turn(entries: Sequence[Entry], kind: Literal["tool_result"]) -> Iterator[ToolResultEntry]: ...
@overload
def this_turn(entries: Sequence[Entry], kind: Literal["hold"]) -> Iterator[HoldEntry]: ...
@overload
def this_turn(entries: Sequence[Entry], kind: Literal["grant"]) -> Iterator[GrantEntry]: ...
@overload
def this_turn(entries: Sequence[Entry], kind: Literal["notice"]) -> Iterator[NoticeEntry]: ...
@overload
def this_turn(entries: Sequence[Entry], kind: Literal["compaction"]) -> Iterator[CompactionEntry]: ...
@overload
def this_turn(entries: Sequence[Entry], kind: Literal["criteria"]) -> Iterator[CriteriaEntry]: ...
@overload
def this_turn(entries: Sequence[Entry], kind: Literal["mode"]) -> Iterator[ModeEntry]: ...
@overload
def this_turn(entries: Sequence[Entry], kind: Literal["child"]) -> Iterator[ChildEntry]: ...
@overload
def this_turn(entries: Sequence[Entry], kind: Literal["document"]) -> Iterator[DocumentEntry]: ...
@overload
def this_turn(entries: Sequence[Entry], kind: Literal["verdict"]) -> Iterator[VerdictEntry]: ...
@overload
def this_turn(entries: Sequence[Entry], kind: Literal["turn_end"]) -> Iterator[TurnEndEntry]: ...
@overload
def this_turn(entries: Sequence[Entry], kind: Literal["receipt"]) -> Iterator[ReceiptEntry]: ...
@overload
def this_turn(entries: Sequence[Entry], kind: Literal["undo"]) -> Iterator[UndoEntry]: ...
@overload
def this_turn(entries: Sequence[Entry], kind: Kind | None = None) -> Iterator[Entry]: ...
def this_turn(entries: Sequence[Entry], kind: Kind | None = None) -> Iterator[Entry]:
    """The latest turn's entries, newest first. With `kind`, only those of that kind."""
    for entry in newest_first(entries):
        if entry.turn != entries[-1].turn:
            return
        if kind is None or entry.kind == kind:
            yield entry


@overload
def latest(entries: Sequence[Entry], kind: Literal["context"]) -> ContextEntry | None: ...
@overload
def latest(entries: Sequence[Entry], kind: Literal["route"]) -> RouteEntry | None: ...
@overload
def latest(entries: Sequence[Entry], kind: Literal["prompt"]) -> PromptEntry | None: ...
@overload
def latest(entries: Sequence[Entry], kind: Literal["steer"]) -> SteerEntry | None: ...
@overload
def latest(entries: Sequence[Entry], kind: Literal["note"]) -> NoteEntry | None: ...
@overload
def latest(entries: Sequence[Entry], kind: Literal["reply"]) -> ReplyEntry | None: ...
@overload
def latest(entries: Sequence[Entry], kind: Literal["tool_started"]) -> ToolStartedEntry | None: ...
@overload
def latest(entries: Sequence[Entry], kind: Literal["tool_result"]) -> ToolResultEntry | None: ...
@overload
def latest(entries: Sequence[Entry], kind: Literal["hold"]) -> HoldEntry | None: ...
@overload
def latest(entries: Sequence[Entry], kind: Literal["grant"]) -> GrantEntry | None: ...
@overload
def latest(entries: Sequence[Entry], kind: Literal["notice"]) -> NoticeEntry | None: ...
@overload
def latest(entries: Sequence[Entry], kind: Literal["compaction"]) -> CompactionEntry | None: ...
@overload
def latest(entries: Sequence[Entry], kind: Literal["criteria"]) -> CriteriaEntry | None: ...
@overload
def latest(entries: Sequence[Entry], kind: Literal["mode"]) -> ModeEntry | None: ...
@overload
def latest(entries: Sequence[Entry], kind: Literal["child"]) -> ChildEntry | None: ...
@overload
def latest(entries: Sequence[Entry], kind: Literal["document"]) -> DocumentEntry | None: ...
@overload
def latest(entries: Sequence[Entry], kind: Literal["verdict"]) -> VerdictEntry | None: ...
@overload
def latest(entries: Sequence[Entry], kind: Literal["turn_end"]) -> TurnEndEntry | None: ...
@overload
def latest(entries: Sequence[Entry], kind: Literal["receipt"]) -> ReceiptEntry | None: ...
@overload
def latest(entries: Sequence[Entry], kind: Literal["undo"]) -> UndoEntry | None: ...
def latest(entries: Sequence[Entry], kind: Kind) -> Entry | None:
    """The newest entry of this kind, in any turn."""
    return next((entry for entry in newest_first(entries) if entry.kind == kind), None)
