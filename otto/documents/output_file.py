"""Choosing a document's file and saving it.

An existing file is replaced only if the user asked for that. If the workspace can't take the document, it
is saved in Otto's home.
"""

import asyncio
import os
import re
from contextlib import suppress
from itertools import count
from pathlib import Path, PurePosixPath

from otto.agent.loop_factory import new_direct_runner, new_permission_gate
from otto.agent.turn_context import TurnContext
from otto.core.errors import OttoError, ToolError
from otto.core.executor import FileInfo
from otto.core.steps import DOCUMENT_JOB
from otto.core.text import one_line, well_formed
from otto.documents.state import Outline, SaveResult
from otto.files import disk
from otto.tools.base import FileTool
from otto.tools.file_change import MAX_BYTES, content_digest
from otto.tools.write_file import WriteFile

_MARKDOWN_SUFFIXES = (".md", ".markdown", ".mdx", ".txt")
_INSTRUCTION_FILE_NAMES = ("agents.md", "claude.md", "skill.md")
# The longest file name that is made from a title.
_NAME_CHARS = 50
# The limit on the result of the `write_file` call that saves the document.
_RESULT_BYTES = 2000
# How many of the workspace's file names are shown to the model that plans the outline.
_MAX_LISTED = 40


class DocumentOutput:
    """Reads and writes a document's file, through the same workspace and executor as the file tools."""

    def __init__(self, turn_context: TurnContext) -> None:
        tool = turn_context.environment.tools.get("write_file")
        self._turn_context = turn_context
        self._tool = tool if isinstance(tool, FileTool) else None

    async def listing(self) -> list[str]:
        """Some of the file names at the top of the workspace, for the model that plans the outline."""
        with suppress(OSError):
            names = await self._tool.executor.names(self._tool.workspace.root) if self._tool else []
            return sorted(one_line(name, 60) for name in names if name[0] != ".")[:_MAX_LISTED]
        return []

    async def exists(self, name: str) -> bool:
        return await self._stat(name) is not None

    async def read(self, name: str) -> bytes | None:
        """A file's content, or None if it can't be read."""
        info = await self._stat(name)
        if self._tool and info and info.kind == "file" and info.size <= MAX_BYTES:
            with suppress(OSError, ToolError):
                pieces = self._tool.executor.read(await self._tool.find_readable(name))
                return b"".join([piece async for piece in pieces])
        return None

    async def choose_path(
        self, given: str, title: str, request: str, *, replace: bool
    ) -> tuple[str, str | None]:
        """Return the path to write, and the digest of the file there if it is to be replaced.

        A file is replaced only if the user's request names it and the planning model has set `replace`. The
        name alone is not enough, because a request also names the files to read.
        """
        path = PurePosixPath(one_line(given, 300).replace("\\", "/") or ".")
        mention = rf"(?<![\w./-])(?:\./)?{re.escape(str(path))}(?![\w/-]|\.\w)"
        named = bool(path.name and re.search(mention, request.replace("\\", "/"), re.ASCII))
        if not named and not _is_safe_name(path):
            path = PurePosixPath(f"{_slug(title)}.md")
        elif path.suffix.lower() not in _MARKDOWN_SUFFIXES and (path.suffix or not named):
            path = path.with_suffix(".md")
            named = False
        if named and replace:
            old = await self.read(str(path))
            if old is not None:
                return str(path), content_digest(old)
        return await self._unused_name(str(path)), None

    async def save(self, outline: Outline, text: str) -> SaveResult:
        """Save the document in the workspace or, if there is none, in the folder that `output_dir` sets.

        If neither is possible, the document is saved in Otto's home.
        """
        turn_context = self._turn_context
        path = outline.path
        why = "There is no workspace"
        if self._tool:
            old = await self.read(path)
            # The file may have appeared, or been edited, while the sections were written.
            if old is None or content_digest(old) not in (outline.replaces, content_digest(text.encode())):
                path = await self._unused_name(path)
            writer = WriteFile(self._tool.workspace, self._tool.executor)
            writer.may_replace = outline.replaces
            runner = new_direct_runner(
                turn_context,
                DOCUMENT_JOB,
                {writer.spec.name: writer},
                [new_permission_gate(turn_context)],
                max_result_bytes=_RESULT_BYTES,
            )
            result = await runner.call("write_file", {"path": path, "content": text})
            if result["ok"]:
                return SaveResult(path=path, why="")
            why = f"It could not go in {path} ({one_line(result['summary'] or result['outcome'])})"
        elif folder := self._output_dir():
            try:
                return SaveResult(
                    path=await asyncio.to_thread(_save_in_folder, folder, outline, text), why=why
                )
            except OSError as error:
                why = f"It could not go in OTTO_OUTPUT_DIR ({error.strerror or error})"
        return SaveResult(path=await self.save_in_home(outline, text), why=why)

    async def save_in_home(self, outline: Outline, text: str) -> str:
        """Save the text in Otto's home, in a file for this turn, and return its path."""
        name = (
            f"{_slug(PurePosixPath(outline.path).stem)}-turn-{self._turn_context.journal.entries[-1].turn}.md"
        )
        file = self._turn_context.environment.output_folder / name
        try:
            await asyncio.to_thread(disk.write_file, file, text.encode())
        except OSError as error:
            cause = f"Can't save the document in {file.parent}: {error.strerror or error}."
            raise OttoError(f'{cause} The text is safe in the session. Fix that, then say "go on".') from None
        return well_formed(str(file))

    async def read_saved(self, saved: SaveResult) -> bytes | None:
        if not saved.why:
            return await self.read(saved.path)
        # An imported log could name any path, so only output folders are read. Every session's folder is
        # allowed, because a fork's document is in the folder of the session that was forked.
        file = Path(os.path.normpath(saved.path))
        with suppress(OSError, ValueError):
            folders = filter(None, (self._turn_context.home.outputs, self._output_dir()))
            if any(file.is_relative_to(os.path.normpath(folder)) for folder in folders):
                return await asyncio.to_thread(file.read_bytes)
        return None

    def _output_dir(self) -> Path | None:
        name = self._turn_context.router.config.settings.output_dir
        return Path(os.path.expanduser(name)).absolute() if name else None  # noqa: PTH111

    async def _unused_name(self, name: str) -> str:
        stem, suffix = os.path.splitext(name)  # noqa: PTH122 (the name stays as it was written)
        numbers = count(2)
        while await self.exists(name):
            name = f"{stem}-{next(numbers)}{suffix}"
        return name

    async def _stat(self, name: str) -> FileInfo | None:
        with suppress(OSError, ToolError):
            return (
                await self._tool.executor.stat(await self._tool.workspace.find(name)) if self._tool else None
            )
        return None


def _save_in_folder(folder: Path, outline: Outline, text: str) -> str:
    """Save the text in a folder under an unused name, and return its path."""
    stem = _slug(PurePosixPath(outline.path).stem)
    file = folder / f"{stem}.md"
    numbers = count(2)
    while os.path.lexists(file):
        file = folder / f"{stem}-{next(numbers)}.md"
    disk.write_file(file, text.encode())
    return well_formed(str(file))


def _is_safe_name(path: PurePosixPath) -> bool:
    """Whether a model may choose this path: it is not hidden, and no agent reads it as instructions."""
    plain = all(re.fullmatch(r"\w[\w .-]{0,60}", part) for part in path.parts)
    return plain and bool(path.name) and f"{path.stem.lower()}.md" not in _INSTRUCTION_FILE_NAMES


def _slug(title: str) -> str:
    slug = "-".join(re.findall(r"\w+", title.lower()))[:_NAME_CHARS].strip("-")
    return slug if slug and f"{slug}.md" not in _INSTRUCTION_FILE_NAMES else "document"
