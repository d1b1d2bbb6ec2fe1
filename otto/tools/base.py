"""Base classes and helpers for tools: argument schemas, output limits and errors about paths."""

import asyncio
import posixpath
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from otto.core.errors import ToolError
from otto.core.executor import Executor, FileInfo
from otto.core.messages import Json
from otto.core.text import one_line, well_formed
from otto.core.tools import AgentTool, Effect, PermissionNeeds, ToolContext, TurnControl
from otto.files.workspace import Workspace

# The space that a result keeps free for its closing note, such as "12 more left out".
NOTE_BYTES = 300

# When a path doesn't exist, at most this many names in its folder are searched for a similar one.
_MAX_NAMES_COMPARED = 20_000


def schema(required: Mapping[str, Json], optional: Mapping[str, Json] | None = None) -> Json:
    """The JSON Schema of an object that has these properties and no others."""
    return {
        "type": "object",
        "properties": {**required, **(optional or {})},
        "required": list(required),
        "additionalProperties": False,
    }


def field(json_type: str, description: str = "", **limits: float) -> Json:
    """The JSON Schema of one argument. `limits` are keywords such as `minimum`."""
    definition: dict[str, object] = {"type": json_type}
    if description:
        definition["description"] = description
    return definition | limits


def text_argument(arguments: Json, name: str, *, allow_nul: bool = True) -> str:
    """A string argument, or "" if it is missing. Raises `ToolError` if it isn't valid Unicode."""
    text: str = arguments.get(name, "")
    if well_formed(text) != text:
        raise ToolError(f"`{name}` holds half of a surrogate pair. Send whole characters.")
    if not allow_nul and "\0" in text:
        raise ToolError(f"`{name}` holds a NUL character, which can't be passed on. Write it as an escape.")
    return text


def rows_that_fit(rows: Iterable[str], limit: int) -> list[str]:
    """As many of the first rows as fit in `limit` bytes, leaving space for a closing note."""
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
    """Turn an `OSError` into a `ToolError` that reads "Can't VERB NAME: cause"."""
    try:
        yield
    except (NotADirectoryError, FileExistsError):
        raise ToolError(f"Can't {verb} {one_line(name)}: a folder in that path is a file.") from None
    except OSError as error:
        raise ToolError(f"Can't {verb} {one_line(name, 100)}: {error.strerror or error}.") from None


class TurnControlTool(AgentTool):
    """Base class for a tool that acts on the turn itself. Later calls wait until it has finished."""

    def effect(self, arguments: Json) -> Effect:
        return Effect.READ

    def runs_alone(self, arguments: Json) -> bool:
        return True

    def control(self, context: ToolContext) -> TurnControl:
        assert context.control, "only a turn's own worker is offered this tool"
        return context.control


class FileTool(AgentTool):
    """Base class for a tool whose `path` argument names a file or folder in the workspace."""

    def __init__(self, workspace: Workspace, executor: Executor) -> None:
        self.workspace = workspace
        self.executor = executor

    def effect(self, arguments: Json) -> Effect:
        return Effect.READ

    def target(self, arguments: Json) -> str:
        return one_line(arguments.get("path") or ".")

    def permission_needs(self, arguments: Json) -> PermissionNeeds:
        """The path, for the permission rules.

        Deny rules see it both as written and as resolved. Allow rules see only the resolved path.
        """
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
        """The file or folder to search, and whether it is a folder.

        A file is checked against the deny rules here. For a folder, the caller must check each file in it.
        """
        path = await self.workspace.find(name or ".")
        if (info := await self.stat_existing(path)).kind != "folder":
            self.require_file(path, info)
            await self.require_readable(path)
        return path, info.kind == "folder"

    async def find_readable(self, name: str) -> Path:
        """Resolve a path. Raises `ToolError` if a deny rule forbids showing its content."""
        path = await self.workspace.find(name)
        await self.require_readable(path)
        return path

    async def require_readable(self, path: Path) -> None:
        """Raise `ToolError` if a deny rule forbids showing this file's content."""
        denied = await self.workspace.denied_among([path.as_posix()], self.spec.name)
        if denied:
            name = one_line(self.workspace.display_name(path))
            rule = next(iter(denied.values()))
            raise ToolError(f"The person has a rule against reading {name}, {rule}. Don't work around it.")

    async def stat_existing(self, path: Path) -> FileInfo:
        """The file's metadata. If it doesn't exist, raises a `ToolError` that suggests similar paths."""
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
        """Existing paths that the model may have meant. They differ from `path` in its first missing part."""
        from difflib import get_close_matches

        missing = path
        while missing != missing.parent and not await self.executor.stat(missing.parent):
            missing = missing.parent
        try:
            # This raises if the folder is outside the workspace, where no name may be revealed.
            self.workspace.resolve(str(missing.parent))
            siblings = (await self.executor.names(missing.parent))[:_MAX_NAMES_COMPARED]
        except (ToolError, OSError):
            return []
        by_lower_case = {name.lower(): name for name in siblings}
        suggestions = []
        for name in await asyncio.to_thread(get_close_matches, missing.name.lower(), by_lower_case):
            sibling = missing.with_name(by_lower_case[name])
            if self.workspace.is_hidden(str(sibling)):
                continue
            full_path = sibling / path.relative_to(missing)
            try:
                suggestion = full_path if await self.executor.stat(full_path) else sibling
                suggestions.append(self.workspace.display_name(suggestion))
            except OSError:
                continue
        return suggestions
