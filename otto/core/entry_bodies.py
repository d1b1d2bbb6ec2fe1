"""The body of each kind of log entry. Field names are part of the stored format, so never rename one.

Building these classes takes time, so import this module only under `TYPE_CHECKING`.
A class named `...Fields` holds the fields that several bodies or events share.
"""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, NotRequired, TypedDict

from otto.core.json_types import (
    Amount,
    AttachedImage,
    ChangedFile,
    CheckRunJson,
    CostJson,
    Count,
    CountPair,
    CriterionMark,
    FileChange,
    FileChangeFields,
    FolderPath,
    MeasuredTestsJson,
    ModelCallCount,
    ModelName,
    OutlineSectionJson,
    PositiveCount,
    Proof,
    RunsLaterFile,
    SkippedFile,
    StoredBullet,
    StoredMessage,
    ToolSpecJson,
    UsageJson,
    WalkStepEvidence,
)
from otto.core.statuses import CallOutcome, Status

ModeName = Annotated[str, "mode name"]
ReplyStop = Literal["end", "tools", "length", "refusal", "pause", "interrupted"]
CriteriaKind = Literal["chat", "task", "document"]
# Who wrote the criteria: the judge, the user, Otto's own code, or an earlier turn that didn't finish.
CriteriaAuthor = Literal["judge", "person", "code", "earlier"]
# Why a compaction ran: the window was filling up, a request was refused as too large, the user asked for it,
# or the window has grown so that shortened messages can be restored.
CompactionCause = Literal["full", "overflow", "asked", "roomier"]


class ContextBody(TypedDict):
    """The system prompt and the tools that every later request carries."""

    workspace: FolderPath | None
    # Other folders that the tools may change.
    folders: list[str]
    tools: list[ToolSpecJson]
    container: NotRequired[str]
    system: str
    # A digest of the standing instructions in `system`: the instruction files, the list of skills and the
    # tools' guidance. Otto compares it to notice when they change.
    instructions: str


class RouteBody(TypedDict):
    """The model that the session keeps for a seat."""

    seat: str
    model: ModelName
    # The endpoints that could be used at the time. If they change, the model is chosen again.
    accepted: list[str]


class PromptBody(TypedDict):
    """The user's message that starts a turn."""

    text: str
    workspace: FolderPath | None


class SteerBody(TypedDict):
    """A message that the user sent in the middle of a turn."""

    text: str


class NoteFields(TypedDict):
    """What a note's body and its event share. Its topic decides which of the optional fields it has."""

    topic: str
    text: str
    # Topic "guidance": the mode that the guidance is for.
    mode: NotRequired[ModeName]
    # Topic "mode": whether Otto may now only plan.
    planning: NotRequired[bool]
    # Topic "plan": the plan itself.
    plan: NotRequired[str]
    # Topic "receipt": the earlier turn whose late receipt this is.
    receipt_of: NotRequired[Count]
    # Topic "lesson": the lesson's id.
    lesson: NotRequired[str]
    # Topic "instructions": a digest of the new standing instructions.
    instructions: NotRequired[str]
    # Topic "attachment": the attachment's name, a short description, its entry's number as `#N`, and its
    # text.
    name: NotRequired[str]
    about: NotRequired[str]
    reference: NotRequired[str]
    content: NotRequired[str]
    # These are set if the attachment is the output of a shell command that the user ran with `!command`.
    # `exit_code` is None if the command was stopped.
    command: NotRequired[str]
    exit_code: NotRequired[int | None]
    workspace: NotRequired[FolderPath | None]


class NoteBody(NoteFields):
    """Something that Otto tells the model, or something that the user attached."""

    # The SHA-256 of each file whose content an attachment shows, by absolute path.
    seen: NotRequired[dict[str, str]]
    image: NotRequired[AttachedImage | None]


class ReplyBody(TypedDict):
    """A model's whole reply."""

    message: StoredMessage
    stop: ReplyStop
    usage: UsageJson


class ToolStartedBody(TypedDict):
    """A tool call that is about to run. A call that is refused has only a `tool_result`."""

    id: str
    # The call's number in its turn. Sessions from early versions of Otto lack it.
    step: NotRequired[Count]
    name: str
    # What the call acts on, as the user would name it.
    target: str
    arguments: Mapping[str, Any]
    # Whether the sandbox reports each file that the call writes.
    observed: NotRequired[bool]


