"""Background jobs: commands that keep running between tool calls, such as servers and file watchers."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from otto.core.executor import Process

MAX_RUNNING_JOBS = 16
MAX_UNREAD_BYTES = 256 * 1024

# A job that prints nothing for this long counts as having paused.
_QUIET_SECONDS = 0.4
# How long `Job.stop` waits for the job to exit.
_STOP_SECONDS = 5


class Job:
    """One background command. It keeps the newest `MAX_UNREAD_BYTES` of output that nobody has read."""

    def __init__(
        self,
        number: int,
        command: str,
        process: Process,
        log_length_at_start: int,
        on_exit: Callable[[], None],
    ) -> None:
        self.number = number
        self.command = command
        # The caller uses this to find out what the session has done since the job began.
        self.log_length_at_start = log_length_at_start
        # This is None while the job runs.
        self.exit_code: int | None = None
        self.was_stopped = False
        # The caller sets this once it has told the model that the job exited.
        self.exit_reported = False
        self._process = process
        self._on_exit = on_exit
        self._unread = bytearray()
        self._dropped_bytes = 0
        self._printed_or_exited = asyncio.Event()
        self._task = asyncio.create_task(self._collect_output())

    def take_output(self) -> str:
        """The output since the last call. A note at its start says if some had to be dropped."""
        text = self._unread.decode(errors="replace")
        if self._dropped_bytes:
            text = f"[{self._dropped_bytes:,} earlier bytes were not kept]\n{text}"
        self._unread.clear()
        self._dropped_bytes = 0
        return text

    async def wait_until_quiet(self, seconds: float) -> None:
        """Wait up to `seconds` for the job to print something and then pause, as a server does at start."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._printed_or_exited.wait()
                while self.exit_code is None:
                    self._printed_or_exited.clear()
                    await asyncio.wait_for(self._printed_or_exited.wait(), _QUIET_SECONDS)

    async def wait(self, seconds: float) -> None:
        """Wait up to `seconds` for the job to exit."""
        await asyncio.wait([self._task], timeout=seconds)

    async def stop(self) -> None:
        """End the job. If it has exited already, this ends whatever it left running."""
        if self.exit_code is None:
            self.was_stopped = True
        self._process.stop()
        await self.wait(_STOP_SECONDS)

    async def _collect_output(self) -> None:
        while piece := await self._process.read():
            self._unread += piece
            excess = len(self._unread) - MAX_UNREAD_BYTES
            if excess > 0:
                del self._unread[:excess]
                self._dropped_bytes += excess
            self._printed_or_exited.set()
        self.exit_code = await self._process.wait()
        self._printed_or_exited.set()
        self._on_exit()


class JobTable:
    """A session's jobs, running and finished."""

    def __init__(self, on_change: Callable[[list[Job]], None]) -> None:
        """`on_change` is given the running jobs whenever one starts or exits."""
        self.by_number: dict[int, Job] = {}
        self._on_change = on_change

    @property
    def running(self) -> list[Job]:
        return [job for job in self.by_number.values() if job.exit_code is None]

    def add(self, number: int, command: str, process: Process, log_length_at_start: int) -> Job:
        """Make a job of a `process` that has just been started."""
        job = Job(number, command, process, log_length_at_start, on_exit=self._announce_change)
        self.by_number[number] = job
        self._announce_change()
        return job

    async def close(self) -> None:
        await asyncio.gather(*(job.stop() for job in self.running))

    def _announce_change(self) -> None:
        self._on_change(self.running)
