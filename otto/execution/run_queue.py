"""Keeping Otto's own runs of checks apart from each other, and from the worker's calls.

Tests share ports and databases, so only one run goes on at a time. The worker never waits for a run to end:
the run is cancelled, and starts again later.
"""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import TypeVar

T = TypeVar("T")

# A reply's calls follow each other closely, so a run that gave way waits this long for the next one.
_SETTLE_SECONDS = 0.1


@dataclass
class QueuedRun:
    """The state of one try at a run."""

    # The run sets this once edits to the workspace can't affect it.
    is_safe_from_edits: bool = False
    gave_way: bool = False


class RunQueue:
    """One session's runs, in order."""

    def __init__(self) -> None:
        self._one_at_a_time = asyncio.Lock()
        self._calls_under_way = 0
        self._no_calls = asyncio.Event()
        self._no_calls.set()
        self._current: tuple[QueuedRun, asyncio.Task[object]] | None = None

    async def run(self, start: Callable[[QueuedRun], Coroutine[None, None, T]]) -> T:
        """Call `start` when it is this run's turn, and again each time that the run had to give way."""
        async with self._one_at_a_time:
            while True:
                while self._calls_under_way:
                    await self._no_calls.wait()
                    await asyncio.sleep(_SETTLE_SECONDS)
                run = QueuedRun()
                task = asyncio.create_task(start(run))
                self._current = run, task
                try:
                    await asyncio.wait([task])
                finally:
                    await self._stop(run, task)
                    self._current = None
                if not task.cancelled():
                    return task.result()

    @asynccontextmanager
    async def worker_call(self, *, runs_code: bool) -> AsyncIterator[None]:
        """A block in which the worker runs a command, or else edits files. A run that is in its way stops."""
        self._calls_under_way += 1
        self._no_calls.clear()
        try:
            if self._current and (runs_code or not self._current[0].is_safe_from_edits):
                await self._stop(*self._current)
            yield
        finally:
            self._calls_under_way -= 1
            if not self._calls_under_way:
                self._no_calls.set()

    async def _stop(self, run: QueuedRun, task: asyncio.Task[object]) -> None:
        """Cancel the run, and wait until it has cleaned up. A second cancel would interrupt that."""
        if task.done():
            return
        if not run.gave_way:
            run.gave_way = True
            task.cancel()
        await asyncio.wait([task])
