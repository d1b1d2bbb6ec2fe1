"""Watching what a session's calls change, with all the work off the event loop."""

import asyncio
import glob
import math
import time
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import asynccontextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from otto.core.messages import Json
from otto.core.text import one_line
from otto.files.named_writes import NamedWrites, WrittenPath, join_named_writes
from otto.snapshots import limits
from otto.snapshots.blob_store import BlobStore
from otto.snapshots.call_changes import CallChanges
from otto.snapshots.change_finder import Sources
from otto.snapshots.observer.client import ObserverClient
from otto.snapshots.obstacles import named_obstacle, scan_obstacle
from otto.snapshots.pending import pending_files
from otto.snapshots.scan.recorder import Before, unrecorded
from otto.snapshots.scan.scanner import ScanControl
from otto.snapshots.scope import TrackedScope
from otto.snapshots.threads import Threads, ends_within

if TYPE_CHECKING:
    from otto.snapshots.run_later_changes import RunLaterChange

_STILL_READING = "it was still being read"
# A snapshot that was taken to decide whether to ask also serves the call, if that starts this soon.
_FRESH_NS = 250_000_000


class ChangeTracker:
    """`unconfined` gives the first process of each command whose writes no observer sees, while it runs.

    No change is dropped for being slow to find: it is then part of the next `between_calls`.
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
        self.blob_store, self.root, self.extra, self.hidden = blob_store, root, tuple(extra), tuple(hidden)
        self.observers = observers or ObserverClient(blob_store.folder, f"{id(self):x}")
        self._unconfined = unconfined
        self._threads = Threads()
        self._unlogged: list[Future[CallChanges]] = []
        self._slow_scan: Future[Before] | None = None
        self._fresh: tuple[Before, int] | None = None
        # Unconfined commands that outlived their calls, and the snapshot that their changes are found from.
        self._left_running: dict[int, NamedWrites] = {}
        self._baseline: Before | None = None
        self._warmed = self._pruned = self._closed = False

    @cached_property
    def _sources(self) -> Sources:
        bounds = TrackedScope(self.root, self.extra, (*self.hidden, self.blob_store.folder))
        return Sources(self.blob_store, bounds, self.observers)

    def begin_turn(self) -> None:
        self._sources.begin_turn(time.time_ns())

    def announce(self) -> None:
        """Let other Ottos know that this one is at work here."""
        self._sources.neighbours.announce()

    def other_sessions(self) -> list[str]:
        """The other sessions that are at work in these folders."""
        return self._sources.neighbours.sessions()

    def note_restored(self, changes: Sequence[Json]) -> None:
        """Otto has itself put these files back, which is not a background job's doing or a neighbour's."""
        self._sources.note_restored(changes)

    def start_first_snapshot(self) -> None:
        """Start the first snapshot in the background."""
        if not self._warmed and not self._closed:
            self._warmed = True
            self._threads.start(self._threads.scans, self._sources.recorder.scan)
            # Closing doesn't stop this, so a run too short for the whole snapshot still saves its part.
            self._threads.scans.submit(self._sources.recorder.save)

    async def undo_obstacle(self, paths: Sequence[Path] | None) -> str:
        """Why a call that no observer sees could change something for good, or "" if it couldn't."""
        if paths is not None:
            return named_obstacle(self.blob_store, paths)
        before = await self._snapshot()
        self._fresh = before, time.time_ns()
        return scan_obstacle(before, self._sources.bounds)

    async def changes_since_saved_snapshot(self, turn_began: int) -> list[Json]:
        """What differs from the last saved snapshot. After a kill, that is the one from before the call."""
        job, _ = self._threads.start(self._threads.scans, partial(self._sources.since_saved, turn_began))
        return await asyncio.wrap_future(job)

    def changes_left_by_a_kill(self) -> CallChanges:
        """What the session's sandbox changed that a killed Otto never logged. It blocks."""
        if self.observers.started or not pending_files(self.blob_store.folder, self.observers.session):
            return CallChanges()
        return self._sources.observed()

    def find_run_later_changes(
        self, watch: CallChanges, environ: Mapping[str, str]
    ) -> "list[RunLaterChange]":
        """The commands' changes to files that run later by themselves. It blocks."""
        from otto.snapshots.run_later_changes import run_later_changes

        changes = [item for item in watch.files if item["path"] not in watch.file_tool_paths]
        return (
            run_later_changes(self.blob_store, (self.root, *self.extra), environ, changes) if changes else []
        )

    async def add_background_changes(self, watch: CallChanges, *, wait: bool = True) -> None:
        """Add what has changed since the last call: by background jobs, or by a call that was cut short."""
        if not self._closed:
            self._find_background_changes()
            await self._gather(watch, limits.EXIT_SECONDS[1] if wait else limits.WAIT_AFTER_CANCEL_SECONDS)

    @asynccontextmanager
    async def observing(self) -> AsyncIterator[CallChanges]:
        """For a call whose commands run in the sandbox, under its observer."""
        async with self._after_background_changes() as watch:
            try:
                yield watch
            finally:
                self._find_background_changes()

    @asynccontextmanager
    async def comparing(
        self, paths: Sequence[Path] | None = None, command: NamedWrites | None = None
    ) -> AsyncIterator[CallChanges]:
        """Compare the workspace, or only `paths`, before and after the body. It may run a shell `command`."""
        async with self._after_background_changes() as watch:
            looking = self._scanning(watch, command) if paths is None else self._looking_at(paths)
            async with looking:
                yield watch

    async def close(self) -> None:
        if self._closed:
            return
        self._closed = True
        if "_sources" in vars(self):
            self._sources.neighbours.leave()
        await ends_within(self._threads.close(self._release), limits.WAIT_AT_CLOSE_SECONDS)

    def _release(self) -> None:
        if self._baseline:
            self._baseline.loans.release()
        self.blob_store.close()

    @asynccontextmanager
    async def _after_background_changes(self) -> AsyncIterator[CallChanges]:
        """A watch that starts with what came before the call, and is complete when the body has ended."""
        watch = CallChanges()
        if not self._pruned:
            self._pruned = True
            self._threads.looks.submit(self.blob_store.prune)
        self._find_background_changes()
        earlier = list(self._unlogged)
        for job in earlier:
            await ends_within(job, limits.WAIT_BEFORE_CALL_SECONDS)
        seconds = limits.EXIT_SECONDS[1]
        try:
            yield watch
        except BaseException as error:
            seconds = seconds if isinstance(error, Exception) else limits.WAIT_AFTER_CANCEL_SECONDS
            raise
        finally:
            await self._gather(watch, seconds, earlier)
        if self.blob_store.due and not self._closed:
            self._threads.looks.submit(self.blob_store.prune)

    @asynccontextmanager
    async def _looking_at(self, paths: Sequence[Path]) -> AsyncIterator[None]:
        sources = self._sources
        named = NamedWrites(tuple(WrittenPath(glob.escape(path.as_posix())) for path in paths))
        if shared := bool(sources.neighbours.sessions()):
            sources.neighbours.announce(named)
        job, _ = self._threads.start(self._threads.looks, lambda _: sources.named(paths))
        snapshot = await asyncio.wrap_future(job)

        def finish(_: ScanControl) -> CallChanges:
            watch = sources.since_named(snapshot)
            if shared:
                sources.neighbours.announce()
            return watch

        try:
            yield
        finally:
            self._find(self._threads.looks, finish)

    @asynccontextmanager
    async def _scanning(self, watch: CallChanges, command: NamedWrites | None) -> AsyncIterator[None]:
        sources = self._sources
        named = (command or NamedWrites()).resolve_from(sources.bounds.root.as_posix())
        before = await self._snapshot()
        job, _ = self._threads.start(
            self._threads.looks, lambda _: sources.recorder.hold_the_rest(before, named, sources.turn_began)
        )
        await asyncio.wrap_future(job)
        watch.gaps += [unrecorded(folder, reason) for folder, reason in before.skipped.items()]
        sources.neighbours.announce(named, unknown=True)
        running, began = self._unconfined(), time.monotonic()
        saving = asyncio.get_running_loop().call_later(limits.SAVE_AFTER_SECONDS, self._save)
        self._baseline = None
        try:
            yield
        finally:
            saving.cancel()
            seconds = time.monotonic() - began

            def finish(pace: ScanControl) -> CallChanges:
                if command is not None:
                    self._left_running |= dict.fromkeys(self._outliving(running), named)
                try:
                    return self._compare(before, named, seconds, pace)
                finally:
                    sources.neighbours.announce()

            # With no snapshot to compare, it must not queue behind a scan that is still reading.
            self._find(self._threads.scans if before.snapshots else self._threads.looks, finish)

    async def _snapshot(self) -> Before:
        """The workspace as it is now, as far as there is time to read it."""
        fresh, self._fresh = self._fresh, None
        if self._baseline:
            return self._baseline
        if fresh and time.time_ns() - fresh[1] < _FRESH_NS:
            return fresh[0]
        self.start_first_snapshot()
        # Once a call has waited in vain, later ones don't.
        if not self._slow_scan or self._slow_scan.done():
            job, _ = self._threads.start(self._threads.scans, self._sources.scan)
            if not await ends_within(job, limits.WAIT_BEFORE_CALL_SECONDS):
                self._slow_scan = job
            elif error := job.exception():
                return self._sources.recorder.unscanned(_cause(error))
            else:
                return job.result()
        return self._sources.recorder.unscanned(_STILL_READING)

    def _outliving(self, earlier: set[int]) -> set[int]:
        """The commands that began after `earlier` and are still there. It blocks briefly if there are any."""
        deadline = time.monotonic() + limits.LINGER_SECONDS
        while (left := self._unconfined() - earlier) and time.monotonic() < deadline:
            time.sleep(0.001)
        return left

    def _compare(self, before: Before, named: NamedWrites, seconds: float, pace: ScanControl) -> CallChanges:
        # Asked before the scan, so that a job's last write is either in this scan or followed by another.
        still_running = self._unconfined().intersection(self._left_running)
        watch, now = self._sources.since_scan(
            before, join_named_writes([named, *self._left_running.values()]), seconds, pace
        )
        self._left_running = {pid: self._left_running[pid] for pid in still_running}
        if self._left_running:
            by_jobs = join_named_writes(self._left_running.values())
            self._baseline = self._sources.recorder.hold_the_rest(now, by_jobs, self._sources.turn_began)
        return watch

    def _find_background_changes(self) -> None:
        self._sources.point_observers_here()
        if self.observers.started:
            self._find(self._threads.collections, lambda _: self._sources.observed())
        if baseline := self._baseline:
            self._baseline = None
            self._find(
                self._threads.scans, lambda pace: self._compare(baseline, NamedWrites(), math.inf, pace)
            )

    def _find(self, pool: ThreadPoolExecutor, work: Callable[[ScanControl], CallChanges]) -> None:
        if not self._closed:
            job, pace = self._threads.start(pool, work)
            pace.hurry_at = time.monotonic() + limits.EXIT_SECONDS[0]
            self._unlogged.append(job)

    async def _gather(
        self, watch: CallChanges, seconds: float, earlier: Sequence[Future[CallChanges]] = ()
    ) -> None:
        """Move into `watch` what has been found, in order, waiting up to `seconds` for it."""
        try:
            if self._unlogged:
                await self._wait_for_all(seconds)
        except asyncio.CancelledError:
            await self._wait_for_all(limits.WAIT_AFTER_CANCEL_SECONDS)
            raise
        finally:
            while self._unlogged and self._unlogged[0].done():
                job = self._unlogged.pop(0)
                found = _result_of(job)
                if job in earlier:
                    found.files = [{**item, "background": True} for item in found.files]
                watch.extend(found)

    async def _wait_for_all(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        for job in list(self._unlogged):
            await ends_within(job, deadline - time.monotonic())

    def _save(self) -> None:
        if not self._closed:
            self._threads.scans.submit(self._sources.recorder.save_patches)


def _result_of(job: Future[CallChanges]) -> CallChanges:
    if error := job.exception():
        return CallChanges(gaps=[f"What this call changed is not recorded: {_cause(error)}."])
    return job.result()


def _cause(error: BaseException) -> str:
    return one_line(str(error) or type(error).__name__)
