"""What the tools share."""

import asyncio
import posixpath
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from otto.core.errors import ToolError
from otto.core.executor import Executor, FileInfo
from otto.core.messages import Json
from otto.core.text import one_line, well_formed
from otto.core.tools import Effect, PermissionNeeds, Tool, ToolContext, TurnControl
from otto.files.workspace import Workspace

# Room kept in a result for the closing note.
NOTE_BYTES = 300


def schema(required: Mapping[str, Json], optional: Mapping[str, Json] | None = None) -> Json:
    return {
        "type": "object",
        "properties": {**required, **(optional or {})},
        "required": list(required),
        "additionalProperties": False,
    }


def field(kind: str, description: str = "", **limits: float) -> Json:
    return {"type": kind} | ({"description": description} if description else {}) | limits


def text_argument(arguments: Json, name: str, *, allow_nul: bool = True) -> str:
    text: str = arguments.get(name, "")
    if well_formed(text) != text:
        raise ToolError(f"`{name}` holds half of a surrogate pair. Send whole characters.")
    if not allow_nul and "\0" in text:
        raise ToolError(f"`{name}` holds a NUL character, which can't be passed on. Write it as an escape.")
    return text


def rows_that_fit(rows: Iterable[str], limit: int) -> list[str]:
    """The first rows, as many as leave room for a note within `limit` bytes."""
    kept = []
    bytes_left = limit - NOTE_BYTES
    for row in map(well_formed, rows):
        bytes_left -= len(row.encode()) + 1
        if bytes_left < 0:
            break
        kept.append(row)
    return kept


@contextmanager
def reporting_os_errors(verb: str, name: str) -> Iterator[None]:
    try:
        yield
    except (NotADirectoryError, FileExistsError):
        raise ToolError(f"Can't {verb} {one_line(name)}: a folder in that path is a file.") from None
    except OSError as error:
        raise ToolError(f"Can't {verb} {one_line(name, 100)}: {error.strerror or error}.") from None


class TurnControlTool(Tool):
    """It acts on the turn, not on any file. Calls that follow it come after it."""

    def effect(self, arguments: Json) -> Effect:
        return Effect.READ

    def runs_alone(self, arguments: Json) -> bool:
        return True

    def control(self, context: ToolContext) -> TurnControl:
        assert context.control, "only a turn's own worker is offered this tool"
        return context.control


class FileTool(Tool):
    def __init__(self, workspace: Workspace, executor: Executor) -> None:
        self.workspace = workspace
        self.executor = executor

    def effect(self, arguments: Json) -> Effect:
        return Effect.READ

    def target(self, arguments: Json) -> str:
        return one_line(arguments.get("path") or ".")

    def permission_needs(self, arguments: Json) -> PermissionNeeds:
        """A deny rule catches the path as written and as it resolves; an allow rule only the latter."""
        name = arguments.get("path") or "."
        try:
            path = self.workspace.resolve(name)
        except ToolError:
            return PermissionNeeds(spellings=(name,), inside_parts=(name,))
        shown = self.workspace.relative_name(path)
        return PermissionNeeds(
            spellings=(posixpath.normpath(name), shown, path.as_posix()), inside_parts=(shown,)
        )

    async def find_search_root(self, name: str) -> tuple[Path, bool]:
        """The path, and whether it is a folder. The caller must check a folder's files against the rules."""
        path = await self.workspace.find(name or ".")
        if (info := await self.stat_existing(path)).kind != "folder":
            self.require_file(path, info)
            await self.require_readable(path)
        return path, info.kind == "folder"

    async def find_readable(self, name: str) -> Path:
        """The path of a file whose content the call may show."""
        path = await self.workspace.find(name)
        await self.require_readable(path)
        return path

    async def require_readable(self, path: Path) -> None:
        for rule in (await self.workspace.denied_among([path.as_posix()], self.spec.name)).values():
            raise ToolError(
                f"The person has a rule against reading {one_line(self.workspace.display_name(path))}, {rule}. "
                "Don't work around it."
            )

    async def stat_existing(self, path: Path) -> FileInfo:
        if info := await self.executor.stat(path):
            return info
        similar = await self._similar_paths(path)
        advice = (
            f"Did you mean {' or '.join(similar)}?" if similar else "Use list_files to see what is there."
        )
        raise ToolError(f"{one_line(self.workspace.display_name(path), 120)} does not exist. {advice}")

    def require_file(self, path: Path, info: FileInfo) -> None:
        if info.kind != "file":
            advice = " Name a file in it; list_files shows them." if info.kind == "folder" else ""
            raise ToolError(
                f"{self.workspace.display_name(path)} is a {info.kind}, not a regular file.{advice}"
            )

    async def _similar_paths(self, path: Path) -> list[str]:
        """Paths that differ from `path` in its first missing part."""
        from difflib import get_close_matches

        missing = path
        while missing != missing.parent and not await self.executor.stat(missing.parent):
            missing = missing.parent
        try:
            self.workspace.resolve(str(missing.parent))
            names = {name.lower(): name for name in (await self.executor.names(missing.parent))[:20_000]}
        except (ToolError, OSError):
            return []
        similar_names = await asyncio.to_thread(get_close_matches, missing.name.lower(), names)
        options = [missing.with_name(names[name]) for name in similar_names]
        found = []
        for option in options:
            if not self.workspace.is_hidden(str(option)):
                full_path = option / path.relative_to(missing)
                try:
                    found.append(
                        self.workspace.display_name(
                            full_path if await self.executor.stat(full_path) else option
                        )
                    )
                except OSError:
                    continue
        return found
