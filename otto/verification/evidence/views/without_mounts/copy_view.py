"""A view that is a copy of the workspace, at another path."""

import asyncio
import os
import threading
from collections.abc import Callable, Mapping
from contextlib import AsyncExitStack
from dataclasses import replace

from otto.core.cache_folders import is_cache
from otto.core.executor import Process
from otto.core.text import listing
from otto.core.uninterrupted import uninterrupted
from otto.execution.host import HostExecutor
from otto.verification.evidence.views.base import ViewedWorkspace, ViewRequest
from otto.verification.evidence.views.denied_files import without_denied_files
from otto.verification.evidence.views.without_mounts.area import ViewArea
from otto.verification.evidence.views.without_mounts.commands import ViewCommands, start_commands
from otto.verification.evidence.views.without_mounts.copy_folder import CopyFolder
from otto.verification.evidence.views.without_mounts.entries import PlannedEntry
from otto.verification.evidence.views.without_mounts.layout import CopyLayout
from otto.verification.evidence.views.without_mounts.leaks import edited_files, leaked_files
from otto.verification.evidence.views.without_mounts.plan import plan_copy
from otto.verification.evidence.views.without_mounts.probe import FileProbe, folder_records
from otto.verification.evidence.views.without_mounts.variables import command_for_copy, variables_for_copy


class CopyView:
    """An open view of a copy. It is a `FileView`. `open_copy` makes one."""

    is_frozen = True
    is_copy = True

    def __init__(
        self, request: ViewRequest, layout: CopyLayout, area: ViewArea, commands: ViewCommands
    ) -> None:
        self.root = layout.root
        self.scratch = area.scratch
        self.variables = commands.variables
        self._request = request
        self._layout = layout
        self._commands = commands
        self._probe = FileProbe(area.probe)

    def with_real_paths(self, text: str) -> str:
        return self._layout.with_real_paths(text)

    async def spawn(self, command: str, folder: str, variables: Mapping[str, str]) -> Process:
        layout = self._layout
        variables = await asyncio.to_thread(variables_for_copy, variables, layout, self._request.tree)
        command = self._probe.kept_in(command_for_copy(command, layout))
        return await self._commands.spawn(command, self.root / folder, self._probe.added_to(variables))

    async def doubt(self) -> str:
        records = await asyncio.to_thread(self._probe.records)
        if records is None:
            return "It ran in a copy of the workspace, and the record of the files that it used was lost."
        if leaked := await asyncio.to_thread(leaked_files, records["read"], self._request, self.root):
            names = listing(leaked, 3)
            return f"It ran in a copy of the workspace, but used the workspace's own version of {names}."
        return ""

    def write_files(
        self, folder: CopyFolder, workspace: ViewedWorkspace, is_cancelled: Callable[[], bool]
    ) -> None:
        """Write the copy and the probe. It blocks."""
        request, layout = self._request, self._layout
        assert workspace.tracker
        plan = plan_copy(request, layout, workspace.tracker.hidden, is_cancelled)
        # In the copy's own environments the probe doesn't depend on `PYTHONPATH`, which a script may replace.
        start_probe = PlannedEntry("text", self._probe.pth_line(), 0o644)
        for path in [path for path in plan.entries if path.endswith(f"{os.sep}site-packages")]:
            is_in_tree = os.path.relpath(path, layout.root) in request.tree.states
            if plan.entries[path].kind == "folder" and not is_in_tree:
                plan.entries[f"{path}{os.sep}zz_otto.pth"] = start_probe
        folder.update(plan, request.tree, is_cancelled)
        rebuilt = (workspace.root / path for path in request.on_disk.rebuilt if not is_cache(path))
        self._probe.install(
            {
                "real": folder_records([workspace.root]),
                "copy": folder_records([layout.root]),
                "dependencies": folder_records(rebuilt),
                "name": {path.rpartition("/")[2] for path in edited_files(request)},
                "area": folder_records([layout.folder]),
            }
        )


async def open_copy(
    workspace: ViewedWorkspace,
    request: ViewRequest,
    area: ViewArea,
    folder: CopyFolder,
    cleanup: AsyncExitStack,
) -> CopyView:
    """Make `folder` show the request's tree. `cleanup` ends the view's commands."""
    execution = workspace.execution
    assert isinstance(execution.base_executor, HostExecutor)
    layout = await asyncio.to_thread(
        CopyLayout, workspace.root, area.files, execution.base_executor.variables
    )
    own_folders = (area.files, area.scratch, area.probe)
    commands = await uninterrupted(
        start_commands(execution, request.reach, cleanup, own_folders=own_folders, copy_of=layout.copy_of)
    )
    view = CopyView(
        replace(request, tree=without_denied_files(request, commands.policy)), layout, area, commands
    )
    cancelled = threading.Event()
    writing = asyncio.ensure_future(asyncio.to_thread(view.write_files, folder, workspace, cancelled.is_set))
    try:
        await asyncio.shield(writing)
    finally:
        cancelled.set()
        await uninterrupted(asyncio.gather(writing, return_exceptions=True))
    return view
