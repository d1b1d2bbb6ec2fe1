"""One client's WebSocket connection: reading its requests, and writing its replies and events."""

from __future__ import annotations

import asyncio
from collections import deque
from contextlib import suppress
from dataclasses import asdict
from typing import TYPE_CHECKING

from websockets.asyncio.server import ServerConnection
from websockets.exceptions import ConnectionClosed
from websockets.frames import CloseCode

from otto import __version__
from otto.servers.websocket.methods import MethodDispatcher
from otto.servers.websocket.protocol import VERSION, RequestRefused, check_request, decode, encode
from otto.servers.websocket.served_session import ServedSession
from otto.servers.websocket.session_manager import SessionManager

if TYPE_CHECKING:
    from otto.servers.websocket.event_types import GapEvent, HelloEvent, SessionStateJson, UnnumberedEvent

# While this many replies are unsent, no more requests are read.
_MAX_UNSENT_REPLIES = 32
# How many events of one session are sent before the connection moves on to the next session.
_EVENTS_PER_BATCH = 64
# For the rate limit, a message counts as one more request for each this many bytes.
_BYTES_PER_REQUEST = 64 * 1024
# A client may send this many seconds' worth of requests at once.
_BURST_SECONDS = 2
# The rate limit never refuses these, because a running turn depends on them.
_UNLIMITED_METHODS = ("result", "answer", "cancel")


class RequestRateLimiter:
    """A token bucket that allows `rate` requests a second."""

    def __init__(self, rate: int) -> None:
        self._rate = rate
        self._loop = asyncio.get_running_loop()
        self._tokens = float(rate * _BURST_SECONDS)
        self._refilled_at = self._loop.time()

    def charge(self, cost: int) -> float:
        """Count a message. Return 0 if it is within the limit, and otherwise the seconds to pause for.

        One token is enough for a message of any cost, so that even the largest can get through.
        """
        now = self._loop.time()
        earned = (now - self._refilled_at) * self._rate
        self._tokens = min(self._rate * _BURST_SECONDS, self._tokens + earned)
        self._refilled_at = now
        is_allowed = self._tokens >= 1
        self._tokens -= cost
        return 0 if is_allowed else cost / self._rate


