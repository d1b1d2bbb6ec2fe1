"""An open session. It outlives any one connection."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from otto.core.events import Event, event_of
from otto.core.gates import ApprovalDecision
from otto.core.messages import Json
from otto.embed.options import REQUEST_TYPES, parse_answer
from otto.runtime.session import AgentSession
from otto.servers.websocket.client_calls import ClientCalls
from otto.servers.websocket.event_buffer import ReplayBuffer
from otto.servers.websocket.protocol import RequestRefused, encode
from otto.servers.websocket.turn_limiter import TurnLimiter, TurnTicket

_PAGE_BYTES = 512 * 1024
_STAYS_INSIDE = ApprovalDecision(
    "no", "This server lets nothing outside the sandbox and the session's folders."
)


class Subscriber(Protocol):
    def wake(self, live: "ServedSession") -> None: ...

    def lose(self, live: "ServedSession") -> None: ...


@dataclass(frozen=True)
class ServerContext:
    """With `confined`, a client can't approve its way past the operator's bounds."""

    pool: TurnLimiter
    buffer_bytes: int
    confined: bool
    explain: Callable[[Exception], Json]


class ServedSession:
    def __init__(self, session: AgentSession, callbacks: ClientCalls, shared: ServerContext) -> None:
        self.session, self.callbacks, self._shared = session, callbacks, shared
        self.id = session.log.id
        self.feed = callbacks.feed = ReplayBuffer(self.id, shared.buffer_bytes, self._changed)
        self.reader: Subscriber | None = None
        self.closing: asyncio.Task[None] | None = None
        self.ended = False
        self._loop = asyncio.get_running_loop()
        self._touched = self._loop.time()
        self._place: TurnTicket | None = None
        self._begun = False
        self._task: asyncio.Task[None] | None = None
        self._question: tuple[int, Event] | None = None

    @property
    def turn(self) -> str:
        if not self._place:
            return "idle"
        return "running" if self._place.done() else "queued"

    def touch(self) -> None:
        self._touched = self._loop.time()

    def idle_for(self) -> float:
        """A question that nobody answers must not keep its place in the pool for ever."""
        return 0 if self._place and not self._question else self._loop.time() - self._touched

    def state(self, after: int) -> Json:
        """For a client that will get the events past `after`."""
        self.feed.seal(after)
        path, options = self.session.log.entries, self.session.options
        question = [self._question[1]] if self._question and self._question[0] <= after else []
        return {
            "session": self.id,
            "stream": self.feed.stream,
            "seq": after,
            "entry": path[-1].id if path else 0,
            "turn": self.turn,
            "open": [*question, *self.callbacks.open_up_to(after)],
            "workspace": options.workspace and str(options.workspace),
            "permissions": self.session.permission_mode,
            "profile": options.profile,
        }

    def history(self, after: int, until: int | None) -> Json:
        events, size = list[Event](), 0
        for entry in self.session.log.entries:
            if entry.id > after and (until is None or entry.id <= until):
                if size >= _PAGE_BYTES:
                    return {"events": events, "more": True}
                events.append(event_of(entry))
                size += len(encode(events[-1]))
        return {"events": events, "more": False}

    def run(self, prompt: str, request: object) -> Json:
        if self._place:
            raise RequestRefused(
                "turn_running", "This session has a turn. Wait for its end, steer it or cancel it."
            )
        if not prompt.strip():
            raise RequestRefused("invalid", "The prompt is empty. Say what you want done.")
        self._place, self._begun = self._shared.pool.join(), False
        position = len(self._shared.pool.waiting)
        self._task = asyncio.create_task(self._run(prompt, self._place, self._task))
        self.feed.add({"type": "turn_queued", "request": request, "position": position})
        return {"position": position}

    def answer(self, request: str, answer: str | bool, reason: str) -> bool:
        if not self._question or self._question[1]["id"] != request:
            return False
        (_, event), self._question = self._question, None
        self.session.answer(event["id"].rpartition("-")[2], parse_answer(event["type"], answer, reason))
        self.feed.add({"type": "request_closed", "id": request})
        return True

    def cancel(self) -> bool:
        if not (place := self._place):
            return False
        self._question = None
        if self._begun:
            self.session.cancel()
        else:
            self._refuse(place, RequestRefused("cancelled", "It was cancelled before it began."))
        return True

    async def finish(self) -> None:
        if self._task:
            await self._task

    async def _run(self, prompt: str, place: TurnTicket, earlier: asyncio.Task[None] | None) -> None:
        def emit(event: Event) -> None:
            if event["type"] in REQUEST_TYPES:
                self._ask(event)
                return
            self.feed.add(event)
            if event["type"] == "turn_end":
                self._leave(place)

        # Once the last turn has let go of the session, a cancellation can only reach this one.
        if earlier:
            await earlier
        await place
        if self._place is not place:
            return
        self._begun = True
        try:
            await self.session.run(prompt, emit)
        except asyncio.CancelledError:
            self._refuse(place, RequestRefused("cancelled", "It was cancelled before it began."))
        except Exception as error:
            self._refuse(place, error)

    def _ask(self, event: Event) -> None:
        if event.get("outside") and self._shared.confined:
            self.session.answer(event["id"], _STAYS_INSIDE)
            return
        # The core counts from 1 at each opening, and a late answer must not approve something else.
        event = event | {"id": f"{self.feed.stream}-{event['id']}"}
        self._question = (self.feed.add(event), event)

    def _refuse(self, place: TurnTicket, error: Exception) -> None:
        explained = self._shared.explain(error)
        if self._place is place:
            self.feed.add({"type": "turn_refused", **explained})
            self._leave(place)

    def _leave(self, place: TurnTicket) -> None:
        self._shared.pool.leave(place)
        if self._place is place:
            self._place = self._question = None

    def _changed(self) -> None:
        self.touch()
        if self.reader:
            self.reader.wake(self)
