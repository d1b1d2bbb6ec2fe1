"""Shared code for the tools that ask another model, such as `view_image` and `complete_code`."""

import asyncio
from contextlib import aclosing
from pathlib import Path
from typing import NamedTuple

from otto.core.errors import ConfigError, Fault, ProviderError, ToolError
from otto.core.messages import Json
from otto.core.models import Reply, Request
from otto.core.text import byte_size, plural, well_formed
from otto.core.tools import Effect, PermissionNeeds, ToolContext
from otto.routing.budget import OverBudget
from otto.tools.base import FileTool, field, reporting_os_errors, schema
from otto.tools.optional import OptionalTool, ToolDependencies
from otto.tools.read_file import ReadFile

MAX_CODE_BYTES = 8 * 2**20
# How much text is sent from each side of the cursor. Code models have windows of 32K tokens, and a local one
# may have less.
CONTEXT_CHARS = 12_000

CURSOR_SCHEMA = schema({"path": field("string"), "line": field("integer")}, {"column": field("integer")})

# For these, the provider error's own advice is more useful than "choose another model".
_FAULTS_WITH_OWN_FIX = (Fault.AUTH, Fault.TLS, Fault.PROXY, Fault.UNREACHABLE)


class TextAtCursor(NamedTuple):
    """A file's display name, and its text on each side of a cursor."""

    name: str
    before: str
    after: str


async def ask_seat(context: ToolContext, seat: str, request: Request) -> Reply:
    """Send a request to a seat's model. Every failure becomes a `ToolError`, so only this call fails.

    That includes running out of budget. The agent loop checks the budget itself, and ends the turn.
    """
    assert context.caller
    try:
        reply = await context.caller.call(seat, request, lambda delta: None)
    except ProviderError as error:
        general_fix = (
            f"Go on without it. The person can choose another model: otto route {seat} --pin ENDPOINT:MODEL"
        )
        fix = error.fix if error.fault in _FAULTS_WITH_OWN_FIX else general_fix
        raise ToolError(f"The {seat} seat failed. {error.cause} {fix}") from None
    except (OverBudget, ConfigError) as error:
        raise ToolError(f"The {seat} seat gave no answer. {error}") from None
    if reply.stop == "refusal":
        raise ToolError(f"{reply.message.model} declined to answer. Ask in another way, or go on without it.")
    return reply


async def read_whole_file(files: FileTool, name: str, max_bytes: int) -> tuple[Path, bytes]:
    """A file's path and content. Raises `ToolError` if it may not be read, or is over `max_bytes`."""
    data = bytearray()
    with reporting_os_errors("read", name):
        path = await files.find_readable(name)
        files.require_file(path, await files.stat_existing(path))
        async with aclosing(files.executor.read(path)) as chunks:
            async for chunk in chunks:
                data += chunk
                if len(data) > max_bytes:
                    shown = files.workspace.display_name(path)
                    raise ToolError(
                        f"{shown} is over the limit of {byte_size(max_bytes)}. Use a smaller copy."
                    )
    return path, bytes(data)


class ModelBackedFileTool(OptionalTool):
    """Base class for a tool that shows one file to a model. It reads only what `read_file` may read."""

    def __init__(self, dependencies: ToolDependencies) -> None:
        super().__init__(dependencies)
        self.files = ReadFile(dependencies.workspace, dependencies.environment.base_executor)

    def effect(self, arguments: Json) -> Effect:
        return Effect.READ

    def target(self, arguments: Json) -> str:
        return self.files.target(arguments) + (f":{arguments['line']}" if "line" in arguments else "")

    def permission_needs(self, arguments: Json) -> PermissionNeeds:
        return self.files.permission_needs(arguments)

    async def split_at_cursor(self, arguments: Json, context: ToolContext) -> TextAtCursor:
        """Split the file at `line` and `column`. Secrets are masked, and CRLF line endings become LF."""
        from otto.files.encoding import decode_text
        from otto.files.masked_text import masked_part

        path, data = await read_whole_file(self.files, arguments["path"], MAX_CODE_BYTES)
        name = self.files.workspace.display_name(path)
        line = arguments["line"]
        text = await asyncio.to_thread(decode_text, data)
        if text is None or "\0" in text:
            raise ToolError(f"{name} is a binary file. Name a text file.")
        text = well_formed(text).removeprefix("\ufeff").replace("\r\n", "\n")
        text = await asyncio.to_thread(masked_part, text, context.secrets)
        lines = text.split("\n")
        if not 1 <= line <= len(lines):
            raise ToolError(f"`line` must be from 1 to {len(lines)} in {name}.")
        width = len(lines[line - 1])
        column = arguments.get("column", width + 1)
        if not 1 <= column <= width + 1:
            raise ToolError(
                f"Line {line} has {plural(width, 'character')}, so `column` is from 1 to {width + 1}."
            )
        line_start = sum(len(earlier_line) + 1 for earlier_line in lines[: line - 1])
        offset = line_start + column - 1
        return TextAtCursor(name, text[:offset], text[offset:])
