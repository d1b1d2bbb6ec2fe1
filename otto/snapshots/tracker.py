"""`ChangeTracker`, which the agent wraps around each tool call to learn which files the call changed.

This module holds the timing: what runs before and after a call, on which thread, and how long the call waits
for it. The blocking work itself is in `change_finder`. A *job* here is a piece of that work on a thread,
while a *background job* is a command. `otto/snapshots/__init__.py` defines the other terms used here, such as
observer and scan.
"""

from __future__ import annotations

import asyncio
import glob
import math
import os
import time
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import asynccontextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from otto.core.text import one_line
from otto.files.named_writes import NamedWrites, WrittenPath, join_named_writes
from otto.snapshots import limits
from otto.snapshots.blob_store import BlobStore
from otto.snapshots.call_changes import CallChanges
from otto.snapshots.observer.client import ObserverClient
from otto.snapshots.obstacles import why_not_savable
from otto.snapshots.other_sessions import OtherSessions
from otto.snapshots.pending import pending_files
from otto.snapshots.scope import TrackedScope
from otto.snapshots.threads import ScanControl, TrackerThreads, ends_within

if TYPE_CHECKING:
    from otto.core.json_types import FileChange
    from otto.snapshots.change_finder import ChangeFinder
    from otto.snapshots.run_later_changes import RunLaterChange
    from otto.snapshots.scan.recorder import WorkspaceSnapshot

_STILL_READING = "it was still being read"
# A snapshot that was taken to decide whether to ask the user is reused if the call starts this soon.
_REUSE_SNAPSHOT_NS = 250_000_000


