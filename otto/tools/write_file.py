"""The `write_file` tool: create a file, or replace all of its content."""

import asyncio
from pathlib import Path
from typing import NoReturn

from otto.core.errors import ToolError
from otto.core.executor import FileInfo
from otto.core.messages import Json
from otto.core.models import ToolSpec
from otto.core.seen_versions import seen_digest
from otto.core.text import byte_size
from otto.core.tools import ToolContext
from otto.masking.finding import MASK
from otto.tools.base import field, schema, text_argument
from otto.tools.file_change import FileChangeTool, PlannedChange, content_digest


class WriteFile(FileChangeTool):
    """A tool that writes a whole file. It refuses to replace content that the model hasn't seen in full."""

    spec = ToolSpec(
        "write_file",
        "Create a file or replace all of it, making missing folders. To change part of one, use edit_file.",
        schema({"path": field("string"), "content": field("string")}),
    )

    # The hash of content that the user has asked Otto to replace. The model may overwrite a file with this
    # content without reading it first.
    may_replace: str | None = None

    async def plan(self, path: Path, arguments: Json, context: ToolContext) -> PlannedChange:
        from otto.files.edits import rewrite_content

        content = text_argument(arguments, "content")
        data = content.encode()
        name = self.workspace.display_name(path)
        if arguments["path"].endswith("/"):
            raise ToolError(f"{name}/ names a folder. Add the file's name; missing folders are made.")
        info = await self.executor.stat(path)
        if info is None:
            return PlannedChange(
                None, data, f"Created {name} ({byte_size(len(data))}).", content_digest(data)
            )
        before = await self.read_for_change(path, info)
        if before.strip() and before != data and content_digest(before) != self.may_replace:
            seen = context.seen(str(path))
            was_read = seen == content_digest(before)
            if not was_read and not await asyncio.to_thread(
                _was_shown_by_command, path, info, before, context
            ):
                _refuse_unseen(name, before, seen)
        after = await asyncio.to_thread(rewrite_content, before, content, context.secrets)
        format_note = "" if after == data or MASK in content else ", keeping its line endings and encoding"
        return PlannedChange(
            before, after, f"Replaced {name} ({byte_size(len(after))}){format_note}.", content_digest(after)
        )


def _was_shown_by_command(path: Path, info: FileInfo, content: bytes, context: ToolContext) -> bool:
    """Whether the model knows this content because a command printed it or wrote it."""
    from otto.files.encoding import decode_text
    from otto.files.masked_text import masked_part

    text = decode_text(content)
    return text is not None and context.shown_by_command(
        path.name, masked_part(text, context.secrets), info.modified_at
    )


def _refuse_unseen(name: str, content: bytes, seen: str | None) -> NoReturn:
    """Raise a `ToolError` that says in which way the model's knowledge of the file falls short."""
    from otto.files.encoding import encoding_of

    if seen is None and encoding_of(content) is None:
        raise ToolError(f"{name} is a binary file, which you can't have read. Choose another name.")
    if seen is None:
        raise ToolError(
            f"{name} exists ({byte_size(len(content))}), and you haven't read it. "
            "Read it with read_file before replacing it, or change a part with edit_file."
        )
    if seen_digest(seen) != content_digest(content):
        raise ToolError(f"{name} has changed since you last read it. Read it again before replacing it.")
    raise ToolError(
        f"You don't have all of {name} in view, so replacing it could lose the rest. "
        "Read all of its lines with read_file first, or change a part with edit_file."
    )
