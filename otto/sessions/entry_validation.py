"""What an imported entry's body must hold: every field that resuming, the screen or a request reads."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from otto.core.entries import ATTACHMENT_TOPIC, Entry, Kind
from otto.core.messages import Json
from otto.sessions.shape_parts import (
    Amount,
    ChangedFile,
    Count,
    EntryModel,
    Evidence,
    FileChange,
    Folder,
    ImageData,
    Message,
    Model,
    ModelUsed,
    ModeName,
    RunsLater,
    Size,
    Skipped,
    Status,
    StrictModel,
    Tool,
    Usage,
    WalkEvidence,
)

MAX_DEPTH = 100

# An event takes these from its entry, and a body's field would replace them.
_RESERVED = ("type", "entry", "turn")


class Context(EntryModel):
    workspace: Folder | None
    folders: list[str]
    tools: list[Tool]
    system: str
    instructions: str
    container: str = ""


class Route(EntryModel):
    seat: str
    model: Model
    accepted: list[str]


class Notice(EntryModel):
    text: str


class FileRecord(Notice):
    files: list[FileChange] = Field(default_factory=list)
    gaps: list[str] = Field(default_factory=list)
    rebuilt: list[str] = Field(default_factory=list)
    runs_later: list[RunsLater] = Field(default_factory=list)


class Prompt(Notice):
    workspace: Folder | None


class Note(Notice):
    topic: str
    mode: ModeName = "solve"
    plan: str = ""
    lesson: str = ""

    @model_validator(mode="after")
    def _has_what_its_topic_needs(self) -> Self:
        name = {"guidance": "mode", "lesson": "lesson"}.get(self.topic)
        if name and name not in self.model_fields_set:
            raise ValueError(f"`{name}` is missing")
        return self


class Attachment(Notice):
    name: str
    about: str
    reference: str
    content: str
    seen: dict[str, str]
    image: ImageData | None = None
    command: str = ""
    exit_code: int | None = None
    workspace: Folder | None = None


class Hold(Notice):
    key: str


class Grant(EntryModel):
    scopes: list[str]


class ReplyBody(EntryModel):
    message: Message
    stop: str
    usage: Usage


class ToolStarted(EntryModel):
    id: str
    name: str
    target: str
    arguments: dict[str, Any]
    step: Count = 0
    observed: bool = False


class ToolResult(FileRecord):
    step: Count = 0
    ran: str = ""
    id: str
    name: str
    target: str
    ok: bool
    outcome: str
    summary: str
    seconds: Amount | None
    exit_code: int | None
    diff: str | None
    changed: list[str]
    seen: dict[str, str]
    note: str = ""
    said: str = ""
    arguments: dict[str, Any] = Field(default_factory=dict)


class Undo(StrictModel):
    action: Literal["undo", "redo"]
    stage: Literal["begun", "done"]
    turns: Annotated[list[Count], Field(min_length=1)]
    workspace: Folder
    files: list[FileChange]
    skipped: list[Skipped]
    open: bool
    text: str


class Criteria(EntryModel):
    kind: Literal["chat", "task", "document"]
    criteria: list[str]
    checks: list[str]
    by: str
    since: Count


class Mode(EntryModel):
    mode: ModeName
    seat: str
    by: str
    escalated: bool


class Child(EntryModel):
    job: str
    of: Count
    kind: Literal["reply", "tool_started", "tool_result"]
    body: dict[str, Any]


class Document(EntryModel):
    stage: str


class Mark(Notice):
    met: Literal["yes", "no", "blocked", "unknown"]
    why: str
    steps: list[Count]
    basis: Literal["steps", "answer", "check", "none"]
    evidence: list[Evidence]


class Verdict(EntryModel):
    status: Status
    criteria: list[Mark]
    rework: bool


class TurnEnd(Notice):
    status: Status
    criteria: list[Mark] = Field(default_factory=list)
    files: list[ChangedFile] = Field(default_factory=list)
    files_changed: Count = 0
    rebuilt: list[str] = Field(default_factory=list)
    not_undoable: list[str] = Field(default_factory=list)
    runs_later: list[RunsLater] = Field(default_factory=list)
    walks: list[WalkEvidence] = Field(default_factory=list)
    models: list[ModelUsed] = Field(default_factory=list)
    unsent: list[str] = Field(default_factory=list)
    pending: bool = False
    plan: bool = False
    since: Count = 0
    calls: Count
    usage: Usage
    seconds: Amount | None
    cost: Amount | None = None
    cost_partial: bool = False
    error: str = ""
    reason: str = ""

    @model_validator(mode="after")
    def _has_what_its_status_needs(self) -> Self:
        needed = {"failed": ["error"], "over_budget": ["reason"]}.get(self.status, [])
        for name in needed + ["cost_partial"] * (self.cost is not None):
            if name not in self.model_fields_set:
                raise ValueError(f"`{name}` is missing")
        if self.seconds is None and self.status != "cancelled" and self.calls > 1:
            raise ValueError("`seconds` is missing")
        return self


class Receipt(TurnEnd):
    of: Count
    late_cost: Amount | None


class Bullet(Notice):
    covers: Annotated[list[Annotated[list[Count], Field(min_length=2, max_length=2)]], Field(min_length=1)]
    by_code: bool


class Compaction(EntryModel):
    cause: str
    model: str
    flag: str | None
    before: Count
    after: Count
    window: Count
    start: Count
    shrunk: Count
    clip: Count | None
    bullets: list[Bullet]
    pinned: list[Count]
    abridged: list[Annotated[list[Count], Field(min_length=2, max_length=2)]]
    released: list[Count]
    ratio: Annotated[float, Field(ge=0.01, le=100)]
    limits: dict[str, Size]

    def check_places(self, earlier: Sequence[Entry]) -> None:
        runs = [run for bullet in self.bullets for run in bullet.covers]
        places = [
            *self.pinned,
            *(place for place, _ in self.abridged),
            *self.released,
            *(last for _, last in runs),
        ]
        if max(self.start, self.shrunk, max(places, default=-1) + 1) > len(earlier):
            raise ValueError("it refers to an entry that doesn't come before it")
        if any(first > last for first, last in runs):
            raise ValueError("a bullet's range runs backwards")
        first_reply = next((at for at, entry in enumerate(earlier) if entry.kind == "reply"), len(earlier))
        for place in self.pinned:
            kind = earlier[place].kind
            if kind not in ("note", "undo") and (kind != "tool_result" or place < first_reply):
                raise ValueError("it pins an entry that is neither a note nor a call's result")


SHAPES: Mapping[Kind, type[EntryModel]] = {
    "context": Context,
    "route": Route,
    "prompt": Prompt,
    "note": Note,
    "reply": ReplyBody,
    "tool_started": ToolStarted,
    "tool_result": ToolResult,
    "hold": Hold,
    "grant": Grant,
    "notice": FileRecord,
    "compaction": Compaction,
    "criteria": Criteria,
    "steer": Notice,
    "mode": Mode,
    "child": Child,
    "document": Document,
    "verdict": Verdict,
    "turn_end": TurnEnd,
    "receipt": Receipt,
    "undo": Undo,
}


def check_body(kind: Kind, body: Json, earlier: Sequence[Entry]) -> None:
    """Raises ValueError, of which pydantic's error is one."""
    if name := next((name for name in _RESERVED if name in body), None):
        raise ValueError(f"a body can't have a field named `{name}`")
    if _too_deep(body):
        raise ValueError(f"it is nested more than {MAX_DEPTH} deep")
    shape = SHAPES[kind].model_validate(body)
    if isinstance(shape, Compaction):
        shape.check_places(earlier)
    elif isinstance(shape, Note) and shape.topic == ATTACHMENT_TOPIC:
        Attachment.model_validate(body)
    elif isinstance(shape, Child):
        check_body(shape.kind, shape.body, earlier)


def _too_deep(body: Json) -> bool:
    level: list[Any] = [body]
    for _ in range(MAX_DEPTH):
        inside = (item for held in level for item in (held.values() if isinstance(held, dict) else held))
        if not (level := [item for item in inside if isinstance(item, dict | list)]):
            return False
    return True
