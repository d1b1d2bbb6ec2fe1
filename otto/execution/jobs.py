"""Commands that run on between calls, such as servers and watchers."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from otto.core.executor import Process

MOST_RUNNING = 16
UNREAD_BYTES = 256 * 1024

_QUIET_SECONDS = 0.4
_STOP_SECONDS = 5


class Job:
    """`since` is the caller's own note of when it began."""

    def __init__(
        self, number: int, command: str, process: Process, since: int, ended: Callable[[], None]
    ) -> None:
        self.number, self.command, self.since = number, command, since
        self.code: int | None = None
        self.stopped = self.reported = False
        self._process, self._ended = process, ended
        self._unread = bytearray()
        self._dropped = 0
        self._news = asyncio.Event()
        self._task = asyncio.create_task(self._follow())

    def take(self) -> str:
        """The output since the last time."""
        gap = f"[{self._dropped:,} earlier bytes were not kept]\n" if self._dropped else ""
        text, self._dropped = self._unread.decode(errors="replace"), 0
        self._unread.clear()
        return gap + text

    async def settle(self, seconds: float) -> None:
        """Until it has said something and gone quiet, as a server does when it is up."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._news.wait()
                while self.code is None:
                    self._news.clear()
                    await asyncio.wait_for(self._news.wait(), _QUIET_SECONDS)

    async def wait(self, seconds: float) -> None:
        await asyncio.wait([self._task], timeout=seconds)

    async def stop(self) -> None:
        """It also ends what the command left behind."""
        self.stopped = self.stopped or self.code is None
        self._process.stop()
        await self.wait(_STOP_SECONDS)

    async def _follow(self) -> None:
        while piece := await self._process.read():
            self._unread += piece
            if (extra := len(self._unread) - UNREAD_BYTES) > 0:
                del self._unread[:extra]
                self._dropped += extra
            self._news.set()
        self.code = await self._process.wait()
        self._news.set()
        self._ended()


class Jobs:
    """`changed` is given the running jobs whenever one starts or ends."""

    def __init__(self, changed: Callable[[list[Job]], None]) -> None:
        self.all: dict[int, Job] = {}
        self._changed = changed

    @property
    def running(self) -> list[Job]:
        return [job for job in self.all.values() if job.code is None]

    def add(self, number: int, command: str, process: Process, since: int) -> Job:
        self.all[number] = Job(number, command, process, since, lambda: self._changed(self.running))
        self._changed(self.running)
        return self.all[number]

    async def close(self) -> None:
        await asyncio.gather(*(job.stop() for job in self.running))