class ChangeTracker:
    """Records the changes that one session's calls make in a workspace and its `extra` folders.

    Wrap a call in `observing` if its commands run under the sandbox's observer, and otherwise in `comparing`.
    A change that takes too long to find is never dropped: it is added to a later `CallChanges`.

    `unconfined` returns the pid of each running command whose writes no observer sees.
    """

    def __init__(
        self,
        blob_store: BlobStore,
        root: Path,
        extra: Sequence[Path] = (),
        hidden: Sequence[Path] = (),
        *,
        observers: ObserverClient | None = None,
        unconfined: Callable[[], set[int]] = set,
    ) -> None:
        self.blob_store = blob_store
        self.root = root
        self.extra = tuple(extra)
        self.hidden = tuple(hidden)
        self.observers = observers or ObserverClient(blob_store.folder, f"{id(self):x}")
        self._unconfined_pids = unconfined
        self._threads = TrackerThreads()
        self._turn_began = 0
        self._hook_folders: list[str] = []
        # The jobs whose changes haven't been handed to a caller yet, oldest first.
        self._unreported: list[Future[CallChanges]] = []
        # The same, from before the `recording_apart` that is under way. It is None if there is none.
        self._unreported_before_apart: list[Future[CallChanges]] | None = None
        # A scan that a call has given up waiting for.
        self._slow_scan: Future[WorkspaceSnapshot] | None = None
        # The snapshot that `undo_obstacle` took, and when.
        self._reusable_snapshot: tuple[WorkspaceSnapshot, int] | None = None
        # The unconfined commands that outlived their calls, and the snapshot to find their changes from.
        self._background_commands: dict[int, NamedWrites] = {}
        self._background_baseline: WorkspaceSnapshot | None = None
        self._has_started_scanning = False
        self._has_pruned = False
        self._is_closed = False

    @cached_property
    def _scope(self) -> TrackedScope:
        return TrackedScope(self.root, self.extra, (*self.hidden, self.blob_store.folder))

    @cached_property
    def _other_sessions(self) -> OtherSessions:
        return OtherSessions(self.blob_store.folder, self.observers.session, self._scope.folders)

    @cached_property
    def _finder(self) -> ChangeFinder:
        # This imports most of the package, which a turn with no tool call doesn't need.
        from otto.snapshots.change_finder import ChangeFinder

        finder = ChangeFinder(self.blob_store, self._scope, self.observers, self._other_sessions)
        finder.begin_turn(self._turn_began)
        return finder

    def begin_turn(self) -> None:
        self._turn_began = time.time_ns()
        self._hook_folders = [
            path for folder in self._scope.folders for path in _rebuilt_hook_folders(folder)
        ]
        self.blob_store.begin_turn()
        if "_finder" in vars(self):
            self._finder.begin_turn(self._turn_began)

    def announce(self) -> None:
        """Let other sessions know that this one works in these folders."""
        self._other_sessions.announce()

    def other_sessions(self) -> list[str]:
        """The ids of the other sessions that work in these folders."""
        return self._other_sessions.session_ids()

    def note_restored(self, changes: Sequence[FileChange]) -> None:
        """Record that Otto restored these files, so that no scan takes them for a command's changes."""
        self._finder.note_restored(changes)

    def start_first_snapshot(self) -> None:
        """Start the first scan in the background, so that the first command waits less."""
        if not self._has_started_scanning and not self._is_closed:
            self._has_started_scanning = True
            self._threads.start(self._threads.scans, self._finder.scans.take_snapshot)
            # Closing doesn't cancel this job, so even if the session closes before the scan ends, what was
            # read so far is saved.
            self._threads.scans.submit(self._finder.scans.save_snapshots)

    async def undo_obstacle(self, paths: Sequence[Path] | None) -> str:
        """Why undo couldn't take back a call that no observer sees, or "" if it could.

        `paths` are those that the call writes, or None if it may write any.
        """
        if paths is not None:
            return why_not_savable(self.blob_store, paths)
        snapshot = await self._snapshot()
        self._reusable_snapshot = snapshot, time.time_ns()
        return self._finder.scans.undo_obstacle(snapshot)

    async def changes_since_saved_snapshot(self, turn_began: int) -> list[FileChange]:
        """What differs from the last saved snapshot.

        If Otto was killed during a call, that snapshot is from before the call.
        """
        work = partial(self._finder.changes_since_saved_snapshot, turn_began)
        return await asyncio.wrap_future(self._threads.start(self._threads.scans, work))

    def changes_left_by_a_kill(self) -> CallChanges:
        """The changes in the sandbox that weren't logged because this session's previous process was killed.

        It blocks.
        """
        if self.observers.started or not pending_files(self.blob_store.folder, self.observers.session):
            return CallChanges()
        return self._finder.observed_changes()

    def find_run_later_changes(
        self, changes: CallChanges, environ: Mapping[str, str]
    ) -> list[RunLaterChange]:
        """The changes that commands made to files which other programs run later. It blocks."""
        from otto.snapshots.run_later_changes import run_later_changes

        by_commands = [change for change in changes.files if change["path"] not in changes.file_tool_paths]
        if not by_commands:
            return []
        return run_later_changes(self.blob_store, (self.root, *self.extra), environ, by_commands)

    async def add_background_changes(self, changes: CallChanges, *, wait: bool = True) -> None:
        """Add to `changes` what background jobs, or a call that was cut short, changed since the last call.

        With `wait=False`, it waits only briefly for changes that are still being found.
        """
        if self._unreported_before_apart is not None:
            # What changes now is the doing of Otto's own command, and is put back.
            jobs = self._unreported_before_apart
            while jobs and jobs[0].done():
                changes.extend(_result_of(jobs.pop(0)))
        elif not self._is_closed:
            self._start_finding_background_changes()
            seconds = limits.WAIT_AFTER_CALL_SECONDS if wait else limits.WAIT_AFTER_CANCEL_SECONDS
            await self._collect_into(changes, seconds)

    @asynccontextmanager
    async def observing(self) -> AsyncIterator[CallChanges]:
        """Record a call whose commands run under the sandbox's observer. The result is filled in on exit."""
        async with self._recording_call() as changes:
            try:
                yield changes
            finally:
                self._start_finding_background_changes()

    @asynccontextmanager
    async def comparing(
        self, paths: Sequence[Path] | None = None, command: NamedWrites | None = None
    ) -> AsyncIterator[CallChanges]:
        """Record a call by comparing files before and after it. The result is filled in on exit.

        Only `paths` are compared if they are given, and otherwise the whole workspace is. If the call runs
        a shell command, `command` is what its text says that it writes.
        """
        async with self._recording_call() as changes:
            comparison = (
                self._comparing_scans(changes, command) if paths is None else self._comparing_paths(paths)
            )
            async with comparison:
                yield changes

    @asynccontextmanager
    async def recording_apart(self, *, is_observed: bool) -> AsyncIterator[CallChanges]:
        """Record one of Otto's own commands, whose changes are not for the log. No call may run meanwhile.

        Earlier changes that aren't logged yet stay out of the result, and go to the next caller.
        """
        self._start_finding_background_changes()
        await self._wait_for_jobs(limits.WAIT_BEFORE_CALL_SECONDS)
        earlier, self._unreported = self._unreported, []
        self._unreported_before_apart = earlier
        try:
            async with self.observing() if is_observed else self.comparing() as changes:
                yield changes
        finally:
            self._unreported_before_apart = None
            self._unreported[:0] = earlier

    async def close(self) -> None:
        if self._is_closed:
            return
        self._is_closed = True
        if "_other_sessions" in vars(self):
            self._other_sessions.leave()
        await ends_within(self._threads.close(self._release_resources), limits.WAIT_AT_CLOSE_SECONDS)

    def _release_resources(self) -> None:
        if self._background_baseline:
            self._background_baseline.temporary_links.release()
        self.blob_store.close()

    @asynccontextmanager
    async def _recording_call(self) -> AsyncIterator[CallChanges]:
        """Before a call, finish finding earlier changes. After it, collect those and the call's own."""
        changes = CallChanges()
        if not self._has_pruned:
            self._has_pruned = True
            self._threads.quick.submit(self.blob_store.prune)
        self._start_finding_background_changes()
        background_jobs = list(self._unreported)
        for job in background_jobs:
            await ends_within(job, limits.WAIT_BEFORE_CALL_SECONDS)
        wait_seconds = limits.WAIT_AFTER_CALL_SECONDS
        try:
            yield changes
        except BaseException as error:
            if not isinstance(error, Exception):
                wait_seconds = limits.WAIT_AFTER_CANCEL_SECONDS
            raise
        finally:
            await self._collect_into(changes, wait_seconds, background_jobs)
        if self.blob_store.needs_pruning and not self._is_closed:
            self._threads.quick.submit(self.blob_store.prune)

    @asynccontextmanager
    async def _comparing_paths(self, paths: Sequence[Path]) -> AsyncIterator[None]:
        finder = self._finder
        has_other_sessions = bool(self._other_sessions.session_ids())
        if has_other_sessions:
            written = tuple(WrittenPath(glob.escape(path.as_posix())) for path in paths)
            self._other_sessions.announce(NamedWrites(written))
        snapshot = await asyncio.wrap_future(
            self._threads.start(self._threads.quick, lambda _: finder.snapshot_paths(paths))
        )

        def find_changes(_: ScanControl) -> CallChanges:
            changes = finder.changes_to_paths(snapshot)
            if has_other_sessions:
                self._other_sessions.announce()
            return changes

        try:
            yield
        finally:
            self._start_finding(self._threads.quick, find_changes)

    @asynccontextmanager
    async def _comparing_scans(
        self, changes: CallChanges, command: NamedWrites | None
    ) -> AsyncIterator[None]:
        scans = self._finder.scans
        named = (command or NamedWrites()).resolve_from(self._scope.root.as_posix())
        before = await self._snapshot()
        await asyncio.wrap_future(
            self._threads.start(
                self._threads.quick, lambda _: scans.prepare_for_call(before, named, self._turn_began)
            )
        )
        changes.gaps += before.unscanned_gaps()
        self._other_sessions.announce(named, may_write_anything=True)
        pids_before = self._unconfined_pids()
        began = time.monotonic()
        save_timer = asyncio.get_running_loop().call_later(limits.SAVE_AFTER_SECONDS, self._save_patches)
        self._background_baseline = None
        try:
            yield
        finally:
            save_timer.cancel()
            call_seconds = time.monotonic() - began

            def find_changes(control: ScanControl) -> CallChanges:
                if command is not None:
                    self._background_commands |= dict.fromkeys(self._lingering_pids(pids_before), named)
                try:
                    return self._changes_since(before, named, call_seconds, control)
                finally:
                    self._other_sessions.announce()

            # If nothing was scanned, the job must not wait behind the slow scan that is still running.
            self._start_finding(self._threads.scans if before.folders else self._threads.quick, find_changes)

    async def _snapshot(self) -> WorkspaceSnapshot:
        """A snapshot of the workspace as it is now, or an empty one if that takes too long or fails."""
        reusable = self._reusable_snapshot
        self._reusable_snapshot = None
        if self._background_baseline:
            return self._background_baseline
        if reusable:
            snapshot, taken_at = reusable
            if time.time_ns() - taken_at < _REUSE_SNAPSHOT_NS:
                return snapshot
        self.start_first_snapshot()
        # Once one call has given up waiting for a scan, later calls don't wait for that scan.
        if self._slow_scan and not self._slow_scan.done():
            return self._finder.scans.empty_snapshot(_STILL_READING)
        job = self._threads.start(self._threads.scans, self._finder.snapshot_workspace)
        if not await ends_within(job, limits.WAIT_BEFORE_CALL_SECONDS):
            self._slow_scan = job
            return self._finder.scans.empty_snapshot(_STILL_READING)
        if error := job.exception():
            return self._finder.scans.empty_snapshot(_describe(error))
        return job.result()

    def _lingering_pids(self, pids_before: set[int]) -> set[int]:
        """The commands that started during a call and still run. If there are any, this blocks briefly."""
        deadline = time.monotonic() + limits.LINGER_SECONDS
        while (new_pids := self._unconfined_pids() - pids_before) and time.monotonic() < deadline:
            time.sleep(0.001)
        return new_pids

    def _changes_since(
        self, before: WorkspaceSnapshot, named: NamedWrites, call_seconds: float, control: ScanControl
    ) -> CallChanges:
        """Scan for changes. If background commands are still running, keep the new snapshot for them."""
        # This is read before the scan, so that a background job's last write is in this scan or else in a
        # later one.
        still_running = self._unconfined_pids().intersection(self._background_commands)
        all_named = join_named_writes([named, *self._background_commands.values()])
        changes, after = self._finder.changes_since_snapshot(before, all_named, call_seconds, control)
        self._background_commands = {pid: self._background_commands[pid] for pid in still_running}
        if self._background_commands:
            named_by_jobs = join_named_writes(self._background_commands.values())
            self._finder.scans.prepare_for_call(after, named_by_jobs, self._turn_began)
            self._background_baseline = after
        return changes

    def _start_finding_background_changes(self) -> None:
        self.observers.settings = {
            "tracked": [folder.as_posix() for folder in self._scope.folders],
            "hook_folders": self._hook_folders,
            "hidden": [path.as_posix() for path in self._scope.hidden],
            "cap_bytes": self.blob_store.cap_bytes,
            "turn_began": self._turn_began,
        }
        if self.observers.started:
            finder = self._finder
            self._start_finding(self._threads.observers, lambda _: finder.observed_changes())
        if baseline := self._background_baseline:
            self._background_baseline = None
            self._start_finding(
                self._threads.scans, partial(self._changes_since, baseline, NamedWrites(), math.inf)
            )

    def _start_finding(self, pool: ThreadPoolExecutor, work: Callable[[ScanControl], CallChanges]) -> None:
        if not self._is_closed:
            stop_reading_at = time.monotonic() + limits.STOP_READING_AFTER_SECONDS
            self._unreported.append(self._threads.start(pool, work, stop_reading_at))

    async def _collect_into(
        self, changes: CallChanges, seconds: float, background_jobs: Sequence[Future[CallChanges]] = ()
    ) -> None:
        """Wait up to `seconds` for the jobs, and add the results of those that have ended, in order."""
        try:
            await self._wait_for_jobs(seconds)
        except asyncio.CancelledError:
            await self._wait_for_jobs(limits.WAIT_AFTER_CANCEL_SECONDS)
            raise
        finally:
            while self._unreported and self._unreported[0].done():
                job = self._unreported.pop(0)
                result = _result_of(job)
                if job in background_jobs:
                    result.files = [{**change, "background": True} for change in result.files]
                changes.extend(result)

    async def _wait_for_jobs(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        for job in list(self._unreported):
            await ends_within(job, deadline - time.monotonic())

    def _save_patches(self) -> None:
        if not self._is_closed:
            self._threads.scans.submit(self._finder.scans.save_patches)


def _rebuilt_hook_folders(tracked_folder: Path) -> list[str]:
    """The git hook folders inside a rebuilt path, such as `node_modules`. The observer tracks them too."""
    if not os.path.lexists(tracked_folder / ".git"):
        return []
    from otto.files.git_settings import git_folders, read_settings

    settings = read_settings([folder / "config" for folder in git_folders(tracked_folder)], Path.home())
    folders = (Path(os.path.realpath(tracked_folder / value)) for value in settings.hooks_paths)
    inside = [folder.as_posix() for folder in folders if folder.is_relative_to(tracked_folder)]
    if not inside:
        return []
    from otto.snapshots.rebuilt import RebuiltRoots

    return [folder for folder in inside if RebuiltRoots().root_of_folder(tracked_folder.as_posix(), folder)]


def _result_of(job: Future[CallChanges]) -> CallChanges:
    if error := job.exception():
        return CallChanges(gaps=[f"What this call changed is not recorded: {_describe(error)}."])
    return job.result()


def _describe(error: BaseException) -> str:
    return one_line(str(error) or type(error).__name__)