class ClientConnection:
    """One connected client. One task reads its requests, and another does all the writing.

    Session events are not queued here. The connection remembers only the number of the last one that it
    sent, and takes the next from the session's buffer, so a slow client uses no extra memory.
    """

    def __init__(self, socket: ServerConnection, manager: SessionManager) -> None:
        self._socket = socket
        self._manager = manager
        self._limits = manager.limits
        self._rate_limiter = RequestRateLimiter(manager.limits.rate)
        # The sessions that are attached to this connection (it sends their events), each with the number of
        # the last event that was sent.
        self._last_sent: dict[ServedSession, int] = {}
        # An ordered set of the sessions that may have unsent events. They are served in rotation.
        self._sessions_to_send: dict[ServedSession, None] = {}
        self._replies: deque[bytes] = deque()
        # These events, such as `hello`, have no sequence number and are not kept for replay.
        self._unnumbered_events: deque[bytes] = deque(maxlen=manager.limits.sessions + 100)
        self._reply_slots = asyncio.Semaphore(_MAX_UNSENT_REPLIES)
        self._request_tasks: set[asyncio.Task[None]] = set()
        self._has_output = asyncio.Event()
        self._all_sent = asyncio.Event()

    async def serve(self) -> None:
        """Serve the client until the connection ends. Its sessions stay open afterwards."""
        hello: HelloEvent = {
            "type": "hello",
            "protocol": VERSION,
            "otto": __version__,
            "limits": asdict(self._limits),
            **self._manager.policy.to_json(),
        }
        self.send_unnumbered(hello)
        self._manager.connections.add(self)
        loops = [asyncio.create_task(self._write_loop()), asyncio.create_task(self._read_loop())]
        try:
            await asyncio.wait(loops, return_when=asyncio.FIRST_COMPLETED)
        finally:
            self._manager.connections.discard(self)
            for task in (*loops, *self._request_tasks):
                task.cancel()
            for session in list(self._last_sent):
                self._unsubscribe(session)
            self._all_sent.set()
            # A closing handshake would hang if the client has stopped reading.
            self._socket.transport.abort()
            for error in await asyncio.gather(*loops, return_exceptions=True):
                if isinstance(error, Exception) and not isinstance(error, ConnectionClosed | TimeoutError):
                    self._manager.report_error(error)

    async def close_gracefully(self, timeout: float) -> None:
        """Send what is left and close the connection. After `timeout` seconds, abort it instead."""
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                await self._all_sent.wait()
                await self._socket.close(CloseCode.GOING_AWAY, "The server is stopping.")
        self._socket.transport.abort()

    def check_session_limit(self) -> None:
        """Refuse another session if too many are attached.

        A closed session counts until all its events have been sent.
        """
        if len(self._last_sent) >= 2 * self._limits.sessions:
            raise RequestRefused(
                "too_many_sessions", "Read the events of the sessions that you closed first."
            )

    def attach(self, session: ServedSession, after: int) -> SessionStateJson:
        """Take over a session, start sending its events past the number `after`, and return its state."""
        if session.subscriber and session.subscriber is not self:
            session.subscriber.detach(session)
        # An earlier opening of the same session numbered its events differently, so the two must not mix.
        for other in list(self._last_sent):
            if other.id == session.id and other is not session:
                self._unsubscribe(other)
        session.subscriber = self
        self._last_sent[session] = after
        self.on_new_events(session)
        return session.state(after)

    def detach(self, session: ServedSession) -> None:
        """Give up a session that another connection is taking over, and tell the client."""
        self._unsubscribe(session)
        self.send_unnumbered({"type": "detached"}, session.id)

    def on_new_events(self, session: ServedSession) -> None:
        self._sessions_to_send[session] = None
        self._wake_writer()

    def send_unnumbered(self, event: UnnumberedEvent, session_id: str | None = None) -> None:
        """Queue an event that is not kept for replay."""
        envelope = {"session": session_id} if session_id else {}
        self._unnumbered_events.append(encode({**envelope, "event": event}))
        self._wake_writer()

    def _wake_writer(self) -> None:
        self._all_sent.clear()
        self._has_output.set()

    def _unsubscribe(self, session: ServedSession) -> None:
        session.subscriber = None
        del self._last_sent[session]
        self._sessions_to_send.pop(session, None)

    async def _read_loop(self) -> None:
        async for data in self._socket:
            await self._reply_slots.acquire()
            pause = self._rate_limiter.charge(1 + len(data) // _BYTES_PER_REQUEST)
            task = asyncio.create_task(self._handle_request(data, over_rate_limit=pause > 0))
            self._request_tasks.add(task)
            task.add_done_callback(self._request_tasks.discard)
            # Refusing a request also takes time, so a flood is read no faster than the limit.
            await asyncio.sleep(pause)

    async def _handle_request(self, data: str | bytes, *, over_rate_limit: bool) -> None:
        """Carry out one request, and queue its result or its error."""
        request_id = None
        try:
            message = decode(data)
            request_id = message["id"]
            check_request(message)
            if over_rate_limit and message["method"] not in _UNLIMITED_METHODS:
                raise RequestRefused(
                    "rate_limited", f"Over {self._limits.rate} requests a second. Slow down."
                )
            dispatcher = MethodDispatcher(self._manager, self, request_id)
            result = await dispatcher.dispatch(message["method"], message.get("params", {}))
            reply = encode({"id": request_id, "result": result})
        except Exception as error:
            reply = encode({"id": request_id, "error": self._manager.report_error(error)})
        self._replies.append(reply)
        self._wake_writer()

    async def _write_loop(self) -> None:
        while True:
            await self._has_output.wait()
            async with asyncio.timeout(self._limits.stall_seconds):
                await self._write_queued_messages()
                await self._write_event_batch()
            if self._unnumbered_events or self._replies or self._sessions_to_send:
                # Let other tasks run. Sending does so only when the socket's buffer is full.
                await asyncio.sleep(0)
            else:
                self._has_output.clear()
                self._all_sent.set()

    async def _write_queued_messages(self) -> None:
        while self._unnumbered_events:
            await self._socket.send(self._unnumbered_events.popleft(), text=True)
        while self._replies:
            await self._socket.send(self._replies.popleft(), text=True)
            self._reply_slots.release()

    async def _write_event_batch(self) -> None:
        """Send some events of the session that has waited longest.

        If that session has more events, it goes to the back of the queue.
        """
        session = next(iter(self._sessions_to_send), None)
        if session is None:
            return
        for _ in range(_EVENTS_PER_BATCH):
            # The reply to `attach` says at which number the events start, so replies must go first.
            if self._replies:
                break
            message = self._take_next_event(session)
            if message is None:
                break
            await self._socket.send(message, text=True)
        if session in self._sessions_to_send:
            del self._sessions_to_send[session]
            if self._last_sent[session] < session.events.last_number:
                self._sessions_to_send[session] = None
            elif session.is_closed:
                self._unsubscribe(session)

    def _take_next_event(self, session: ServedSession) -> bytes | None:
        """The session's next message, which now counts as sent. None if there is nothing to send."""
        events = session.events
        last_sent = self._last_sent.get(session)
        if last_sent is None or last_sent == events.last_number:
            return None
        if not events.can_replay_after(last_sent):
            return self._skip_to_latest_event(session)
        number = last_sent + 1
        self._last_sent[session] = number
        message = events.message(number)
        session.callbacks.mark_sent(number)
        return message

    def _skip_to_latest_event(self, session: ServedSession) -> bytes:
        """Move past events that the buffer has dropped, and return the `gap` message that says so."""
        after = session.events.last_number
        if session.is_closed:
            # The client must still get the `closed` event.
            after -= 1
        self._last_sent[session] = after
        gap: GapEvent = {"type": "gap", **session.state(after)}
        return encode({"session": session.id, "event": gap})
