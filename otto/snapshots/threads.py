"""Running the record's blocking work off the event loop, and waiting for it only so long."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

from otto.snapshots.scan.scanner import ScanControl

T = TypeVar("T")


class Threads:
    """Scans take turns, and so do collections. Named paths have threads of their own, and never queue."""

    def __init__(self) -> None:
        self.scans = ThreadPoolExecutor(1, "otto-scan")
        self.collections = ThreadPoolExecutor(1, "otto-collect")
        self.looks = ThreadPoolExecutor(4, "otto-look")
        self._paces: dict[Future[Any], ScanControl] = {}

    def start(
        self, pool: ThreadPoolExecutor, work: Callable[[ScanControl], T]
    ) -> tuple[Future[T], ScanControl]:
        pace = ScanControl()

        def run() -> T:
            pace.check()
            return work(pace)

        job = pool.submit(run)
        self._paces[job] = pace
        job.add_done_callback(self._paces.pop)
        return job, pace

    def close(self, last: Callable[[], None]) -> Future[None]:
        """Abandon what is under way, and run `last` once the scans have stopped."""
        for pace in list(self._paces.values()):
            pace.abandoned = True
        closing = self.scans.submit(last)
        for pool in (self.scans, self.collections, self.looks):
            pool.shutdown(wait=False)
        return closing


async def ends_within(job: Future[Any], seconds: float) -> bool:
    """Whether the job ended in time. It runs on either way, and its error stays with it."""
    if job.done():
        return True
    loop, ended = asyncio.get_running_loop(), asyncio.Event()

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
