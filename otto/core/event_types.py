"""The fields of each type of event. They are public: scripts read them from `otto run --json`.

Building these classes takes time, so import this module only under `TYPE_CHECKING`.
A durable event announces a log entry, and has most of that entry's fields. A transient event is never stored.
"""

from collections.abc import Mapping
from typing import Any, Literal, NotRequired, TypedDict

from otto.core.entry_bodies import (
    ChildFields,
    CompactionBody,
    CriteriaBody,
    DocumentFileBody,
    DocumentOutlineBody,
    DocumentSectionBody,
    DocumentSourcesBody,
    GrantBody,
    HoldBody,
    ModeBody,
    NoteFields,
    PromptBody,
    ReceiptBody,
    ReplyStop,
    RouteBody,
    SteerBody,
    ToolResultFields,
    ToolStartedBody,
    TurnEndBody,
    UndoFields,
    VerdictBody,
)
from otto.core.json_types import CostJson, RestoredFile, RunningJobJson, RunsLaterFile, UsageJson


class EventFields(TypedDict):
    """What any event may have."""

    # The session that it belongs to, where one stream carries the events of several.
    session: NotRequired[str]


class DurableFields(EventFields):
    """Which log entry a durable event announces."""

    entry: int
    turn: int


class LateFields(TypedDict):
    """The fields of an event that belongs to the earlier turn `of`, which is still being checked."""

    late: NotRequired[bool]
    of: NotRequired[int]


class FileWarningFields(TypedDict, total=False):
    """The warnings about changed files that an event copies from its entry's `FileChangeFields`."""

    gaps: list[str]
    rebuilt: list[str]
    runs_later: list[RunsLaterFile]


# Durable events. `otto.core.entry_bodies` explains the fields that they inherit.


class ContextEvent(DurableFields):
    """The system prompt and the tools were set. `tools` has their names."""

    type: Literal["context"]
    workspace: str | None
    tools: list[str]


class RouteEvent(DurableFields, RouteBody):
    """The session chose the model that it keeps for a seat."""

    type: Literal["route"]


class PromptEvent(DurableFields, PromptBody):
    """A turn began with this message from the user."""

    type: Literal["prompt"]


class SteerEvent(DurableFields, SteerBody):
    """The model was given a message that the user sent in the middle of the turn."""

    type: Literal["steer"]


class NoteEvent(DurableFields, NoteFields):
    """Otto told the model something.

    The event for an attachment has `content` only if the attachment is a command's output.
    """

    type: Literal["note"]


class ReplyEvent(DurableFields):
    """A model's whole reply. It replaces the pieces that were streamed before it."""

    type: Literal["reply"]
    stop: ReplyStop
    usage: UsageJson
    model: str | None
    text: str
    thinking: str


class ToolStartedEvent(DurableFields, ToolStartedBody):
    """A tool call began to run."""

    type: Literal["tool_started"]


class ToolResultEvent(DurableFields, ToolResultFields, FileWarningFields):
    """A tool call ended, or was refused."""

    type: Literal["tool_result"]


class HoldEvent(DurableFields, HoldBody):
    """A gate sent the model back."""

    type: Literal["hold"]


class GrantEvent(DurableFields, GrantBody):
    """The user allowed something for the rest of the session."""

    type: Literal["grant"]


class NoticeEvent(DurableFields, FileWarningFields):
    """Something for the user to read, which the log keeps."""

    type: Literal["notice"]
    text: str


class CompactionEvent(DurableFields, CompactionBody):
    """The conversation was shortened to fit the model's window."""

    type: Literal["compaction"]


class CriteriaEvent(DurableFields, CriteriaBody):
    """The turn's criteria were set or changed."""

    type: Literal["criteria"]


class ModeEvent(DurableFields, ModeBody):
    """The turn moved to another mode."""

    type: Literal["mode"]


class DocumentSourcesEvent(DurableFields, DocumentSourcesBody):
    """The document workflow read its sources."""

    type: Literal["document"]


class DocumentOutlineEvent(DurableFields, DocumentOutlineBody):
    """The document workflow planned the document."""

    type: Literal["document"]


class DocumentSectionEvent(DurableFields, DocumentSectionBody):
    """The document workflow wrote one section."""

    type: Literal["document"]


class DocumentFileEvent(DurableFields, DocumentFileBody):
    """The document workflow saved the document."""

    type: Literal["document"]


DocumentEvent = DocumentSourcesEvent | DocumentOutlineEvent | DocumentSectionEvent | DocumentFileEvent


class VerdictEvent(DurableFields, VerdictBody):
    """An answer was checked."""

    type: Literal["verdict"]


class TurnEndEvent(TurnEndBody):
    """The last event of a turn. It lacks `entry` and `turn` only if the log could not be written."""

    type: Literal["turn_end"]
    entry: NotRequired[int]
    turn: NotRequired[int]


class ReceiptEvent(DurableFields, ReceiptBody):
    """The final result of an earlier turn, which was still being checked when it ended."""

    type: Literal["receipt"]
    late: NotRequired[bool]


class UndoEvent(DurableFields, UndoFields):
    """File changes were undone or redone. It comes between turns."""

    type: Literal["undo"]
    files: list[RestoredFile]


# Transient events.


class ToolOutputEvent(EventFields):
    """Live output of the tool call `id`."""

    type: Literal["tool_output"]
    id: str
    text: str


class ChildEvent(EventFields, ChildFields):
    """An event from a job outside the conversation, such as judging.

    It is durable unless it carries a `tool_output`.
    """

    type: Literal["child"]
    event: ReplyEvent | ToolStartedEvent | ToolOutputEvent | ToolResultEvent
    entry: NotRequired[int]
    turn: NotRequired[int]
    late: NotRequired[bool]


