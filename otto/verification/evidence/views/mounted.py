"""Views at the workspace's own path, made with overlay mounts in a bubblewrap sandbox of their own."""

import asyncio
import os
import shlex
import sys
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from otto.core.executor import Process
from otto.core.uninterrupted import uninterrupted, uninterrupted_cleanup
from otto.execution.sandbox.environment import SandboxEnvironment
from otto.execution.sandbox.policy import SandboxPolicy
from otto.verification.evidence.file_tree import FileTree
from otto.verification.evidence.views.base import ViewedWorkspace, ViewRequest, ViewUnavailable, unavailable
from otto.verification.evidence.views.compiled_python import untrusted_compiled_files
from otto.verification.evidence.views.denied_files import without_denied_files

if sys.platform == "linux":
    from otto.execution.sandbox.mounted import MountedSandbox
    from otto.execution.sandbox.supervisor_client import Mount
    from otto.verification.evidence.views.covered_folders import can_cover, extra_folders, folders_at_risk
    from otto.verification.evidence.views.layer_folders import find_place_for_layers, new_layers_folder
    from otto.verification.evidence.views.layers import (
        frozen_copy_of,
        overlay_on,
        overlay_showing,
        was_emptied,
    )

assert sys.platform == "linux"

# Whether overlays have worked, by the place of their layers and the folders that they cover.
_overlays_work: dict[tuple[Path, ...], bool] = {}


@dataclass(kw_only=True)
class MountedView:
    """An open view at the workspace's own path. It is a `FileView`."""

    workspace: ViewedWorkspace
    variables: Mapping[str, str]
    is_frozen: bool
    sandbox: MountedSandbox
    # The mounts that show the tree. They are added with the first command, which may need others too.
    tree_mounts: list[Mount]
    is_copy: bool = False
    _is_mounted: bool = False

    @property
    def root(self) -> Path:
        return self.workspace.root

    @property
    def scratch(self) -> Path:
        return self.sandbox.scratch

    def with_real_paths(self, text: str) -> str:
        return text

    async def spawn(self, command: str, folder: str, variables: Mapping[str, str]) -> Process:
        try:
            if not self._is_mounted:
                await uninterrupted(asyncio.to_thread(self._mount, command, self.root / folder, variables))
            # The shell enters the folder, because it may exist only in the view.
            if folder:
                command = f"cd {shlex.quote(str(self.root / folder))} || exit; {command}"
            return await self.sandbox.executor.spawn_with(command, self.root, variables)
        except OSError as error:
            raise unavailable(error) from error

    async def doubt(self) -> str:
        # In a frozen view each rebuilt folder is a mount point, which can be emptied but not removed.
        for mount in self.tree_mounts[1:]:
            if await asyncio.to_thread(was_emptied, mount):
                return f"It removes {Path(mount.target).name}, which it can't do while the work goes on."
        return ""

    def _mount(self, command: str, folder: Path, variables: Mapping[str, str]) -> None:
        """Put the tree and the other overlays in place. It blocks."""
        sandbox = self.sandbox
        mounts = list(self.tree_mounts)
        mounts += [overlay_on(extra, sandbox.layers) for extra in extra_folders(self.workspace)]
        for other in folders_at_risk(self.workspace, command, folder, variables, sandbox.temp):
            mounts.append(overlay_on(other, sandbox.layers, is_optional=True))
        # A folder must be mounted before those inside it.
        sandbox.add_mounts(sorted(mounts, key=lambda mount: mount.target))
        self._is_mounted = True


