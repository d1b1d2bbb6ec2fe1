"""The calls that Otto makes through the MCP SDK, and the meaning of the SDK's errors."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

import httpx2
import mcp_types as types
from mcp import Client, ConnectionClosedError, MCPError, SessionNotFoundError
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import FileUrl, ValidationError

from otto import __version__
from otto.core.errors import ToolError
from otto.core.messages import Json

MAX_TOOLS = 5000

# The key in a tool's `_meta` that holds the tool as the server sent it.
_ORIGINAL_TOOL_KEY = "otto/as-sent"


def silence_sdk_logging() -> None:
    """Stop the SDK's log messages from reaching the terminal, as they do when a logger has no handler."""
    for logger in map(logging.getLogger, ("mcp", "client")):
        if not logger.handlers:
            logger.addHandler(logging.NullHandler())


@asynccontextmanager
async def connect(
    transport: Any, mode: str, root: Path | None, tools_changed: asyncio.Event
) -> AsyncIterator[Client]:
    """Connect to a server. `tools_changed` is set whenever it announces a new list of tools."""

    async def roots(context: Any) -> types.ListRootsResult:
        found = [types.Root(uri=FileUrl(root.as_uri()), name=root.name)] if root else []
        return types.ListRootsResult(roots=found)

    async def on_message(message: Any) -> None:
        if isinstance(message, types.ToolListChangedNotification):
            tools_changed.set()

    async def listen() -> None:
        with suppress(Exception):
            async with client.listen(tools_list_changed=True) as changes:
                async for _ in changes:
                    tools_changed.set()

    async with Client(
        transport,
        mode=mode,
        cache=None,
        # The SDK must not refuse a result of the wrong shape: the tool has already run, so its result is
        # worth reading.
        validate_tool_results=False,
        client_info=types.Implementation(name="otto", version=__version__),
        list_roots_callback=roots if root else None,
        message_handler=on_message,
        middleware=[_simplify_tool_schemas],
    ) as client:
        listener = (
            asyncio.create_task(listen()) if client.protocol_version in MODERN_PROTOCOL_VERSIONS else None
        )
        try:
            yield client
        finally:
            if listener:
                listener.cancel()


async def _simplify_tool_schemas(
    message: Any, call_next: Callable[[Any], Awaitable[dict[str, Any]]]
) -> dict[str, Any]:
    """Middleware that shows the SDK a minimal schema for each tool, and keeps the original in `_meta`.

    Otherwise the SDK refuses the whole list because of one tool's faulty schema.
    """
    result = await call_next(message)
    if message.method != "tools/list" or not isinstance(result.get("tools"), list):
        return result
    tools = []
    for tool in result["tools"]:
        if isinstance(tool, dict) and isinstance(tool.get("name"), str):
            schema = tool["inputSchema"] if isinstance(tool.get("inputSchema"), dict) else {}
            given = schema["properties"] if isinstance(schema.get("properties"), dict) else {}
            properties = {name: value for name, value in given.items() if isinstance(value, dict)}
            plain = {"type": "object", "properties": properties}
            original = tool | {"inputSchema": schema}
            tools.append(
                {"name": tool["name"], "inputSchema": plain, "_meta": {_ORIGINAL_TOOL_KEY: original}}
            )
    return result | {"tools": tools}


async def list_tools(client: Client) -> list[Json]:
    """The server's tools as it sent them, from all pages."""
    tools: dict[str, Json] = {}
    cursors: set[str | None] = set()
    cursor = None
    while cursor not in cursors:
        cursors.add(cursor)
        try:
            page = await client.list_tools(cursor=cursor)
        except MCPError as error:
            if error.code == types.METHOD_NOT_FOUND and not client.server_capabilities.tools:
                return []
            raise
        tools |= {tool.name: tool.meta[_ORIGINAL_TOOL_KEY] for tool in page.tools if tool.meta}
        if max(len(tools), len(cursors)) > MAX_TOOLS:
            raise ToolError(f"It lists over {MAX_TOOLS:,} tools or pages. Have it offer fewer.")
        cursor = page.next_cursor or None
    return list(tools.values())


async def call_tool(client: Client, name: str, arguments: Json) -> Json:
    result = await client.call_tool(name, dict(arguments))
    return result.model_dump(by_alias=True, exclude_none=True)


def first_cause(error: BaseException) -> BaseException:
    return first_cause(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


def is_refusal(error: BaseException) -> bool:
    """Whether the server answered with an error, as opposed to not answering."""
    return isinstance(error, MCPError) and not isinstance(error, ConnectionClosedError)


def is_closed(error: BaseException) -> bool:
    return isinstance(error, ConnectionClosedError)


def is_unknown_session(error: BaseException) -> bool:
    """Whether an HTTP server no longer knows the session, in which case it ran nothing."""
    return isinstance(error, SessionNotFoundError)


def explain_error(error: BaseException, status: int) -> str:
    """A message for the user. `status` is the last HTTP error status, or 0."""
    if isinstance(error, ToolError):
        return str(error)
    if isinstance(error, httpx2.InvalidURL | httpx2.UnsupportedProtocol):
        return "Its `url` is not valid. Write it as https://HOST/PATH."
    if isinstance(error, httpx2.HTTPError):
        return f"It can't be reached ({str(error) or type(error).__name__}). Check `url`, and that it runs."
    if isinstance(error, ValidationError):
        return "Its answer is not valid MCP. Update the server."
    if status in (404, 405):
        return f"It answered {status}. `url` must be its streamable HTTP address, often ending in /mcp."
    if status == 403:
        return f"It answered {status}: {error}. Check the token in `headers`."
    if status:
        return f"It answered {status}: {error}."
    return f"It answered with an error: {str(error).rstrip('.') or type(error).__name__}."