class ModelCallFields(EventFields, LateFields):
    """What the events about a model call share."""

    # What the call is for, such as "work" or "judge". The turn adds it before any front end gets the event.
    job: NotRequired[str]


class CallStartedEvent(ModelCallFields):
    """A model call began. Calls can overlap."""

    type: Literal["call_started"]
    seat: str
    model: str
    # How many calls the turn has made so far.
    calls: int


class CallEndedEvent(ModelCallFields, CostJson):
    """A model call ended. One follows every `call_started`."""

    type: Literal["call_ended"]
    seat: str
    model: str
    usage: UsageJson
    # The model's context window, in tokens.
    window: int
    error: str | None
    seconds: float


class RetryWaitEvent(ModelCallFields):
    """A model call failed, and Otto waits before trying again."""

    type: Literal["retry_wait"]
    seconds: float
    attempt: int


class JudgingEvent(EventFields):
    """The answer is complete, and is being checked."""

    type: Literal["judging"]


class CheckProgressEvent(EventFields, LateFields):
    """One of Otto's own runs of a check began, printed something or ended. Runs never overlap."""

    type: Literal["check_progress"]
    state: Literal["running", "ended"]
    command: str
    # Which files it runs on, as in `CheckRunJson`.
    files: str
    # Whether it repeats an earlier run, or some of its tests, to rule out flakiness.
    confirms: bool
    # The latest line of output while it runs, and then its outcome in a few words.
    text: str


class TextDeltaEvent(EventFields):
    """The next piece of the answer."""

    type: Literal["text_delta"]
    text: str


class ThinkingDeltaEvent(EventFields):
    """The next piece of the model's reasoning."""

    type: Literal["thinking_delta"]
    text: str


class TextReplaceEvent(EventFields):
    """The whole answer so far, from a model that rewrites its text as it goes."""

    type: Literal["text_replace"]
    text: str


class ReplyResetEvent(EventFields):
    """The pieces that were streamed since the last `reply` event must be discarded."""

    type: Literal["reply_reset"]


class ToolPendingEvent(EventFields):
    """The model is writing a call to the tool `name`."""

    type: Literal["tool_pending"]
    name: str


class ShellStartedEvent(EventFields):
    """The user's own `!command` began. Only a front end makes this event, for its own transcript."""

    type: Literal["shell_started"]
    command: str


class ShellOutputEvent(EventFields):
    """Live output of the user's own `!command`."""

    type: Literal["shell_output"]
    text: str


class ShellEndedEvent(EventFields):
    """The user's own `!command` ended. Only a front end makes this event, for its own transcript."""

    type: Literal["shell_ended"]


class ApprovalRequestEvent(EventFields):
    """Otto asks the user whether a tool call may run."""

    type: Literal["approval_request"]
    # The id to answer with.
    id: str
    # The tool call's id, or `otto.core.events.SET_ASIDE` for a change that a command has already made.
    call: str
    arguments: Mapping[str, Any]
    name: str
    target: str
    why: str
    # What "allow for this session" would cover.
    scopes: list[str]
    # The rules that "always allow" would save.
    rules: list[str]
    # Whether the call would run outside the sandbox.
    outside: bool
    # Exactly what the call would do, and the name of a lexer to highlight it with.
    preview: str
    language: str


class QuestionRequestEvent(EventFields):
    """The model asks the user a question. `id` is the id to answer with."""

    type: Literal["question_request"]
    id: str
    question: str
    choices: list[str]


RequestEvent = ApprovalRequestEvent | QuestionRequestEvent


class WarningEvent(EventFields):
    """Something for the user to read, which the log doesn't keep."""

    type: Literal["warning"]
    text: str


class McpEvent(EventFields):
    """An MCP server's state changed."""

    type: Literal["mcp"]
    server: str
    state: Literal["starting", "ready", "failed", "stopped"]


class JobsEvent(TypedDict):
    """A background job began or ended."""

    type: Literal["jobs"]
    session: str
    running: list[RunningJobJson]


class PortOpenedEvent(EventFields):
    """A server that listens on `port` in the sandbox can now be opened at `url`."""

    type: Literal["port_opened"]
    port: int
    url: str


class ModelProgressEvent(EventFields):
    """A local model is being downloaded or loaded. The counts are bytes, and loading has no total."""

    type: Literal["model_progress"]
    stage: Literal["downloading", "loading"]
    done: int
    total: int | None


DurableEvent = (
    ContextEvent
    | RouteEvent
    | PromptEvent
    | SteerEvent
    | NoteEvent
    | ReplyEvent
    | ToolStartedEvent
    | ToolResultEvent
    | HoldEvent
    | GrantEvent
    | NoticeEvent
    | CompactionEvent
    | CriteriaEvent
    | ModeEvent
    | ChildEvent
    | DocumentEvent
    | VerdictEvent
    | TurnEndEvent
    | ReceiptEvent
    | UndoEvent
)
TransientEvent = (
    CallStartedEvent
    | CallEndedEvent
    | RetryWaitEvent
    | JudgingEvent
    | CheckProgressEvent
    | TextDeltaEvent
    | ThinkingDeltaEvent
    | TextReplaceEvent
    | ReplyResetEvent
    | ToolPendingEvent
    | ToolOutputEvent
    | ShellStartedEvent
    | ShellOutputEvent
    | ShellEndedEvent
    | RequestEvent
    | WarningEvent
    | McpEvent
    | JobsEvent
    | PortOpenedEvent
    | ModelProgressEvent
)
