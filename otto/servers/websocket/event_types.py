"""The events that only the WebSocket server makes. `otto.core.event_types` has all the others.

Like that module, this one is imported only under `TYPE_CHECKING`.
"""

from collections.abc import Mapping
from typing import Literal, TypedDict

from otto.core.event_types import EventFields, RequestEvent
from otto.core.events import Event
from otto.core.messages import Json
from otto.core.options import Permissions, Profile

CallbackKind = Literal["tool", "phone"]
CallbackCloseReason = Literal["answered", "timeout", "cancelled"]
SessionCloseReason = Literal["asked", "idle", "shutdown"]
TurnState = Literal["idle", "queued", "running"]


class CallbackFields(EventFields):
    """The fields that say which callback an event is about.

    A callback asks the client to run one of its own tools or a phone method. `name` is that tool or method.
    """

    id: str
    kind: CallbackKind
    name: str


class CallbackEvent(CallbackFields):
    """The client must run one of its tools or a phone method, and send the `result`."""

    type: Literal["callback"]
    arguments: Json
    timeout: float
    # This callback was sent before, so the client may already have run it.
    repeat: bool


class CallbackClosedEvent(CallbackFields):
    """A callback no longer needs a result."""

    type: Literal["callback_closed"]
    reason: CallbackCloseReason


class TurnQueuedEvent(EventFields):
    """A `run` request was accepted. `position` is 0 if the turn starts at once."""

    type: Literal["turn_queued"]
    # The id of the `run` request.
    request: int | str
    position: int


class ErrorJson(TypedDict):
    """An error, as a client receives it. `code` is one of `protocol.ErrorCode`."""

    code: str
    message: str


class TurnRefusedEvent(ErrorJson):
    """A queued turn never began, so it will have no `turn_end`."""

    type: Literal["turn_refused"]


class RequestClosedEvent(EventFields):
    """A question or an approval request was answered."""

    type: Literal["request_closed"]
    id: str


class SessionClosedEvent(EventFields):
    """The last event of a session."""

    type: Literal["closed"]
    reason: SessionCloseReason


class SessionStateJson(TypedDict):
    """What a client needs to follow a session from the event number `seq` onwards."""

    session: str
    # Event numbers start again each time a session is opened. This id says which numbering `seq` is from.
    stream: str
    seq: int
    # The id of the log's last entry.
    entry: int
    turn: TurnState
    # The requests and callbacks up to `seq` that still wait for the client.
    open: list[RequestEvent | CallbackEvent]
    workspace: str | None
    permissions: Permissions
    profile: Profile


class GapEvent(SessionStateJson):
    """The client fell so far behind that some events were dropped. It continues from this state."""

    type: Literal["gap"]


class DetachedEvent(EventFields):
    """Another connection took over the session."""

    type: Literal["detached"]


class PolicyJson(TypedDict):
    """The most that a client may ask for."""

    folders: list[str]
    permissions: Permissions
    profile: Profile


class HelloEvent(PolicyJson):
    """The first message on every connection."""

    type: Literal["hello"]
    protocol: int
    # Otto's version.
    otto: str
    limits: Mapping[str, float]


class ShutdownEvent(EventFields):
    """The server is stopping."""

    type: Literal["shutdown"]


# The events that a session numbers and keeps for replay.
NumberedEvent = (
    Event
    | CallbackEvent
    | CallbackClosedEvent
    | TurnQueuedEvent
    | TurnRefusedEvent
    | RequestClosedEvent
    | SessionClosedEvent
)
# The events that go straight to a connection, with no number.
UnnumberedEvent = Event | HelloEvent | ShutdownEvent | DetachedEvent
