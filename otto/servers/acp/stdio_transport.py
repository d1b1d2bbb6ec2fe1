"""The transport of `otto acp`: JSON-RPC messages over stdin and stdout, one to a line.

It replaces the transport of the protocol's SDK (the `acp` package), which doesn't limit a line's length and
leaves stdout open to stray prints.
"""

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

RpcMessage = dict[str, Any]

MAX_LINE_BYTES = 64 * 2**20
# How long a client that is leaving gets to read its last answers.
SHUTDOWN_SECONDS = 10

# These are JSON-RPC's standard error codes.
_PARSE_ERROR = -32700
_INVALID_REQUEST = -32600
# With more messages than this waiting to be written, the client counts as behind with its reading.
_BACKLOG_MESSAGES = 64
# Reading pauses while this many incoming messages wait to be handled.
_MAX_READ_AHEAD = 16
# An error about invalid params names at most this many of the problems.
_MAX_LISTED_FAULTS = 3


class StdioTransport:
    """Reads messages on one thread and writes them on another.

    Threads work with any kind of stream, and never block the event loop.
    """

    def __init__(self, source: BinaryIO, sink: BinaryIO) -> None:
        self._loop = asyncio.get_running_loop()
        # In both queues, None marks the end.
        self._incoming: asyncio.Queue[RpcMessage | None] = asyncio.Queue()
        self._outgoing: queue.Queue[RpcMessage | None] = queue.Queue()
        self._read_ahead = threading.Semaphore(_MAX_READ_AHEAD)
        self._unanswered_requests = 0
        self._all_answered = asyncio.Event()
        self._all_answered.set()
        self._callback_by_session: dict[str, Callable[[], None]] = {}
        self._writer = threading.Thread(target=self._write_messages, args=(sink,), daemon=True)
        self._writer.start()
        threading.Thread(target=self._read_messages, args=(source,), daemon=True).start()

    @classmethod
    def on_stdio(cls) -> Self:
        """Take over stdin and stdout. From here on, no library or child process can read or write them."""
        source = os.fdopen(os.dup(0), "rb")
        sink = os.fdopen(os.dup(1), "wb")
        null_device = os.open(os.devnull, os.O_RDONLY)
        os.dup2(null_device, 0)
        os.close(null_device)
        os.dup2(2, 1)
        return cls(source, sink)

    @property
    def is_backlogged(self) -> bool:
        """Whether the client is behind with its reading."""
        return self._outgoing.qsize() > _BACKLOG_MESSAGES

    def notify(self, method: str, params: RpcMessage) -> None:
        """Send a notification. Unlike the SDK's method, this needs no await, so events keep their order."""
        self._outgoing.put({"jsonrpc": "2.0", "method": method, "params": params})

    def call_once_session_is_known(self, session_id: str, callback: Callable[[], None]) -> None:
        """Call back right after the response that gives the client this session's id."""
        self._callback_by_session[session_id] = callback

    async def send(self, message: RpcMessage) -> None:
        self._outgoing.put(_with_short_error(message) if "error" in message else message)
        is_response = "method" not in message
        if is_response:
            self._count_unanswered(-1)
            session_id = (message.get("result") or {}).get("sessionId", "")
            if callback := self._callback_by_session.pop(session_id, None):
                callback()

    async def receive(self) -> RpcMessage | None:
        """The next message, or None once the client has gone."""
        message = await self._incoming.get()
        self._read_ahead.release()
        if message and "method" in message and "id" in message:
            self._count_unanswered(1)
        return message

    def end_input(self) -> None:
        """Act as if the client had gone."""
        self._incoming.put_nowait(None)

    async def wait_until_all_answered(self) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._all_answered.wait(), SHUTDOWN_SECONDS)

    async def close(self) -> None:
        self._outgoing.put(None)
        await asyncio.to_thread(self._writer.join, SHUTDOWN_SECONDS)

    def _count_unanswered(self, change: int) -> None:
        self._unanswered_requests += change
        if self._unanswered_requests:
            self._all_answered.clear()
        else:
            self._all_answered.set()

    # These run on the reading and writing threads.

    def _read_messages(self, source: BinaryIO) -> None:
        with suppress(OSError):
            while line := source.readline(MAX_LINE_BYTES + 1):
                if len(line) > MAX_LINE_BYTES:
                    _skip_rest_of_line(source, line)
                    advice = f"The message is over {byte_size(MAX_LINE_BYTES)}. Link to large files instead."
                    self._refuse(_id_at_start(line), _INVALID_REQUEST, advice)
                elif line.strip() and (message := self._parse_or_refuse(line)):
                    self._read_ahead.acquire()
                    self._pass_to_loop(message)
        self._pass_to_loop(None)

    def _parse_or_refuse(self, line: bytes) -> RpcMessage | None:
        try:
            message = json.loads(line.decode("utf-8-sig"))
        except (ValueError, RecursionError):
            self._refuse(None, _PARSE_ERROR, "That is not JSON. Send one message a line, in UTF-8.")
            return None
        request_id = None
        if isinstance(message, dict) and _is_valid_id(message.get("id")):
            if _is_request_or_response(message):
                return message
            if "method" in message:
                request_id = message.get("id")
        advice = "That is not a JSON-RPC request or response. Batches aren't taken."
        self._refuse(request_id, _INVALID_REQUEST, advice)
        return None

    def _refuse(self, request_id: object, code: int, text: str) -> None:
        self._outgoing.put(
            {"jsonrpc": "2.0", "id": request_id, "error": RequestError(code, text).to_error_obj()}
        )

    def _pass_to_loop(self, message: RpcMessage | None) -> None:
        # The loop may have closed.
        with suppress(RuntimeError):
            self._loop.call_soon_threadsafe(self._incoming.put_nowait, message)

    def _write_messages(self, sink: BinaryIO) -> None:
        try:
            while (message := self._outgoing.get()) is not None:
                sink.write(json.dumps(message, separators=(",", ":")).encode() + b"\n")
                sink.flush()
        except OSError:
            # The client has stopped reading, which ends the connection.
            self._pass_to_loop(None)
        with suppress(OSError):
            sink.close()


def _skip_rest_of_line(source: BinaryIO, start: bytes) -> None:
    piece = start
    while piece and not piece.endswith(b"\n"):
        piece = source.readline(2**20)


def _is_valid_id(value: object) -> bool:
    # `isinstance` would also accept True and False.
    return value is None or type(value) in (int, str)


def _is_request_or_response(message: RpcMessage) -> bool:
    if "method" in message:
        return isinstance(message["method"], str)
    return "id" in message and ("result" in message or isinstance(message.get("error"), dict))


def _id_at_start(line: bytes) -> object:
    """Return the id of a request that is too long to parse, or None if the id can't be found.

    The error reply needs the id, or the client would wait for an answer for ever. Clients put the id before
    the params, so it is enough to parse the part before those.
    """
    with suppress(ValueError, RecursionError):
        head = json.loads(line[:1000].partition(b'"params"')[0] + b'"params":0}')
        return head.get("id") if _is_valid_id(head.get("id")) else None
    return None


def _with_short_error(message: RpcMessage) -> RpcMessage:
    """Shorten the SDK's report of bad params, which repeats the whole input for each type that it tried."""
    error = message["error"]
    faults = (error["data"] or {}).get("errors")
    if not faults:
        return message
    summary = "; ".join(
        one_line(f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}")
        for fault in faults[:_MAX_LISTED_FAULTS]
    )
    return message | {"error": {"code": error["code"], "message": f"Invalid params. {summary}"}}
