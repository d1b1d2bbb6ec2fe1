"""Commands that run on between calls, such as servers and watchers."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from otto.core.executor import Process

MAX_RUNNING_JOBS = 16
MAX_UNREAD_BYTES = 256 * 1024

_QUIET_SECONDS = 0.4
_STOP_SECONDS = 5


class Job:
    """`since` is the caller's own note of when it began."""

    def __init__(
        self, number: int, command: str, process: Process, since: int, ended: Callable[[], None]
    ) -> None:
        self.number, self.command, self.log_length_at_start = number, command, since
        self.exit_code: int | None = None
        self.was_stopped = self.exit_reported = False
        self._process, self._ended = process, ended
        self._unread = bytearray()
        self._dropped = 0
        self._news = asyncio.Event()
        self._task = asyncio.create_task(self._follow())

    def take_output(self) -> str:
        """The output since the last time."""
        gap = f"[{self._dropped:,} earlier bytes were not kept]\n" if self._dropped else ""
        text, self._dropped = self._unread.decode(errors="replace"), 0
        self._unread.clear()
        return gap + text

    async def wait_until_quiet(self, seconds: float) -> None:
        """Until it has said something and gone quiet, as a server does when it is up."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._news.wait()
                while self.exit_code is None:
                    self._news.clear()
                    await asyncio.wait_for(self._news.wait(), _QUIET_SECONDS)

    async def wait(self, seconds: float) -> None:
        await asyncio.wait([self._task], timeout=seconds)

    async def stop(self) -> None:
        """It also ends what the command left behind."""
        self.was_stopped = self.was_stopped or self.exit_code is None
        self._process.stop()
        await self.wait(_STOP_SECONDS)

    async def _follow(self) -> None:
        while piece := await self._process.read():
            self._unread += piece
            if (extra := len(self._unread) - MAX_UNREAD_BYTES) > 0:
                del self._unread[:extra]
                self._dropped += extra
            self._news.set()
        self.exit_code = await self._process.wait()
        self._news.set()
        self._ended()


class JobTable:
    """`changed` is given the running jobs whenever one starts or ends."""

    def __init__(self, changed: Callable[[list[Job]], None]) -> None:
        self.by_number: dict[int, Job] = {}
        self._changed = changed

    @property
    def running(self) -> list[Job]:
        return [job for job in self.by_number.values() if job.exit_code is None]

    def add(self, number: int, command: str, process: Process, since: int) -> Job:
        self.by_number[number] = Job(number, command, process, since, lambda: self._changed(self.running))
        self._changed(self.running)
        return self.by_number[number]

    async def close(self) -> None:
        await asyncio.gather(*(job.stop() for job in self.running))
