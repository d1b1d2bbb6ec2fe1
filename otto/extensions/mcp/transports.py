"""The stdio and HTTP transports to an MCP server. Both limit how much a server may send."""

import asyncio
import threading
import time
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import asynccontextmanager, suppress
from typing import IO, Any

import anyio
import httpx2
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.message import SessionMessage
from mcp_types import jsonrpc_message_adapter

from otto.core.errors import ToolError
from otto.core.mcp_servers import McpServerConfig
from otto.core.text import byte_size
from otto.extensions.mcp.server_process import ServerProcess
from otto.net.http_client import new_client

MAX_MESSAGE_BYTES = 32 * 1024 * 1024
# A server is stopped if it prints more than this many lines in this many seconds.
FLOOD_LINES = 20_000
FLOOD_SECONDS = 10

_TOO_LARGE = f"It sent a message of over {byte_size(MAX_MESSAGE_BYTES)}. Ask it for less at a time."
_TOO_MANY_LINES = (
    f"It flooded Otto with over {FLOOD_LINES:,} lines in {FLOOD_SECONDS} s. Turn its logging down."
)
_NO_OAUTH = (
    "It answered 401: it wants a login, or refused the one given. Otto doesn't support OAuth. Get a token "
    'from the service and set a header: headers = { Authorization = "Bearer ${TOKEN}" }.'
)


@asynccontextmanager
async def stdio_transport(
    server: ServerProcess, on_lost: Callable[[str], None], on_other_output: Callable[[str], None]
) -> AsyncIterator[Any]:
    """Yield the read and write streams that the MCP SDK needs, connected to a process's pipes.

    `on_lost` gets the reason when the connection ends, or "" if the process's exit will explain it.
    `on_other_output` gets the first line that is not MCP.
    """
    loop = asyncio.get_running_loop()
    incoming_sender, incoming = anyio.create_memory_object_stream[SessionMessage | Exception](0)
    outgoing, outgoing_receiver = anyio.create_memory_object_stream[SessionMessage](16)

    def read(output: IO[bytes]) -> None:
        reason = ""
        reported_other_output = False
        # These errors mean that the MCP session or the event loop has closed.
        with suppress(RuntimeError, CancelledError, anyio.ClosedResourceError, anyio.BrokenResourceError):
            try:
                for line in _lines(output):
                    try:
                        # A server may print a banner with no newline, right before its first message.
                        message = jsonrpc_message_adapter.validate_json(
                            line[line.index("{") :], by_name=False
                        )
                    except ValueError:
                        if line.strip() and not reported_other_output:
                            loop.call_soon_threadsafe(on_other_output, line)
                            reported_other_output = True
                    else:
                        asyncio.run_coroutine_threadsafe(
                            incoming_sender.send(SessionMessage(message)), loop
                        ).result()
            except ToolError as error:
                reason = str(error)
            loop.call_soon_threadsafe(on_lost, reason)

    async def write() -> None:
        try:
            async for item in outgoing_receiver:
                text = item.message.model_dump_json(by_alias=True, exclude_unset=True)
                await server.process.write(f"{text}\n".encode())
        except (OSError, ValueError):
            on_lost("")

    async def wait_for_exit() -> None:
        await server.process.wait()
        # The last answer may still be in the pipe. Waiting for the pipe's end won't do, because a
        # child of the server can keep it open.
        await asyncio.sleep(2)
        on_lost("")

    threading.Thread(target=read, args=(server.process.take_stdout(),), daemon=True).start()
    tasks = [asyncio.create_task(write()), asyncio.create_task(wait_for_exit())]
    with incoming_sender, incoming, outgoing, outgoing_receiver:
        try:
            yield incoming, outgoing
        finally:
            for task in tasks:
                task.cancel()


def _lines(source: IO[bytes]) -> Iterator[str]:
    since = time.monotonic()
    count = 0
    with source:
        while line := source.readline(MAX_MESSAGE_BYTES + 1):
            if time.monotonic() - since > FLOOD_SECONDS:
                since = time.monotonic()
                count = 0
            if len(line) > MAX_MESSAGE_BYTES:
                raise ToolError(_TOO_LARGE)
            # A long line counts as several, so that a few huge lines are limited too.
            count += 1 + len(line) // (MAX_MESSAGE_BYTES // 1024)
            if count > FLOOD_LINES:
                raise ToolError(_TOO_MANY_LINES)
            yield line.decode(errors="replace")


@asynccontextmanager
async def http_transport(
    server: McpServerConfig, on_lost: Callable[[str], None], on_status: Callable[[int], None]
) -> AsyncIterator[Any]:
    """Yield the read and write streams that the MCP SDK needs, connected over HTTP.

    `on_status` gets each error status, as the SDK's errors leave it out.
    """

    async def inspect(response: httpx2.Response) -> None:
        if response.request.method == "POST":
            on_status(response.status_code if response.is_error else 0)
            if response.status_code == httpx2.codes.UNAUTHORIZED:
                on_lost(_NO_OAUTH)
        if "event-stream" not in response.headers.get("content-type", ""):
            assert isinstance(response.stream, httpx2.AsyncByteStream)
            response.stream = _SizeLimitedStream(response.stream, on_lost)

    for name, value in server.headers.items():
        if not f"{name}{value.strip()}".isascii() or not f"{name}{value.strip()}".isprintable():
            raise ToolError(f"Its header {name!a} holds a line break or an odd character. Copy it again.")
    async with new_client() as client:
        client.headers.update({"accept-encoding": "identity"})
        client.headers.update({name: value.strip() for name, value in server.headers.items()})
        client.event_hooks = {"response": [inspect]}
        async with streamable_http_client(
            server.url, http_client=client, max_sse_event_size=MAX_MESSAGE_BYTES
        ) as streams:
            yield streams


class _SizeLimitedStream(httpx2.AsyncByteStream):
    """A response body that ends the connection if it is larger than `MAX_MESSAGE_BYTES`."""

    def __init__(self, stream: httpx2.AsyncByteStream, on_lost: Callable[[str], None]) -> None:
        self._stream = stream
        self._on_lost = on_lost

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for piece in self._stream:
            size += len(piece)
            if size > MAX_MESSAGE_BYTES:
                self._on_lost(_TOO_LARGE)
                return
            yield piece

    async def aclose(self) -> None:
        await self._stream.aclose()
