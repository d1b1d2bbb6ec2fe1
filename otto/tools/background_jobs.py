"""What the model can do with a background command, and what it is told."""

import asyncio
import re
from collections.abc import Awaitable, Callable

from otto.core.entries import Log
from otto.core.errors import ToolError
from otto.core.executor import Process
from otto.core.steps import steps_since
from otto.core.text import one_line
from otto.execution.jobs import MAX_RUNNING_JOBS, Job, JobTable

VERBS = ("read", "wait", "stop")
START_SECONDS = 3.0

_POLL_SECONDS = 0.2
_TRAILING_AMPERSAND = re.compile(r"(?<![&\\>|])&\s*\Z")


def without_trailing_ampersand(command: str) -> str:
    """With its own `&`, the job would end at once and its output be lost."""
    return _TRAILING_AMPERSAND.sub("", command)


async def wait_for_startup(
    job: Job, new_ports: Callable[[], Awaitable[set[int]]], seconds: float
) -> set[int]:
    """The ports that have `opened`, once the job has settled. A silent server settles by listening."""
    settling, ports = asyncio.create_task(job.wait_until_quiet(seconds)), set[int]()
    try:
        while not settling.done():
            # The turn after a port shows is for the banner.
            await asyncio.wait([settling], timeout=_POLL_SECONDS)
            if ports:
                break
            ports = await new_ports()
    finally:
        settling.cancel()
    return ports


class JobCommands:
    def __init__(self, jobs: JobTable, log: Log) -> None:
        self._jobs, self._log = jobs, log

    def require_free_slot(self) -> None:
        if len(self._jobs.running) >= MAX_RUNNING_JOBS:
            raise ToolError(
                f"{MAX_RUNNING_JOBS} jobs are running, which is the most. Stop one. {self._describe_running()}"
            )

    def add(self, command: str, process: Process) -> Job:
        # After a resume, a number that the model remembers must not lead to another job.
        started = (
            e for e in self._log.entries if e.kind == "tool_started" and e.body["arguments"].get("background")
        )
        number = max(sum(1 for _ in started), max(self._jobs.by_number, default=0) + 1)
        return self._jobs.add(number, command, process, len(self._log.entries))

    def find(self, number: int, verb: str) -> Job:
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
        """Whether code has changed since it began, so that its exit code proves nothing."""
        entries = self._log.entries
        turn = entries[min(job.log_length_at_start, len(entries)) - 1].turn
        return any(
            step.index > job.log_length_at_start and step.changed_code_files
            for step in steps_since(entries, turn)
        )

    def take_exit_notices(self) -> str:
        """Of jobs that have ended without the model's knowing."""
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
