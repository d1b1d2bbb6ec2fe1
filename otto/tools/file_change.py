"""What the tools that change a file share: plan the change, then show it or make it."""

import asyncio
import hashlib
import os
from abc import abstractmethod
from dataclasses import dataclass, replace
from pathlib import Path

from otto.core.errors import ToolError
from otto.core.executor import FileInfo
from otto.core.messages import Json
from otto.core.text import byte_size, listing
from otto.core.tools import Effect, PermissionNeeds, Preview, ToolContext, ToolOutput
from otto.files.diffs import Diff, unified_diff
from otto.masking.finding import MASK
from otto.tools.base import FileTool, reporting_os_errors

MAX_BYTES = 32 * 1024 * 1024


@dataclass(frozen=True)
class PlannedChange:
    """`seen` is what the model then knows of the file, and None if it has missed a change."""

    before: bytes | None
    after: bytes
    report: str
    seen: str | None
    show_diff: bool = False


def content_digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _is_under_git(reach: PermissionNeeds) -> bool:
    """Git runs what its hooks and configuration name, even for a read-only command."""
    return any(".git" in part.lower().split("/") for part in reach.spellings)


class FileChangeTool(FileTool):
    @abstractmethod
    async def plan(self, path: Path, arguments: Json, context: ToolContext) -> PlannedChange: ...

    def effect(self, arguments: Json) -> Effect:
        return Effect.WORKSPACE

    def writes(self, arguments: Json) -> tuple[Path, ...]:
        try:
            path = self.workspace.resolve(arguments["path"], write=True)
        except ToolError:
            return ()
        return (path, *self.workspace.hard_links(path).inside)

    def permission_needs(self, arguments: Json) -> PermissionNeeds:
        """Changing a file changes its hard links too, so a rule on one of them applies."""
        reach = super().permission_needs(arguments)
        links = self.writes(arguments)[1:]
        names = (*map(self.workspace.relative_name, links), *(link.as_posix() for link in links))
        reach = replace(reach, spellings=reach.spellings + names)
        if not self.workspace.on_host:
            return reach
        if _is_under_git(reach):
            why = "Git runs what is in .git, and undo doesn't cover it."
        elif kind := self._kind_that_runs_later(arguments):
            why = f"This is {kind}. What it says can run later by itself, outside the sandbox."
        else:
            return reach
        return replace(reach, outside_reason=why, outside_parts=reach.inside_parts)

    def _kind_that_runs_later(self, arguments: Json) -> str:
        from otto.files.run_later import RunLaterClassifier

        paths = self.writes(arguments)
        if not paths:
            return ""
        run_later = RunLaterClassifier((self.workspace.root, *self.workspace.extra), self.workspace.environ)
        as_written = Path(os.path.normpath(self.workspace.root / arguments["path"]))
        return next(filter(None, map(run_later.kind_of, (*paths, as_written))), "")

    def scopes(self, arguments: Json, reach: PermissionNeeds) -> tuple[str, ...]:
        if reach.outside_reason or _is_under_git(reach) or not self.writes(arguments):
            return (f"edit {reach.inside_parts[0]}",)
        return ("edit files in the workspace",)

    async def preview(self, arguments: Json, context: ToolContext) -> Preview:
        _, _, diff = await self.prepare(arguments, context)
        return Preview(diff.text, "diff")

    async def run(self, arguments: Json, context: ToolContext) -> ToolOutput:
        path, plan, diff = await self.prepare(arguments, context)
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
        return b"".join([piece async for piece in self.executor.read(path)])

    async def prepare(self, arguments: Json, context: ToolContext) -> tuple[Path, PlannedChange, Diff]:
        with reporting_os_errors("change", arguments["path"]):
            path = await self.workspace.find(arguments["path"], write=True)
            plan = await self.plan(path, arguments, context)
        name = self.workspace.display_name(path)
        return (
            path,
            plan,
            await asyncio.to_thread(unified_diff, name, plan.before, plan.after, context.secrets),
        )
