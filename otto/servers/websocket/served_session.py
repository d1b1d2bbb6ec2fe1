"""A session that the WebSocket server has open. It keeps running when its client disconnects."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from otto.core.events import Event, event_of
from otto.core.gates import ApprovalDecision
from otto.embed.options import parse_answer
from otto.runtime.session import AgentSession
from otto.servers.websocket.client_calls import ClientCalls
from otto.servers.websocket.event_buffer import ReplayBuffer
from otto.servers.websocket.protocol import RequestRefused, encode
from otto.servers.websocket.turn_limiter import TurnLimiter, TurnTicket

if TYPE_CHECKING:
    from otto.core.event_types import DurableEvent, RequestEvent
    from otto.servers.websocket.event_types import CallbackEvent, ErrorJson, SessionStateJson, TurnState

_HISTORY_PAGE_BYTES = 512 * 1024
_REFUSE_TO_LEAVE_SANDBOX = ApprovalDecision(
    "no", "This server lets nothing outside the sandbox and the session's folders."
)


class Subscriber(Protocol):
    """The connection that a session is attached to, and that sends its events."""

    def on_new_events(self, session: ServedSession) -> None:
        """Note that the session's buffer has something new to send."""

    def detach(self, session: ServedSession) -> None:
        """Give up the session, because another connection is taking it over."""


@dataclass(frozen=True)
class ServerContext:
    """What all the sessions of one server share."""

    turn_limiter: TurnLimiter
    buffer_bytes: int
    # If true, a client's approval can't let a call leave the sandbox or the session's folders.
    confines_clients: bool
    report_error: Callable[[Exception], ErrorJson]


@dataclass(frozen=True)
class _OpenRequest:
    """A question or an approval request that waits for the client's answer."""

    # The event as the client gets it, and its number in the buffer.
    event: RequestEvent
    number: int
    # The id by which the agent's session knows the request. The client gets it with a prefix.
    agent_id: str