class ToolResultFields(TypedDict):
    """What a tool result's body and its event share."""

    id: str
    # The call's number in its turn. Sessions from early versions of Otto lack it.
    step: NotRequired[Count]
    name: str
    target: str
    ok: bool
    outcome: CallOutcome
    # The outcome in a few words, for the screen.
    summary: str
    # The result that the model reads.
    text: str
    # How long the call took. It is None if the call never ran, or didn't finish.
    seconds: Amount | None
    exit_code: int | None
    diff: str | None
    # The paths that the call changed, relative to the workspace.
    changed: list[str]
    # What a gate or a hook added for the model.
    note: NotRequired[str]
    # Any of the user's own words that are in `text`. Compaction keeps them.
    said: NotRequired[str]
    # This is set if the call ran a program. It is "last" if the call wrote no file after the program ran, and
    # otherwise "first".
    ran: NotRequired[Literal["", "first", "last"]]


class ToolResultBody(ToolResultFields, FileChangeFields):
    """How a tool call ended. Every call gets exactly one."""

    # The SHA-256 of each file whose content the model now knows, by absolute path.
    seen: dict[str, str]


class HoldBody(TypedDict):
    """A gate sent the model back. `key` lets the gate find this hold again."""

    key: str
    text: str


class GrantBody(TypedDict):
    """What the user allowed for the rest of the session."""

    scopes: list[str]


class NoticeBody(FileChangeFields):
    """Something that Otto tells the user. It can also record files that changed between tool calls."""

    text: str


class CompactionStateFields(TypedDict):
    """What a compaction decided. `otto.context.compaction_state` explains each field."""

    start: Count
    shrunk: Count
    clip: Count | None
    bullets: list[StoredBullet]
    pinned: list[Count]
    abridged: list[CountPair]
    released: list[Count]
    ratio: Annotated[float, "token ratio"]
    limits: dict[str, PositiveCount]


class CompactionBody(CompactionStateFields):
    """The conversation was shortened to fit the model's window. Sizes are in tokens."""

    cause: CompactionCause
    model: str
    before: Count
    after: Count
    window: Count
    # Why a model could not write the summary, if it couldn't. Otto's own code then wrote it.
    flag: str | None


class CriteriaBody(TypedDict):
    """What the turn's work must meet. The latest one in a turn applies."""

    kind: CriteriaKind
    criteria: list[str]
    # The proof that each criterion needs, in order. It is None where none was given. Sessions from early
    # versions of Otto lack this list.
    proofs: NotRequired[list[Proof | None]]
    # Whether the user has allowed changing or removing tests.
    edits_tests: NotRequired[bool]
    # Commands that must exit 0.
    checks: list[str]
    by: CriteriaAuthor
    # The turn in which the task began.
    since: Count


class ModeBody(TypedDict):
    """The turn moved to another mode."""

    mode: ModeName
    seat: str
    by: Literal["person", "model"]
    # Whether it moved to a stronger mode after a failure.
    escalated: bool


class ChildFields(TypedDict):
    """Which job a `child` entry or event belongs to.

    Here a job is work that is done outside the main conversation, such as judging.
    """

    # The job's name: "judge", "check", "document", or the id of a `delegate` call.
    job: str
    # The turn that the work is for.
    of: Count


class ChildReplyBody(ChildFields):
    """A reply in a job outside the conversation."""

    kind: Literal["reply"]
    body: ReplyBody


class ChildToolStartedBody(ChildFields):
    """The start of a tool call in a job outside the conversation."""

    kind: Literal["tool_started"]
    body: ToolStartedBody


class ChildToolResultBody(ChildFields):
    """The result of a tool call in a job outside the conversation."""

    kind: Literal["tool_result"]
    body: ToolResultBody


ChildBody = Annotated[ChildReplyBody | ChildToolStartedBody | ChildToolResultBody, "tagged by kind"]


class DocumentSourcesBody(TypedDict):
    """The document workflow, which writes a long document in sections, read its sources and took notes."""

    stage: Literal["sources"]
    notes: str


