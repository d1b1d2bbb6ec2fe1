"""Views at the workspace's own path, made with overlay mounts in a bubblewrap sandbox of their own."""

import asyncio
import shlex
import sys
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from otto.core.executor import Process
from otto.execution.sandbox.environment import SandboxEnvironment
from otto.execution.sandbox.policy import SandboxPolicy
from otto.verification.evidence.file_tree import FileTree
from otto.verification.evidence.views.base import ViewedWorkspace, ViewRequest, ViewUnavailable, unavailable
from otto.verification.evidence.views.denied_files import without_denied_files
from otto.verification.evidence.views.uninterrupted import uninterrupted

if sys.platform == "linux":
    from otto.execution.sandbox.mounted import MountedSandbox
    from otto.verification.evidence.views import covered_folders
    from otto.verification.evidence.views.layer_folders import find_place_for_layers, new_layers_folder
    from otto.verification.evidence.views.layers import frozen_copy_of, overlay_on, overlay_showing

assert sys.platform == "linux"

# Whether overlays have worked, by the place of their layers and the folders that they cover.
_trial_results: dict[tuple[Path, ...], bool] = {}


@dataclass(frozen=True, kw_only=True)
class MountedView:
    """An open view at the workspace's own path. It is a `FileView`."""

    root: Path
    scratch: Path
    variables: Mapping[str, str]
    is_frozen: bool
    sandbox: MountedSandbox

    async def spawn(self, command: str, folder: str, variables: Mapping[str, str]) -> Process:
        # The shell enters the folder, because it may exist only in the view.
        if folder:
            command = f"cd {shlex.quote(str(self.root / folder))} || exit; {command}"
        try:
            return await self.sandbox.executor.spawn_with(command, self.root, variables)
        except OSError as error:
            raise unavailable(error) from error

    async def doubt(self) -> str:
        return ""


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
        cleanup = AsyncExitStack()
        try:
            try:
                view = await uninterrupted(self._make_view(request, cleanup))
            except OSError as error:
                raise unavailable(error) from error
            yield view
        finally:
            await uninterrupted(cleanup.aclose())

    async def close(self) -> None:
        """Nothing is kept from one view for the next."""

    async def works(self) -> bool:
        """Whether the kernel lets these views be made. The answer is kept for as long as Otto runs."""
        workspace = self._workspace
        assert workspace.tracker
        key = (self._place, workspace.root, *workspace.extra_folders)
        if key not in _trial_results:
            empty = FileTree(
                root=workspace.root,
                states={},
                rebuilt=(),
                dependencies="",
                blob_store=workspace.tracker.blob_store,
            )
            try:
                async with self.open(ViewRequest(tree=empty, on_disk=empty, reach="isolated")):
                    _trial_results[key] = True
            except ViewUnavailable:
                _trial_results[key] = False
        return _trial_results[key]

    async def _make_view(self, request: ViewRequest, cleanup: AsyncExitStack) -> MountedView:
        session = self._execution.sandbox
        policy = None if request.reach == "unconfined" else self._execution.policy
        network_of = None
        if policy and request.reach == "sandboxed":
            network_of = (await session.running_supervisor(policy)).pid
        blocking_cleanup = ExitStack()
        cleanup.push_async_callback(asyncio.to_thread, blocking_cleanup.close)
        layers = blocking_cleanup.enter_context(new_layers_folder(self._place))
        sandbox = await asyncio.to_thread(MountedSandbox, session, policy, layers, network_of)
        cleanup.push_async_callback(sandbox.close)
        is_frozen = await asyncio.to_thread(self._mount, sandbox, request, policy, layers)
        return MountedView(
            root=self._workspace.root,
            scratch=sandbox.scratch,
            variables=await sandbox.executor.command_variables(),
            is_frozen=is_frozen,
            sandbox=sandbox,
        )

    def _mount(
        self, sandbox: MountedSandbox, request: ViewRequest, policy: SandboxPolicy | None, layers: Path
    ) -> bool:
        """Write the layers and mount them. Returns whether the view is frozen. It blocks."""
        tree = without_denied_files(request, policy)
        frozen = frozen_copy_of(tree, request.on_disk, layers) if request.expects_edits else None
        mounts = [*frozen] if frozen else [overlay_showing(tree, request.on_disk, layers)]
        mounts += [overlay_on(folder, layers) for folder in covered_folders.extra(self._workspace)]
        temp = sandbox.temp if policy else None
        for folder in covered_folders.nearby(self._workspace, self._execution.sandbox.environ, temp):
            mounts.append(overlay_on(folder, layers, is_optional=True))
        # A folder must be mounted before those inside it.
        sandbox.add_mounts(sorted(mounts, key=lambda mount: mount.target))
        return bool(frozen)


async def mounted_views_for(workspace: ViewedWorkspace) -> MountedViews | None:
    """The workspace's views with mounts, or None if they can't be made here."""
    execution = workspace.execution
    if not workspace.tracker or not isinstance(execution, SandboxEnvironment):
        return None
    if execution.sandbox.backend.name != "bubblewrap":
        return None
    folders = [workspace.root, *covered_folders.extra(workspace)]
    if not await asyncio.to_thread(covered_folders.can_cover, folders):
        return None
    place = await asyncio.to_thread(find_place_for_layers, workspace.storage, folders)
    if not place:
        return None
    views = MountedViews(workspace, execution, place)
    return views if await views.works() else None
