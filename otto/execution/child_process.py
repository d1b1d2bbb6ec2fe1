"""A helper program that Otto starts, talks to over pipes, and ends.

Parsers, MCP servers and benchmark harnesses are such programs. The model's own commands are not: they
go through an `Executor`.
"""

import asyncio
import os
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO, TypeVar

from otto.execution.process import NO_CONSOLE_WINDOW
from otto.execution.reaper import Reaper

_DEFAULT_MAX_LINE_BYTES = 64 * 1024
_DRAIN_BYTES = 64 * 1024
# A process that survives a kill for this long belongs to another user, or is stuck in the kernel.
_KILL_WAIT_SECONDS = 3.0

_Result = TypeVar("_Result")


class ChildProcess:
    """A running program. The constructor starts it, and the owner must call `end`.

    The program gets its own process session (see `setsid`), so Ctrl+C reaches Otto alone and Otto decides
    when it ends. If Otto is killed, the program sees its stdin close. A program that may ignore this, or that
    may start other process groups, needs a `reaper`, which ends a program and everything that it started.
    Without a reaper, the program's process group is killed when it exits.

    Threads do the waiting. asyncio's own subprocesses report an exit only once every pipe has closed, and
    a grandchild can hold a pipe open for ever.
    """

    def __init__(
        self,
        argv: Sequence[str | Path],
        *,
        cwd: Path | None = None,
        environ: Mapping[str, str] | None = None,
        stdin: int | IO[bytes] = subprocess.PIPE,
        stdout: int | IO[bytes] = subprocess.PIPE,
        stderr: int | IO[bytes] = subprocess.DEVNULL,
        max_line_bytes: int = _DEFAULT_MAX_LINE_BYTES,
        reaper: Reaper | None = None,
    ) -> None:
        """Start the program.

        Raises `OSError` if it can't be run, and `ValueError` if an argument holds a NUL.
        """
        self._max_line_bytes = max_line_bytes
        self._reaper = reaper
        if reaper:
            reaper.prepare()
        self._popen = subprocess.Popen(
            argv,
            cwd=cwd,
            env=environ,
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
            start_new_session=True,
            creationflags=NO_CONSOLE_WINDOW,
        )
        if reaper:
            reaper.adopt(self.pid)
        self._writer = _SerialThread()
        self._reader = _SerialThread()
        self._ending = False
        self._exit: Future[int] = Future()
        # A future that is marked as running can't be cancelled by a caller who stops waiting for it.
        self._exit.set_running_or_notify_cancel()
        threading.Thread(target=self._watch_for_exit, daemon=True).start()

    @property
    def pid(self) -> int:
        return self._popen.pid

    @property
    def returncode(self) -> int | None:
        """The exit code, or None while it runs. If a signal ended it, this is minus the signal's number."""
        return self._popen.returncode

    def send(self, data: bytes) -> None:
        """Queue `data` for the program's stdin, without waiting. It is dropped if the program has exited."""
        self._writer.submit(partial(self._write_blocking, data))

    async def write(self, data: bytes) -> None:
        """Write to the program's stdin, and wait until the pipe has taken it all. Raises `OSError`."""
        if self._ending:
            raise BrokenPipeError
        await asyncio.wrap_future(self._writer.submit(partial(self._write_blocking, data)))

    async def read_line(self) -> bytes:
        """The next line of stdout with its newline, or b"" at the end. A cancelled read loses its line.

        Raises `ValueError` if the line is longer than `max_line_bytes`.
        """
        if self._ending:
            return b""
        assert self._popen.stdout
        read = partial(self._popen.stdout.readline, self._max_line_bytes + 1)
        line = await asyncio.wrap_future(self._reader.submit(read))
        if len(line) > self._max_line_bytes and not line.endswith(b"\n"):
            raise ValueError(f"a line of output is over {self._max_line_bytes:,} bytes long")
        return line

    def take_stdout(self) -> IO[bytes]:
        """Hand the stdout pipe to a caller that reads it in its own thread. The caller closes it."""
        pipe, self._popen.stdout = self._popen.stdout, None
        assert pipe
        return pipe

    def take_stderr(self) -> IO[bytes]:
        """Hand over the pipe that `stderr=PIPE` made. The caller reads it and closes it."""
        pipe, self._popen.stderr = self._popen.stderr, None
        assert pipe
        return pipe

    def discard_output(self) -> None:
        """Read and drop the rest of stdout, so that a full pipe never blocks the program."""
        if self._popen.stdout:
            self._reader.submit(partial(_drain_and_close, self.take_stdout()))

    async def wait(self) -> int:
        """Wait for the program to exit, and return its `returncode`."""
        return await asyncio.wrap_future(self._exit)

    async def end(self, grace_seconds: float = 0) -> None:
        """Close the program's stdin, give it `grace_seconds` to exit, then kill it and what it started.

        Cancelling this call cuts the grace period short. The program is still killed.
        """
        if self._ending:
            return
        self._ending = True
        self._writer.submit(self._close_stdin)
        self._writer.stop()
        self.discard_output()
        self._reader.stop()
        try:
            await self._wait_at_most(grace_seconds)
        finally:
            if self._reaper:
                await asyncio.to_thread(self._end_process_session, self._reaper)
            elif self.returncode is None:
                self._popen.kill()
            await self._wait_at_most(_KILL_WAIT_SECONDS)

    async def _wait_at_most(self, seconds: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self.wait()

    def _write_blocking(self, data: bytes) -> None:
        assert self._popen.stdin
        self._popen.stdin.write(data)
        self._popen.stdin.flush()

    def _close_stdin(self) -> None:
        if self._popen.stdin:
            self._popen.stdin.close()

    def _end_process_session(self, reaper: Reaper) -> None:
        reaper.end(self.pid)
        reaper.release(self.pid)

    def _watch_for_exit(self) -> None:
        returncode = self._popen.wait()
        if sys.platform != "win32" and not self._reaper:
            # Its children are killed at once, because later its id may belong to another process.
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.pid, signal.SIGKILL)
        self._exit.set_result(returncode)


class _SerialThread:
    """A thread that runs blocking calls one after another. It starts with the first call.

    Python waits for a `ThreadPoolExecutor` at exit, so one read that is stuck there would hang Otto.
    """

    def __init__(self) -> None:
        self._calls: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self._started = False

    def submit(self, function: Callable[[], _Result]) -> Future[_Result]:
        future: Future[_Result] = Future()

        def call() -> None:
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(function())
                except Exception as error:
                    future.set_exception(error)

        self._calls.put(call)
        if not self._started:
            self._started = True
            threading.Thread(target=self._run_calls, daemon=True).start()
        return future

    def stop(self) -> None:
        """Let the thread end once it has run the calls that were submitted so far."""
        self._calls.put(None)

    def _run_calls(self) -> None:
        while call := self._calls.get():
            call()


def _drain_and_close(pipe: IO[bytes]) -> None:
    with pipe:
        while pipe.read(_DRAIN_BYTES):
            pass
