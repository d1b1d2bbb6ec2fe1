"""The threads on which file changes are found, and a way to wait for their work with a time limit.

A *job* here is a piece of work on one of these threads, not a background command.
"""

import asyncio
import math
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import TypeVar

T = TypeVar("T")


class ScanCancelled(Exception):
    """The job was cancelled, because nobody is waiting for its result."""


class ScanControl:
    """Lets the event loop tell a job on another thread to hurry or to stop."""

    def __init__(self) -> None:
        # After this `time.monotonic` value, a scan records only each file's mode, size, times and inode, and
        # no longer reads files.
        self.stop_reading_at = math.inf
        self.cancelled = False

    def raise_if_cancelled(self) -> None:
        if self.cancelled:
            raise ScanCancelled


class TrackerThreads:
    """The thread pools of one `ChangeTracker`.

    Scans run one at a time on `scans`, and requests to the processes that watch the sandbox's writes run one
    at a time on `observers`. Work on a few known paths runs on `quick`, so it never waits behind a scan.
    """

    def __init__(self) -> None:
        self.scans = ThreadPoolExecutor(1, "otto-scan")
        self.observers = ThreadPoolExecutor(1, "otto-collect")
        self.quick = ThreadPoolExecutor(4, "otto-quick")
        self._running: set[ScanControl] = set()

    def start(
        self, pool: ThreadPoolExecutor, work: Callable[[ScanControl], T], stop_reading_at: float = math.inf
    ) -> Future[T]:
        """Run `work` on a pool, with a `ScanControl` that `close` cancels."""
        control = ScanControl()
        control.stop_reading_at = stop_reading_at

        def run() -> T:
            control.raise_if_cancelled()
            return work(control)

        job = pool.submit(run)
        self._running.add(control)
        job.add_done_callback(lambda _: self._running.discard(control))
        return job

    def close(self, cleanup: Callable[[], None]) -> Future[None]:
        """Cancel every job, and run `cleanup` once the scans have stopped."""
        for control in list(self._running):
            control.cancelled = True
        cleanup_job = self.scans.submit(cleanup)
        for pool in (self.scans, self.observers, self.quick):
            pool.shutdown(wait=False)
        return cleanup_job


async def ends_within(job: Future[T], seconds: float) -> bool:
    """Wait for a job, and return whether it ended in time.

    The job isn't cancelled, and its error isn't raised.
    """
    if job.done():
        return True
    loop = asyncio.get_running_loop()
    ended = asyncio.Event()

    def wake(_: object) -> None:
        # The loop may have closed by now.
        with suppress(RuntimeError):
            loop.call_soon_threadsafe(ended.set)

    job.add_done_callback(wake)
    timer = loop.call_later(seconds, ended.set)
    try:
        await ended.wait()
    finally:
        timer.cancel()
    return job.done()
