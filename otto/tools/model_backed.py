"""What the tools that call a seat share."""

import asyncio
from contextlib import aclosing
from pathlib import Path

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
# On each side of the cursor. The models' windows are 32K tokens, and a local one's may be less.
CONTEXT_CHARS = 12_000

CURSOR_SCHEMA = schema({"path": field("string"), "line": field("integer")}, {"column": field("integer")})

_FAULTS_WITH_OWN_FIX = (Fault.AUTH, Fault.TLS, Fault.PROXY, Fault.UNREACHABLE)


async def ask_seat(context: ToolContext, seat: str, request: Request) -> Reply:
    """A failure is the call's alone. A spent budget is found again by the loop, which ends the turn."""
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
    data = bytearray()
    with reporting_os_errors("read", name):
        path = await files.find_readable(name)
        files.require_file(path, await files.stat_existing(path))
        async with aclosing(files.executor.read(path)) as pieces:
            async for piece in pieces:
                data += piece
                if len(data) > max_bytes:
                    shown = files.workspace.display_name(path)
                    raise ToolError(
                        f"{shown} is over the limit of {byte_size(max_bytes)}. Use a smaller copy."
                    )
    return path, bytes(data)


class ModelBackedFileTool(OptionalTool):
    """It shows one file to its seat, within the bounds that read_file has."""

    def __init__(self, dependencies: ToolDependencies) -> None:
        super().__init__(dependencies)
        self.files = ReadFile(dependencies.workspace, dependencies.environment.base_executor)

    def effect(self, arguments: Json) -> Effect:
        return Effect.READ

    def target(self, arguments: Json) -> str:
        return self.files.target(arguments) + (f":{arguments['line']}" if "line" in arguments else "")

    def permission_needs(self, arguments: Json) -> PermissionNeeds:
        return self.files.permission_needs(arguments)

    async def split_at_cursor(self, arguments: Json, context: ToolContext) -> tuple[str, str, str]:
        """The file's name, and its masked text on each side of `line` and `column`, with plain newlines."""
        from otto.files.encoding import decode_text
        from otto.files.masked_text import masked_part

        path, data = await read_whole_file(self.files, arguments["path"], MAX_CODE_BYTES)
        name, line = self.files.workspace.display_name(path), arguments["line"]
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
        offset = sum(map(len, lines[: line - 1])) + line - 1 + column - 1
        return name, text[:offset], text[offset:]