class ServedSession:
    """An `AgentSession`, together with what the server adds to it.

    The server keeps its recent events for replay, sends calls of the client's own tools to the client
    (callbacks), and makes each turn wait until fewer than the allowed number of turns are running.
    """

    def __init__(self, agent_session: AgentSession, callbacks: ClientCalls, context: ServerContext) -> None:
        self.id = agent_session.log.id
        self.agent_session = agent_session
        self.events = ReplayBuffer(self.id, context.buffer_bytes, self._on_buffer_change)
        self.callbacks = callbacks
        callbacks.events = self.events
        self.subscriber: Subscriber | None = None
        # `SessionManager` sets `close_task` when closing begins, and `is_closed` when it is done.
        self.close_task: asyncio.Task[None] | None = None
        self.is_closed = False
        self._context = context
        self._loop = asyncio.get_running_loop()
        self._last_active_at = self._loop.time()
        # The place in the `TurnLimiter` of the turn that is queued or running.
        self._ticket: TurnTicket | None = None
        self._turn_has_begun = False
        self._turn_task: asyncio.Task[None] | None = None
        self._open_request: _OpenRequest | None = None

    @property
    def turn_state(self) -> TurnState:
        if not self._ticket:
            return "idle"
        return "running" if self._ticket.done() else "queued"

    def mark_active(self) -> None:
        self._last_active_at = self._loop.time()

    def idle_seconds(self) -> float:
        """How long nothing has happened in this session.

        Waiting for an answer counts as idle. Otherwise a turn whose question is never answered would block
        other turns for ever.
        """
        if self._ticket and not self._open_request:
            return 0
        return self._loop.time() - self._last_active_at

    def state(self, after: int) -> SessionStateJson:
        """The session's state, for a client that will be sent the events past the number `after`."""
        self.events.seal(after)
        entries = self.agent_session.log.entries
        options = self.agent_session.options
        unanswered: list[RequestEvent | CallbackEvent] = []
        if self._open_request and self._open_request.number <= after:
            unanswered.append(self._open_request.event)
        unanswered += self.callbacks.resend_pending(after)
        return {
            "session": self.id,
            "stream": self.events.stream_id,
            "seq": after,
            "entry": entries[-1].id if entries else 0,
            "turn": self.turn_state,
            "open": unanswered,
            "workspace": str(options.workspace) if options.workspace else None,
            "permissions": self.agent_session.permission_mode,
            "profile": options.profile,
        }

    def history_page(self, after: int, until: int | None) -> dict[str, object]:
        """One page of the log's entries, as events. Their ids are above `after`, and at most `until`."""
        events: list[DurableEvent] = []
        page_bytes = 0
        for entry in self.agent_session.log.entries:
            if entry.id > after and (until is None or entry.id <= until):
                if page_bytes >= _HISTORY_PAGE_BYTES:
                    return {"events": events, "more": True}
                event = event_of(entry)
                events.append(event)
                page_bytes += len(encode(event))
        return {"events": events, "more": False}

    def queue_turn(self, prompt: str, request_id: int | str) -> int:
        """Queue a turn, and return its position in the queue. Position 0 starts at once."""
        if self._ticket:
            raise RequestRefused(
                "turn_running", "This session already has a turn. Wait for its end, steer it or cancel it."
            )
        if not prompt.strip():
            raise RequestRefused("invalid", "The prompt is empty. Say what you want done.")
        self._ticket = self._context.turn_limiter.enqueue()
        self._turn_has_begun = False
        position = len(self._context.turn_limiter.waiting)
        self._turn_task = asyncio.create_task(self._run_turn(prompt, self._ticket, self._turn_task))
        self.events.add({"type": "turn_queued", "request": request_id, "position": position})
        return position

    def answer(self, request_id: str, answer: str | bool, reason: str) -> bool:
        """Answer the open question or approval request. Return False if it doesn't have this id."""
        request = self._open_request
        if not request or request.event["id"] != request_id:
            return False
        self._open_request = None
        self.agent_session.answer(request.agent_id, parse_answer(request.event, answer, reason))
        self.events.add({"type": "request_closed", "id": request_id})
        return True

    def cancel(self) -> bool:
        """Cancel the queued or running turn. Return False if there is none."""
        if not self._ticket:
            return False
        self._open_request = None
        if self._turn_has_begun:
            self.agent_session.cancel()
        else:
            self._refuse_turn(self._ticket, _cancelled_error())
        return True

    async def wait_for_turn_to_finish(self) -> None:
        if self._turn_task:
            await self._turn_task

    async def _run_turn(
        self, prompt: str, ticket: TurnTicket, previous_turn: asyncio.Task[None] | None
    ) -> None:
        def emit(event: Event) -> None:
            if event["type"] == "approval_request" or event["type"] == "question_request":
                self._send_request(event)
                return
            self.events.add(event)
            if event["type"] == "turn_end":
                self._release_ticket(ticket)

        # The previous turn must be over first, so that a cancellation can reach only this one.
        if previous_turn:
            await previous_turn
        await ticket
        if self._ticket is not ticket:
            # This turn was cancelled while it waited.
            return
        self._turn_has_begun = True
        try:
            await self.agent_session.run(prompt, emit)
        except asyncio.CancelledError:
            self._refuse_turn(ticket, _cancelled_error())
        except Exception as error:
            self._refuse_turn(ticket, error)

    def _send_request(self, event: RequestEvent) -> None:
        """Pass a question or an approval request to the client, unless the server's policy answers it."""
        agent_id = event["id"]
        if event["type"] == "approval_request" and event["outside"] and self._context.confines_clients:
            self.agent_session.answer(agent_id, _REFUSE_TO_LEAVE_SANDBOX)
            return
        # Ids start from 1 each time a session is opened. The prefix stops a late answer to an old request
        # from approving a new one.
        event = event.copy()
        event["id"] = f"{self.events.stream_id}-{agent_id}"
        self._open_request = _OpenRequest(event, self.events.add(event), agent_id)

    def _refuse_turn(self, ticket: TurnTicket, error: Exception) -> None:
        """Tell the client that the turn failed to begin, unless it has already ended."""
        error_fields = self._context.report_error(error)
        if self._ticket is ticket:
            self.events.add({"type": "turn_refused", **error_fields})
            self._release_ticket(ticket)

    def _release_ticket(self, ticket: TurnTicket) -> None:
        self._context.turn_limiter.release(ticket)
        if self._ticket is ticket:
            self._ticket = None
            self._open_request = None

    def _on_buffer_change(self) -> None:
        self.mark_active()
        if self.subscriber:
            self.subscriber.on_new_events(self)


def _cancelled_error() -> RequestRefused:
    return RequestRefused("cancelled", "The turn was cancelled before it began.")
