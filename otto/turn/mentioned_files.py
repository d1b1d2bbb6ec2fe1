"""Finding the files and folders that the user's message names, so that they can be attached."""

import asyncio
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from otto.agent.turn_context import TurnContext
from otto.core.errors import ToolError
from otto.core.executor import Executor, FileInfo
from otto.execution.host import HostExecutor
from otto.execution.sandbox.policy import credential_paths
from otto.files.mentions import find_mentions, is_image_name, may_mention
from otto.files.path_text import check_path_text
from otto.files.similar_names import existing_spelling_in
from otto.files.workspace import Workspace
from otto.tools.read_file import ReadFile

# Only this many possible names in one message are looked up.
MAX_MENTIONS = 200


@dataclass(frozen=True)
class MentionedFile:
    """A file or folder that a message names, and that exists."""

    name: str
    # A `read_file` tool that can read this file, unless Otto hides the file or a rule denies it.
    reader: ReadFile
    info: FileInfo

    @property
    def is_image(self) -> bool:
        return is_image_name(self.name) and self.info.kind != "folder"

    @property
    def size(self) -> int:
        return self.info.size


class _PossibleLocation(NamedTuple):
    """A place where a named file may be."""

    path: Path
    executor: Executor
    # The session works in a container, but this path is on the user's own machine.
    is_outside_container: bool = False


async def find_mentioned_files(context: TurnContext, message: str) -> list[MentionedFile]:
    """The files that `message` names, in order and without repeats."""
    if not may_mention(message):
        return []
    mentions = await asyncio.to_thread(lambda: list(islice(find_mentions(message), MAX_MENTIONS)))
    files: dict[str, MentionedFile] = {}
    end_of_last_name = 0
    for mention in mentions:
        if mention.start < end_of_last_name:
            continue
        # A name can hold spaces, so it isn't clear where it ends. The first candidate that exists is taken.
        for name, end in mention.candidates:
            if file := await _look_up(context, name, allow_folder=mention.has_at_sign):
                files.setdefault(os.path.normpath(context.environment.execution.cwd / name), file)
                end_of_last_name = end
                break
    return list(files.values())


def read_file_tool(context: TurnContext) -> ReadFile | None:
    """The session's own `read_file`, if it has one."""
    tool = context.tools.get("read_file")
    return tool if isinstance(tool, ReadFile) else None


async def _look_up(context: TurnContext, name: str, *, allow_folder: bool) -> MentionedFile | None:
    for location in _possible_locations(context, name):
        try:
            check_path_text(name)
            path = await existing_spelling_in(location.executor, location.path)
            info = await location.executor.stat(path)
        except (ToolError, OSError):
            continue
        if info and (info.kind == "file" or (allow_folder and info.kind == "folder")):
            reader = read_file_tool(context)
            if not reader or location.is_outside_container or reader.workspace.on_host:
                reader = ReadFile(_workspace_reaching(context, path), location.executor)
            return MentionedFile(name, reader, info)
    return None


def _possible_locations(context: TurnContext, name: str) -> Iterator[_PossibleLocation]:
    """The places to look for `name`, in order.

    The first is where the file tools work. If that is a container, an image is also looked for on the user's
    own machine, because they may have dragged it into the terminal.
    """
    execution = context.environment.execution
    reader = read_file_tool(context)
    if not context.environment.attaches_anywhere:
        # Nothing outside the workspace is looked up, so a message can't even reveal whether a file exists.
        with suppress(ToolError):
            if reader:
                yield _PossibleLocation(reader.workspace.resolve(name), execution.base_executor)
        return
    path = Path(os.path.expanduser(name.replace("\0", "")))  # noqa: PTH111
    if reader or path.is_absolute():
        yield _PossibleLocation(execution.cwd / path, execution.base_executor)
    if execution.container_name and path.is_absolute() and is_image_name(name):
        yield _PossibleLocation(path, HostExecutor({}), is_outside_container=True)


def _workspace_reaching(context: TurnContext, path: Path) -> Workspace:
    """The workspace, widened to reach `path` if the user named something outside it.

    A path inside the workspace widens nothing, so a link in the workspace can't be used to read outside it.
    """
    workspace = _host_workspace(context)
    path_as_written = Path(os.path.normpath(path))
    if any(path_as_written.is_relative_to(folder) for folder in (workspace.root, *workspace.extra)):
        return workspace
    filesystem_root = Path(Path(os.path.realpath(path)).anchor)
    return replace(workspace, extra=(*workspace.extra, filesystem_root))


def _host_workspace(context: TurnContext) -> Workspace:
    """The file tools' workspace, if it is on this machine.

    Otherwise it is a new workspace on this machine, which hides Otto's home and the user's credentials.
    """
    reader = read_file_tool(context)
    if reader and reader.workspace.on_host:
        return reader.workspace
    environment = context.environment
    root = environment.output_folder if environment.execution.container_name else environment.execution.cwd
    hidden = (context.home.path, context.home.env_file, *credential_paths(context.router.config.env))
    return Workspace(root, hidden=hidden, rules=context.permissions.rules)
