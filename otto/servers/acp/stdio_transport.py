"""The SDK's transport on stdio. Its own has no limit on a line, and leaves stdout open to stray prints."""

import asyncio
import json
import os
import queue
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, BinaryIO, Self

from acp import RequestError

from otto.core.text import byte_size, one_line

Json = dict[str, Any]

MAX_LINE_BYTES = 64 * 2**20
# How long a client that is leaving gets to take its last answers.
PARTING_SECONDS = 10

_CROWDED = 64
_READ_AHEAD = 16


class StdioTransport:
    """A thread for each direction, so that pipes, files and Windows are alike and nothing blocks the loop."""

    def __init__(self, source: BinaryIO, sink: BinaryIO) -> None:
        self._loop = asyncio.get_running_loop()
        self._inbox: asyncio.Queue[Json | None] = asyncio.Queue()
        self._outbox: queue.Queue[Json | None] = queue.Queue()
        self._room = threading.Semaphore(_READ_AHEAD)
        self._unanswered = 0
        self._answered = asyncio.Event()
        self._answered.set()
        # What to do once the client has been told of a session, by its id.
        self.once_known: dict[str, Callable[[], None]] = {}
        self._writer = threading.Thread(target=self._write, args=(sink,), daemon=True)
        self._writer.start()
        threading.Thread(target=self._read, args=(source,), daemon=True).start()

    @classmethod
    def on_stdio(cls) -> Self:
        """From here on, no library or child process can read or write the protocol's streams."""
        source, sink = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
        nothing = os.open(os.devnull, os.O_RDONLY)
        os.dup2(nothing, 0)
        os.close(nothing)
        os.dup2(2, 1)
        return cls(source, sink)

    @property
    def is_backlogged(self) -> bool:
        """The client is behind with its reading."""
        return self._outbox.qsize() > _CROWDED

    def notify(self, method: str, params: Json) -> None:
        """Unlike the SDK's, it needs no await, so the core's events keep their order."""
        self._outbox.put({"jsonrpc": "2.0", "method": method, "params": params})

    async def send(self, message: Json) -> None:
        self._outbox.put(_readable(message) if "error" in message else message)
        if "method" not in message:
            self._count(-1)
            if then := self.once_known.pop((message.get("result") or {}).get("sessionId", ""), None):
                then()

    async def receive(self) -> Json | None:
        message = await self._inbox.get()
        self._room.release()
        if message and "method" in message and "id" in message:
            self._count(1)
        return message

    def end(self) -> None:
        self._inbox.put_nowait(None)

    async def answered(self) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._answered.wait(), PARTING_SECONDS)

    async def close(self) -> None:
        self._outbox.put(None)
        await asyncio.to_thread(self._writer.join, PARTING_SECONDS)

    def _count(self, change: int) -> None:
        self._unanswered += change
        if self._unanswered:
            self._answered.clear()
        else:
            self._answered.set()

    def _hand_over(self, message: Json | None) -> None:
        # The loop may have closed.
        with suppress(RuntimeError):
            self._loop.call_soon_threadsafe(self._inbox.put_nowait, message)

    def _read(self, source: BinaryIO) -> None:
        with suppress(OSError):
            while line := source.readline(MAX_LINE_BYTES + 1):
                if len(line) > MAX_LINE_BYTES:
                    rest = line
                    while rest and not rest.endswith(b"\n"):
                        rest = source.readline(2**20)
                    too_long = (
                        f"The message is over {byte_size(MAX_LINE_BYTES)}. Link to large files instead."
                    )
                    self._refuse(_id_at_start(line), RequestError(-32600, too_long))
                elif line.strip() and (message := self._decoded(line)):
                    self._room.acquire()
                    self._hand_over(message)
        self._hand_over(None)

    def _decoded(self, line: bytes) -> Json | None:
        try:
            message = json.loads(line.decode("utf-8-sig"))
        except (ValueError, RecursionError):
            self._refuse(None, RequestError(-32700, "That is not JSON. Send one message a line, in UTF-8."))
            return None
        if isinstance(message, dict) and _is_id(message.get("id")) and _has_a_shape(message):
            return message
        number = message.get("id") if isinstance(message, dict) and "method" in message else None
        wrong = RequestError(-32600, "That is not a JSON-RPC request or response. Batches aren't taken.")
        self._refuse(number if _is_id(number) else None, wrong)
        return None

    def _refuse(self, number: object, error: RequestError) -> None:
        self._outbox.put({"jsonrpc": "2.0", "id": number, "error": error.to_error_obj()})

    def _write(self, sink: BinaryIO) -> None:
        try:
            while (message := self._outbox.get()) is not None:
                sink.write(json.dumps(message, separators=(",", ":")).encode() + b"\n")
                sink.flush()
        except OSError:
            self._hand_over(None)
        with suppress(OSError):
            sink.close()


def _is_id(value: object) -> bool:
    return value is None or type(value) in (int, str)


def _has_a_shape(message: Json) -> bool:
    if "method" in message:
        return isinstance(message["method"], str)
    return "id" in message and ("result" in message or isinstance(message.get("error"), dict))


def _id_at_start(line: bytes) -> Any:
    """Clients put the id before the params, and would wait for ever for an answer without it."""
    with suppress(ValueError, RecursionError):
        head = json.loads(line[:1000].partition(b'"params"')[0] + b'"params":0}')
        return head.get("id") if _is_id(head.get("id")) else None
    return None


def _readable(message: Json) -> Json:
    """The SDK reports bad params with the whole input, once for each thing that it might have been."""
    error = message["error"]
    if not (faults := (error["data"] or {}).get("errors")):
        return message
    told = "; ".join(one_line(f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}") for fault in faults[:3])
    return message | {"error": {"code": error["code"], "message": f"Invalid params. {told}"}}
