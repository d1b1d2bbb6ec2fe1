"""Starts, finds and reports on the background jobs of the `execute_bash` tool."""

import asyncio
from collections.abc import Awaitable, Callable

from otto.core.entries import Log
from otto.core.errors import ToolError
from otto.core.executor import Process
from otto.core.lazy_regex import lazy_compile
from otto.core.steps import steps_since
from otto.core.text import one_line
from otto.execution.jobs import MAX_RUNNING_JOBS, Job, JobTable

VERBS = ("read", "wait", "stop")
# The longest that a call waits for a new job to start up.
START_SECONDS = 3.0

_POLL_SECONDS = 0.2
_TRAILING_AMPERSAND = lazy_compile(r"(?<![&\\>|])&\s*\Z")


def without_trailing_ampersand(command: str) -> str:
    """Remove a final `&`. With it, the job would end at once and its output would be lost."""
    return _TRAILING_AMPERSAND.sub("", command)


async def wait_for_startup(
    job: Job, new_ports: Callable[[], Awaitable[set[int]]], seconds: float
) -> set[int]:
    """Wait until a new job has printed and then paused, or has opened a port. Returns the ports it opened."""
    going_quiet = asyncio.create_task(job.wait_until_quiet(seconds))
    ports: set[int] = set()
    try:
        while not going_quiet.done():
            # After a port appears, this waits once more so that the server can print its banner.
            await asyncio.wait([going_quiet], timeout=_POLL_SECONDS)
            if ports:
                break
            ports = await new_ports()
    finally:
        going_quiet.cancel()
    return ports


class JobCommands:
    """The session's job table, with errors and notices worded for the model."""

    def __init__(self, jobs: JobTable, log: Log) -> None:
        self._jobs = jobs
        self._log = log

    def require_free_slot(self) -> None:
        if len(self._jobs.running) >= MAX_RUNNING_JOBS:
            running = self._describe_running()
            raise ToolError(f"{MAX_RUNNING_JOBS} jobs are running, which is the most. Stop one. {running}")

    def add(self, command: str, process: Process) -> Job:
        """Register a process as a job, with a number that this session has never used."""
        # The table is empty after a resume, but the model still remembers the earlier numbers. Counting the
        # background calls in the log keeps an old number from leading to a new job.
        background_calls = sum(
            1
            for entry in self._log.entries
            if entry.kind == "tool_started" and entry.body["arguments"].get("background")
        )
        number = max(background_calls, max(self._jobs.by_number, default=0) + 1)
        return self._jobs.add(number, command, process, len(self._log.entries))

    def find(self, number: int, verb: str) -> Job:
        """The job with this number. Raises `ToolError` if there is none.

        `verb` is what the model wants to do with the job. It also raises unless that is read, wait or stop.
        """
        if verb not in VERBS:
            raise ToolError(
                "With `job`, `command` must be read, wait or stop. Leave `job` out to run a command."
            )
        if number not in self._jobs.by_number:
            raise ToolError(
                f"There is no job {number}; jobs end with their session. {self._describe_running()}"
            )
        return self._jobs.by_number[number]

    def is_out_of_date(self, job: Job) -> bool:
        """Whether code has changed since the job began, so that its exit code proves nothing."""
        entries = self._log.entries
        turn = entries[min(job.log_length_at_start, len(entries)) - 1].turn
        return any(
            step.index > job.log_length_at_start and step.changed_code_files
            for step in steps_since(entries, turn)
        )

    def take_exit_notices(self) -> str:
        """A sentence for each job that has ended and that the model hasn't been told about yet."""
        ended = [
            job
            for job in self._jobs.by_number.values()
            if job.exit_code is not None and not job.exit_reported
        ]
        for job in ended:
            job.exit_reported = True
        return " ".join(
            f"Job {job.number} ({one_line(job.command, 40)}) "
            + ("was stopped by the person." if job.was_stopped else f"has exited with code {job.exit_code}.")
            for job in ended
        )

    def _describe_running(self) -> str:
        rows = [f"{job.number} ({one_line(job.command, 40)})" for job in self._jobs.running]
        return f"Running: {', '.join(rows)}." if rows else "None is running."