class DocumentOutlineBody(CostJson):
    """The document workflow planned the document. The cost is its estimate for the writing."""

    stage: Literal["outline"]
    title: str
    path: str
    sections: list[OutlineSectionJson]
    words: int
    # Facts and terms that every section must agree on.
    ledger: list[str]
    # How many of the first sections are already written.
    kept: int
    # How many messages and edits the user had made when the outline was planned.
    heard: int
    # The digest of an existing file that the document may replace.
    replaces: str | None


class DocumentSectionBody(TypedDict):
    """The document workflow wrote one section."""

    stage: Literal["section"]
    index: int
    total: int
    heading: str
    words: int
    text: str
    # The facts and terms that this section added to the outline's `ledger`.
    ledger: list[str]


class DocumentFileBody(TypedDict):
    """The document workflow saved the document."""

    stage: Literal["file"]
    path: str
    # Why the file is not in the workspace. It is empty if the file is there.
    why: str


DocumentBody = Annotated[
    DocumentSourcesBody | DocumentOutlineBody | DocumentSectionBody | DocumentFileBody, "tagged by stage"
]


class MeasurementFields(TypedDict, total=False):
    """The fields that say what Otto measured. Empty ones are left out."""

    # A hash of the files that were checked.
    tree: str
    tests: MeasuredTestsJson
    runs: list[CheckRunJson]
    # A sentence for each limit of the measurement, such as a suite that was narrowed.
    caveats: list[str]


class VerdictBody(MeasurementFields):
    """The result of checking one answer against the criteria."""

    status: Status
    criteria: list[CriterionMark]
    # Whether the answer goes back to the model for more work.
    rework: bool


class TurnFileFields(TypedDict, total=False):
    """The fields of a turn's end that are about files. Empty ones are left out."""

    # The first 200 changed files. `files_changed` counts them all.
    files: list[ChangedFile]
    files_changed: Count
    # The changed paths that build tools can make again, such as `node_modules`.
    rebuilt: list[str]
    # A sentence for anything else that undo can't take back.
    not_undoable: list[str]
    runs_later: list[RunsLaterFile]


class TurnDetailFields(TypedDict, total=False):
    """The fields that a turn's end has only in some cases."""

    # What went wrong. A failed turn always has it.
    error: str
    # Why the turn was cut short, or is not verified.
    reason: str
    # Whether the turn is still being checked. If so, a `receipt` entry will follow.
    pending: bool
    # The earlier turn in which the task began.
    since: Count
    # Whether the answer is a plan that the user can approve.
    plan: bool
    # Steering messages that came too late for the model to read.
    unsent: list[str]


class TurnEndBody(TurnFileFields, TurnDetailFields, MeasurementFields):
    """How a turn ended: its answer, whether it met its criteria, and what it changed and cost."""

    # Otto always writes `session`, `cost` and `cost_partial`, but an imported session can lack them.
    session: NotRequired[Annotated[str, "may be null"]]
    status: Status
    # The best answer, or the question of a turn that needs input.
    text: str
    # How many model calls the turn made.
    calls: Count
    usage: UsageJson
    cost: NotRequired[Amount | None]
    cost_partial: NotRequired[bool]
    # It is None for a turn that was ended after a crash.
    seconds: Amount | None
    models: NotRequired[list[ModelCallCount]]
    criteria: NotRequired[list[CriterionMark]]
    # The latest walk through each app.
    walks: NotRequired[list[WalkStepEvidence]]


class ReceiptBody(TurnEndBody):
    """The final result of the earlier turn `of`, which ended while it was still being checked."""

    of: Count
    # What the checking cost after that turn's end.
    late_cost: Amount | None


class UndoFields(TypedDict):
    """What an undo's body and its event share."""

    action: Literal["undo", "redo"]
    turns: Annotated[list[Count], "not empty"]
    workspace: FolderPath
    # "begun" is logged before any file is touched, and "done" afterwards.
    stage: Literal["begun", "done"]
    skipped: list[SkippedFile]
    # Whether another try may restore more files.
    open: bool
    # What the model is told. It may be empty.
    text: str


class UndoBody(UndoFields):
    """The user took back some turns' file changes, or made them again."""

    files: list[FileChange]
