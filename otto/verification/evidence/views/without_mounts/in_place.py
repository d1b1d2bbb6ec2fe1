"""A view that is the workspace itself. `run_record` puts back what its command changes.

A *trial* is a second run of the same command, in a copy. It shows which paths the command changes.
"""

import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from otto.core.errors import OttoError
from otto.core.executor import Process
from otto.core.uninterrupted import uninterrupted
from otto.verification.evidence.views.base import ViewedWorkspace, ViewRequest
from otto.verification.evidence.views.without_mounts.area import ViewArea
from otto.verification.evidence.views.without_mounts.commands import ViewCommands, start_commands
from otto.verification.evidence.views.without_mounts.probe import FileProbe
from otto.verification.evidence.views.without_mounts.run_record import RunRecord

# A command that took longer gets no trial.
MAX_TRIAL_SECONDS = 60


class StartedCommand(NamedTuple):
    """The arguments of `FileView.spawn`."""

    command: str
    folder: str
    variables: Mapping[str, str]


# Makes a trial of a command that took so many seconds, and returns the real paths of what it changed.
Trial = Callable[[StartedCommand, float], Awaitable[set[Path]]]


class InPlaceView:
    """An open view that is the workspace itself. It is a `FileView`."""

    is_frozen = False
    is_copy = False

    def __init__(self, root: Path, scratch: Path, commands: ViewCommands, probe: FileProbe | None) -> None:
        self.root = root
        self.scratch = scratch
        self.variables = commands.variables
        self.started: StartedCommand | None = None
        self._commands = commands
        self._probe = probe

    def with_real_paths(self, text: str) -> str:
        return text

    async def spawn(self, command: str, folder: str, variables: Mapping[str, str]) -> Process:
        self.started = StartedCommand(command, folder, dict(variables))
        if self._probe:
            command, variables = self._probe.kept_in(command), self._probe.added_to(variables)
        return await self._commands.spawn(command, self.root / folder, variables)

    async def doubt(self) -> str:
        return ""


@asynccontextmanager
async def open_in_place(
    workspace: ViewedWorkspace, request: ViewRequest, area: ViewArea, trial: Trial, *, is_observed: bool
) -> AsyncIterator[InPlaceView]:
    """A view in the workspace. `is_observed` says whether the sandbox's observer will see its writes."""
    assert workspace.tracker
    probe = FileProbe(area.probe)
    record = RunRecord(workspace.tracker, request.on_disk, probe, is_observed=is_observed)
    try:
        await record.start()
        own_folders = (area.scratch, area.probe)
        commands = await uninterrupted(
            start_commands(workspace.execution, request.reach, record.running, own_folders=own_folders)
        )
        view = InPlaceView(workspace.root, area.scratch, commands, None if is_observed else probe)
        began = time.monotonic()
        yield view
        seconds = time.monotonic() - began
        await uninterrupted(record.stop())
        if view.started and record.has_unexplained_changes() and seconds <= MAX_TRIAL_SECONDS:
            with suppress(OttoError, OSError):
                record.add_written(await trial(view.started, seconds))
    finally:
        await uninterrupted(record.put_back())
