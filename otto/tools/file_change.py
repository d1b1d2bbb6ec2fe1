"""The base class of `write_file` and `edit_file`. It works out a change, then previews or writes it."""

import asyncio
import hashlib
import os
from abc import abstractmethod
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from otto.core.errors import ToolError
from otto.core.executor import FileInfo
from otto.core.messages import Json
from otto.core.text import byte_size, listing
from otto.core.tools import Effect, PermissionNeeds, Preview, ToolContext, ToolOutput
from otto.masking.finding import MASK
from otto.tools.base import FileTool, reporting_os_errors

if TYPE_CHECKING:
    from otto.files.diffs import Diff

MAX_BYTES = 32 * 1024 * 1024


class PlannedChange(NamedTuple):
    """A change to one file that has been worked out but not yet written."""

    # None if the file doesn't exist yet.
    before: bytes | None
    after: bytes
    # What the model is told once the change is made.
    report: str
    # How much of the changed file the model has seen, in the format of `otto.core.seen_versions`. It is None
    # if the file also has someone else's change, which the model hasn't seen.
    seen: str | None
    # Whether the result includes the diff, so that the model can check it.
    show_diff: bool = False


def content_digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _is_under_git(needs: PermissionNeeds) -> bool:
    """Whether the path is inside a `.git` folder.

    That needs approval because Git runs what its hooks and configuration name, even in a read-only command.
    """
    return any(".git" in part.lower().split("/") for part in needs.spellings)


class FileChangeTool(FileTool):
    """Base class for a tool that changes one file. A subclass only has to implement `plan`."""

    @abstractmethod
    async def plan(self, path: Path, arguments: Json, context: ToolContext) -> PlannedChange:
        """Work out the file's new content without writing it. Raises `ToolError` to refuse the change."""

    def effect(self, arguments: Json) -> Effect:
        return Effect.WORKSPACE

    def writes(self, arguments: Json) -> tuple[Path, ...]:
        """The file, followed by its other hard links in the workspace. Empty if the path is refused."""
        try:
            path = self.workspace.resolve(arguments["path"], write=True)
        except ToolError:
            return ()
        return (path, *self.workspace.hard_links(path).inside)

    def permission_needs(self, arguments: Json) -> PermissionNeeds:
        """The file and its hard links, for the permission rules. Changing a file changes those links too."""
        needs = super().permission_needs(arguments)
        links = self.writes(arguments)[1:]
        names = (*map(self.workspace.relative_name, links), *(link.as_posix() for link in links))
        needs = replace(needs, spellings=needs.spellings + names)
        if not self.workspace.on_host:
            return needs
        if _is_under_git(needs):
            reason = "This file is in .git. Git can run what is written there, and undo can't restore it."
        elif kind := self._kind_that_runs_later(arguments):
            reason = f"This is {kind}. What it says can run later by itself, outside the sandbox."
        else:
            return needs
        return replace(needs, outside_reason=reason, outside_parts=needs.inside_parts)

    def _kind_that_runs_later(self, arguments: Json) -> str:
        """If something outside the sandbox may later run this file, what kind of file it is. Otherwise ""."""
        from otto.files.run_later import RunLaterClassifier

        paths = self.writes(arguments)
        if not paths:
            return ""
        run_later = RunLaterClassifier((self.workspace.root, *self.workspace.extra), self.workspace.environ)
        as_written = Path(os.path.normpath(self.workspace.root / arguments["path"]))
        return next(filter(None, map(run_later.kind_of, (*paths, as_written))), "")

    def scopes(self, arguments: Json, needs: PermissionNeeds) -> tuple[str, ...]:
        if needs.outside_reason or _is_under_git(needs) or not self.writes(arguments):
            return (f"edit {needs.inside_parts[0]}",)
        return ("edit files in the workspace",)

    async def preview(self, arguments: Json, context: ToolContext) -> Preview:
        path, plan = await self._resolve_and_plan(arguments, context)
        diff = await self._diff(path, plan, context)
        return Preview(diff.text, "diff")

    async def run(self, arguments: Json, context: ToolContext) -> ToolOutput:
        path, plan = await self._resolve_and_plan(arguments, context)
        diff = await self._diff(path, plan, context)
        name = self.workspace.display_name(path)
        seen = {str(path): plan.seen} if plan.seen else {}
        if plan.after == plan.before:
            return ToolOutput(f"{name} already has this content.", summary="unchanged", seen=seen)
        with reporting_os_errors("write", name):
            links = await self.workspace.write(self.executor, path, plan.after)
        linked = [self.workspace.display_name(link) for link in links.inside]
        lines = [plan.report]
        if linked:
            lines.append(f"Its hard links changed with it: {listing(linked)}.")
        if links.outside:
            lines.append(
                "It was also a hard link to a file outside the workspace, as in a package store. "
                "It is now a copy of its own, and that file is unchanged."
            )
        if plan.show_diff:
            lines.append(diff.text)
        if plan.after.count(MASK.encode()) > (plan.before or b"").count(MASK.encode()):
            lines.append(
                f"{MASK} was written as plain text. If it stands for a key, copy that with a command."
            )
        changed = (name, *linked)
        return ToolOutput("\n".join(lines), summary=diff.summary, diff=diff.text, changed=changed, seen=seen)

    async def read_for_change(self, path: Path, info: FileInfo) -> bytes:
        """The file's present content. Raises `ToolError` if this tool can't or mustn't change it."""
        self.require_file(path, info)
        await self.require_readable(path)
        name = self.workspace.display_name(path)
        if not info.writable:
            raise ToolError(f"{name} is read-only. Ask the person before changing its permissions.")
        if info.size > MAX_BYTES:
            raise ToolError(
                f"{name} is {byte_size(info.size)}, over this tool's limit of {byte_size(MAX_BYTES)}. "
                "Change it with a command."
            )
        return b"".join([chunk async for chunk in self.executor.read(path)])

    async def _resolve_and_plan(self, arguments: Json, context: ToolContext) -> tuple[Path, PlannedChange]:
        with reporting_os_errors("change", arguments["path"]):
            path = await self.workspace.find(arguments["path"], write=True)
            return path, await self.plan(path, arguments, context)

    async def _diff(self, path: Path, plan: PlannedChange, context: ToolContext) -> "Diff":
        from otto.files.diffs import unified_diff

        name = self.workspace.display_name(path)
        return await asyncio.to_thread(unified_diff, name, plan.before, plan.after, context.secrets)
