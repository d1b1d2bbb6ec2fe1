"""Choosing between the workspace itself and a copy, for each view."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from pathlib import Path

from otto.core.uninterrupted import uninterrupted, uninterrupted_cleanup
from otto.storage.folders import remove_tree
from otto.verification.evidence.views.base import FileView, ViewedWorkspace, ViewRequest, unavailable
from otto.verification.evidence.views.compiled_python import untrusted_compiled_files
from otto.verification.evidence.views.locked_folder import remove_quietly
from otto.verification.evidence.views.without_mounts.area import ViewArea
from otto.verification.evidence.views.without_mounts.commands import (
    can_isolate,
    has_running_commands,
    is_confined,
    start_commands,
)
from otto.verification.evidence.views.without_mounts.copy_folder import CopyFolder
from otto.verification.evidence.views.without_mounts.copy_view import open_copy
from otto.verification.evidence.views.without_mounts.in_place import (
    InPlaceView,
    StartedCommand,
    open_in_place,
)

# A trial (see `in_place.py`) may have to build the project first, so it gets this long beyond twice the time
# of the run.
_EXTRA_TRIAL_SECONDS = 30


class ViewsWithoutMounts:
    """Makes views that need no mounts, one at a time. It is a `FileViews`."""

    def __init__(self, workspace: ViewedWorkspace) -> None:
        self._workspace = workspace
        self._kept: tuple[ViewArea, CopyFolder] | None = None

    @property
    def can_isolate(self) -> bool:
        return can_isolate(self._workspace.execution)

    @asynccontextmanager
    async def open(self, request: ViewRequest) -> AsyncIterator[FileView]:
        workspace = self._workspace
        async with uninterrupted_cleanup() as cleanup, AsyncExitStack() as in_place:
            view: FileView
            try:
                area, folder = await uninterrupted(asyncio.to_thread(self._prepare_area))
                cleanup.push_async_callback(asyncio.to_thread, remove_quietly, area.scratch)
                if not workspace.tracker:
                    view = await uninterrupted(self._open_unrecorded(request, area, cleanup))
                elif await self._prepare_to_run_in_place(request):
                    trial = partial(self._paths_changed_in_copy, request, area, folder)
                    view = await in_place.enter_async_context(
                        open_in_place(workspace, request, area, trial, is_observed=self._is_observed(request))
                    )
                else:
                    view = await open_copy(workspace, request, area, folder, cleanup)
            except OSError as error:
                raise unavailable(error) from error
            yield view

    async def close(self) -> None:
        kept, self._kept = self._kept, None
        if kept:
            await uninterrupted(asyncio.to_thread(kept[0].remove))

    def _prepare_area(self) -> tuple[ViewArea, CopyFolder]:
        """The turn's area, with an empty scratch folder, and the folder for its copy. It blocks."""
        if not self._kept:
            area = ViewArea(self._workspace.storage, (self._workspace.root, *self._workspace.extra_folders))
            self._kept = area, CopyFolder(area.files)
            area.remove_forgotten_folders()
        area, _ = self._kept
        remove_tree(area.scratch)
        area.scratch.mkdir()
        return self._kept

    def _is_observed(self, request: ViewRequest) -> bool:
        """Whether the sandbox will report each of the command's writes."""
        execution = self._workspace.execution
        return is_confined(execution, request.reach) and execution.confinement.reports_writes

    async def _prepare_to_run_in_place(self, request: ViewRequest) -> bool:
        """Get the workspace ready for the command. Returns False if the command needs a copy instead."""
        if not request.may_run_in_place or request.expects_edits or request.reach == "isolated":
            return False
        # A background job's changes belong to the turn, and couldn't be told from the command's.
        if request.tree.hash != request.on_disk.hash or has_running_commands(self._workspace.execution):
            return False
        # Only a copy can give a file the time that build tools need to see.
        if request.on_disk.arrival_times:
            return False
        assert self._workspace.tracker
        if not self._is_observed(request) and await self._workspace.tracker.undo_obstacle(None):
            return False
        return await asyncio.to_thread(self._remove_untrusted_compiled_files, request)

    def _remove_untrusted_compiled_files(self, request: ViewRequest) -> bool:
        """Delete them, since Python makes them again. Returns False if one can't be deleted."""
        for path in untrusted_compiled_files(request, self._workspace.session_began_ns):
            if not path.endswith(".pyc"):
                return False
            try:
                (self._workspace.root / path).unlink(missing_ok=True)
            except OSError:
                return False
        return True

    async def _open_unrecorded(
        self, request: ViewRequest, area: ViewArea, cleanup: AsyncExitStack
    ) -> FileView:
        """A view for a session with no workspace, which has no files to show or to put back."""
        execution = self._workspace.execution
        commands = await start_commands(execution, request.reach, cleanup, own_folders=(area.scratch,))
        return InPlaceView(self._workspace.root, area.scratch, commands, None)

    async def _paths_changed_in_copy(
        self,
        request: ViewRequest,
        area: ViewArea,
        folder: CopyFolder,
        started: StartedCommand,
        seconds: float,
    ) -> set[Path]:
        """Make a trial of a command that took `seconds`. Returns the real paths of what it changed."""
        async with uninterrupted_cleanup() as cleanup:
            view = await open_copy(self._workspace, request, area, folder, cleanup)
            process = await view.spawn(*started)
            with suppress(TimeoutError):
                async with asyncio.timeout(2 * seconds + _EXTRA_TRIAL_SECONDS):
                    while await process.read():
                        pass
        changed = map(Path, await asyncio.to_thread(folder.changed_paths))
        root = self._workspace.root
        return {root / path.relative_to(view.root) for path in changed if path.is_relative_to(view.root)}
