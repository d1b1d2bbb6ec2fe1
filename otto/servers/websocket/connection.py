"""One client's socket: its requests in, and its replies and events out."""

import asyncio
from collections import deque
from contextlib import suppress
from dataclasses import asdict

from websockets.asyncio.server import ServerConnection
from websockets.exceptions import ConnectionClosed

from otto import __version__
from otto.core.messages import Json
from otto.servers.websocket.methods import MethodDispatcher
from otto.servers.websocket.protocol import VERSION, RequestRefused, check_request, decode, encode
from otto.servers.websocket.served_session import ServedSession
from otto.servers.websocket.session_manager import SessionManager

# With so many replies unsent, no more requests are read.
_MAX_UNSENT_REPLIES = 32
# How many of one session's events go out before another's get a chance.
_EVENTS_PER_BATCH = 64
_BYTES_PER_REQUEST = 64 * 1024
_BURST_SECONDS = 2


class ClientConnection:
    def __init__(self, socket: ServerConnection, hub: SessionManager) -> None:
        self._socket, self._hub, self._limits = socket, hub, hub.limits
        self._loop = asyncio.get_running_loop()
        self._sent: dict[ServedSession, int] = {}
        self._behind: dict[ServedSession, None] = {}
        self._replies: deque[bytes] = deque()
        self._notices: deque[bytes] = deque(maxlen=hub.limits.sessions + 100)
        self._pending = asyncio.Semaphore(_MAX_UNSENT_REPLIES)
        self._requests: set[asyncio.Task[None]] = set()
        self._work, self._drained = asyncio.Event(), asyncio.Event()
        self._allowance, self._allowed_at = float(hub.limits.rate * _BURST_SECONDS), self._loop.time()

    async def serve(self) -> None:
        hello = {"type": "hello", "protocol": VERSION, "otto": __version__, "limits": asdict(self._limits)}
        self.notify({"event": {**hello, **self._hub.bounds.described()}})
        self._hub.connections.add(self)
        halves = [asyncio.create_task(half) for half in (self._write(), self._read())]
        try:
            await asyncio.wait(halves, return_when=asyncio.FIRST_COMPLETED)
        finally:
            self._hub.connections.discard(self)
            for task in (*halves, *self._requests):
                task.cancel()
            for live in list(self._sent):
                self._drop(live)
            self._drained.set()
            # A closing handshake would wait for a reader that has stopped.
            self._socket.transport.abort()
            for error in await asyncio.gather(*halves, return_exceptions=True):
                if isinstance(error, Exception) and not isinstance(error, ConnectionClosed | TimeoutError):
                    self._hub.explain(error)

    async def say_goodbye(self, seconds: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._drained.wait()
                await self._socket.close(1001, "The server is stopping.")
        self._socket.transport.abort()

    def check_room(self) -> None:
        """A closed session is kept until its last event is sent, so those count too."""
        if len(self._sent) >= 2 * self._limits.sessions:
            raise RequestRefused(
                "too_many_sessions", "Read the events of the sessions that you closed first."
            )

    def follow(self, live: ServedSession, after: int) -> Json:
        if live.reader and live.reader is not self:
            live.reader.lose(live)
        # Two numberings of one session must not be mixed.
        for closed in [one for one in self._sent if one.id == live.id and one is not live]:
            self._drop(closed)
        live.reader, self._sent[live] = self, after
        self.wake(live)
        return live.state(after)

    def lose(self, live: ServedSession) -> None:
        self._drop(live)
        self.notify({"session": live.id, "event": {"type": "detached"}})

    def wake(self, live: ServedSession) -> None:
        self._behind[live] = None
        self._stir()

    def notify(self, message: Json) -> None:
        self._notices.append(encode(message))
        self._stir()

    def _stir(self) -> None:
        self._drained.clear()
        self._work.set()

    def _drop(self, live: ServedSession) -> None:
        live.reader = None
        del self._sent[live]
        self._behind.pop(live, None)

    async def _read(self) -> None:
        async for data in self._socket:
            await self._pending.acquire()
            wait = self._charge(1 + len(data) // _BYTES_PER_REQUEST)
            task = asyncio.create_task(self._answer(data, limited=wait > 0))
            self._requests.add(task)
            task.add_done_callback(self._requests.discard)
            # Refusing takes time too, so a flood is read no faster than the limit.
            await asyncio.sleep(wait)

    def _charge(self, cost: int) -> float:
        """How long this would have had to wait. One message may overdraw, so any size can get through."""
        now, rate = self._loop.time(), self._limits.rate
        self._allowance = min(rate * _BURST_SECONDS, self._allowance + (now - self._allowed_at) * rate)
        self._allowed_at, within = now, self._allowance >= 1
        self._allowance -= cost
        return 0 if within else cost / rate

    async def _answer(self, data: str | bytes, *, limited: bool) -> None:
        number = None
        try:
            message = decode(data)
            number = message["id"]
            check_request(message)
            # The server asked for these, and a turn waits on them.
            if limited and message["method"] not in ("result", "answer", "cancel"):
                raise RequestRefused(
                    "rate_limited", f"Over {self._limits.rate} requests a second. Slow down."
                )
            result = await MethodDispatcher(self._hub, self, number).call(
                message["method"], message.get("params", {})
            )
            reply = encode({"id": number, "result": result})
        except Exception as error:
            reply = encode({"id": number, "error": self._hub.explain(error)})
        self._replies.append(reply)
        self._stir()

    async def _write(self) -> None:
        while True:
            await self._work.wait()
            async with asyncio.timeout(self._limits.stall_seconds):
                await self._write_some()
            if self._notices or self._replies or self._behind:
                # Sending yields only when the socket is full.
                await asyncio.sleep(0)
            else:
                self._work.clear()
                self._drained.set()

    async def _write_some(self) -> None:
        while self._notices:
            await self._socket.send(self._notices.popleft(), text=True)
        while self._replies:
            await self._socket.send(self._replies.popleft(), text=True)
            self._pending.release()
        if (live := next(iter(self._behind), None)) is None:
            return
        for _ in range(_EVENTS_PER_BATCH):
            # The reply to `attach` says where the events start, so it must go first.
            if self._replies or not (message := self._next(live)):
                break
            await self._socket.send(message, text=True)
        if live in self._behind:
            del self._behind[live]
            if self._sent[live] < live.feed.last:
                self._behind[live] = None
            elif live.ended:
                self._drop(live)

    def _next(self, live: ServedSession) -> bytes | None:
        feed = live.feed
        if (sent := self._sent.get(live, feed.last)) == feed.last:
            return None
        if not feed.reaches(sent):
            # A closed session's last event is still to be told.
            self._sent[live] = after = feed.last - live.ended
            return encode({"session": live.id, "event": {"type": "gap", **live.state(after)}})
        self._sent[live] = sent + 1
        message = feed.message(sent + 1)
        live.callbacks.sending(sent + 1)
        return message