class MountedViews:
    """Makes views at the workspace's own path. It is a `FileViews`."""

    can_isolate = True

    def __init__(self, workspace: ViewedWorkspace, execution: SandboxEnvironment, place: Path) -> None:
        """`place` is the folder in which the views' layers are made."""
        self._workspace = workspace
        self._execution = execution
        self._place = place

    @asynccontextmanager
    async def open(self, request: ViewRequest) -> AsyncIterator[MountedView]:
        async with uninterrupted_cleanup() as cleanup:
            try:
                view = await uninterrupted(self._make_view(request, cleanup))
            except OSError as error:
                raise unavailable(error) from error
            yield view

    async def close(self) -> None:
        """Nothing is kept from one view for the next."""

    async def works(self) -> bool:
        """Whether the kernel lets these views be made. The answer is kept for as long as Otto runs."""
        workspace = self._workspace
        assert workspace.tracker
        key = (self._place, workspace.root, *workspace.extra_folders)
        if key not in _overlays_work:
            empty = FileTree(
                root=workspace.root,
                states={},
                rebuilt=(),
                dependencies="",
                blob_store=workspace.tracker.blob_store,
            )
            try:
                async with self.open(ViewRequest(tree=empty, on_disk=empty, reach="isolated")) as view:
                    process = await view.spawn("exit 0", "", view.variables)
                    _overlays_work[key] = await process.wait() == 0
            except ViewUnavailable:
                _overlays_work[key] = False
        return _overlays_work[key]

    async def _make_view(self, request: ViewRequest, cleanup: AsyncExitStack) -> MountedView:
        session = self._execution.sandbox
        policy = None if request.reach == "unconfined" else self._execution.policy
        network_of = None
        if policy and request.reach == "sandboxed":
            network_of = (await session.running_supervisor(policy)).pid
        folder = await asyncio.to_thread(new_layers_folder, self._place)
        cleanup.push_async_callback(asyncio.to_thread, folder.remove)
        layers = folder.path
        sandbox = await asyncio.to_thread(MountedSandbox, session, policy, layers, network_of)
        cleanup.push_async_callback(sandbox.close)
        tree_mounts, is_frozen = await asyncio.to_thread(self._write_tree, request, policy, layers)
        # The view is a file system of its own, and git would not look above it for the repository.
        variables = {**await sandbox.executor.command_variables(), "GIT_DISCOVERY_ACROSS_FILESYSTEM": "1"}
        return MountedView(
            workspace=self._workspace,
            variables=variables,
            is_frozen=is_frozen,
            sandbox=sandbox,
            tree_mounts=tree_mounts,
        )

    def _write_tree(
        self, request: ViewRequest, policy: SandboxPolicy | None, layers: Path
    ) -> tuple[list[Mount], bool]:
        """The mounts that show the request's tree, and whether they are frozen. It blocks."""
        tree = without_denied_files(request, policy)
        may_copy = request.expects_edits and self._may_copy_workspace()
        if may_copy and (copy := frozen_copy_of(tree, request.on_disk, layers)):
            return copy, True
        caches = untrusted_compiled_files(request, self._workspace.session_began_ns)
        return [overlay_showing(tree, request.on_disk, layers, caches)], False

    def _may_copy_workspace(self) -> bool:
        hidden = [path for path in self._execution.policy.hidden if os.path.lexists(path)]
        # A copy would lack the hidden paths, and with them those inside that commands need.
        if any(path.is_relative_to(self._workspace.root) for path in hidden):
            return False
        # It has the files that deny rules cover, so the worker's commands must not be able to read it.
        return any(map(self._place.is_relative_to, hidden))


async def mounted_views_for(workspace: ViewedWorkspace) -> MountedViews | None:
    """The workspace's views with mounts, or None if they can't be made here."""
    execution = workspace.execution
    if not workspace.tracker or not isinstance(execution, SandboxEnvironment):
        return None
    if execution.sandbox.backend.name != "bubblewrap":
        return None
    folders = [workspace.root, *extra_folders(workspace)]
    if not await asyncio.to_thread(can_cover, folders):
        return None
    place = await asyncio.to_thread(find_place_for_layers, workspace.storage, folders)
    if not place:
        return None
    views = MountedViews(workspace, execution, place)
    return views if await views.works() else None
