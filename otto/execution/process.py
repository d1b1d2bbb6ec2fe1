"""Starting one command on this machine, and tracking it: its output, its exit and its children."""

import asyncio
import os
import subprocess
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Protocol

from otto.execution.reaper import Reaper

# The `creationflags` that keep Windows from opening a console window for a child.
if sys.platform == "win32":
    NO_CONSOLE_WINDOW = subprocess.CREATE_NO_WINDOW
else:
    NO_CONSOLE_WINDOW = 0

_MAX_BUFFER_BYTES = 512 * 1024
# A read waits this long for more output, so that many small writes become one piece.
_GATHER_SECONDS = 0.015
# After a command exits, Otto checks this often whether its background children have ended too.
_LEFTOVER_POLL_SECONDS = 1.0


class PopenLike(Protocol):
    """The part of `subprocess.Popen` that is needed here.

    The process must be the first one of its own process session (see `setsid`).
    """

    @property
    def pid(self) -> int: ...

    @property
    def returncode(self) -> int | None: ...

    def wait(self) -> int: ...


class SpawnedCommand(NamedTuple):
    """A command that has just started, with its pipes' descriptors. Stdout and stderr share one pipe."""

    child: PopenLike
    output_read_end: int
    output_write_end: int
    stdin_write_end: int | None = None

    def wait_and_close(self) -> int:
        """Block until a command that prints nothing has exited, close its pipe, and return its exit code."""
        try:
            return self.child.wait()
        finally:
            os.close(self.output_read_end)
            os.close(self.output_write_end)


def spawn_command(
    argv: Sequence[str], cwd: Path, environ: Mapping[str, str], stdin: bool = False
) -> SpawnedCommand:
    """Start a command in a process session of its own. With `stdin`, it also gets a pipe to read from."""
    output_read_end, output_write_end = os.pipe()
    stdin_read_end, stdin_write_end = os.pipe() if stdin else (None, None)
    try:
        child = subprocess.Popen(
            argv,
            cwd=cwd,
            env=environ,
            stdin=subprocess.DEVNULL if stdin_read_end is None else stdin_read_end,
            stdout=output_write_end,
            stderr=output_write_end,
            start_new_session=True,
            creationflags=NO_CONSOLE_WINDOW,
        )
    except BaseException:
        for descriptor in (output_read_end, output_write_end, stdin_write_end):
            if descriptor is not None:
                os.close(descriptor)
        raise
    finally:
        if stdin_read_end is not None:
            os.close(stdin_read_end)
    return SpawnedCommand(child, output_read_end, output_write_end, stdin_write_end)


def partial_marker_start(data: bytes, marker: bytes) -> int:
    """The index at which `data` ends with the beginning of `marker`, or `len(data)` if it doesn't.

    A read can end in the middle of a marker. The marker's first byte must not occur in it again.
    """
    start = data.rfind(marker[:1], -len(marker))
    return start if start >= 0 and marker.startswith(data[start:]) else len(data)


class HostProcess:
    """A running command on this machine. It implements `Process`.

    Threads do the waiting, so that one implementation serves every platform and event loop.

    The command's background children may hold its output pipe open for ever. So when the command exits, a
    random marker is written to the pipe. What comes before the marker is the output, and the rest is dropped.
    """

    def __init__(self, spawned: SpawnedCommand, reaper: Reaper, script: Path | None) -> None:
        """Start the threads that track the command.

        `reaper` can end the command and everything that it started. `script` is a temporary file that the
        command runs from, and is deleted at the end.
        """
        self._child = spawned.child
        self._loop = asyncio.get_running_loop()
        self._reaper = reaper
        self._script = script
        self._end_marker = b"\xff" + os.urandom(16).hex().encode()

        # The condition guards the three fields after it, and is notified when the buffer has room again.
        self._buffer_condition = threading.Condition()
        self._buffer = bytearray()
        self._output_complete = False
        self._stopping = False

        self._has_output = asyncio.Event()
        # This is set when the buffer is full or the output is complete, so gathering more is pointless.
        self._deliver_now = asyncio.Event()
        self._exited = asyncio.Event()
        self._exited_or_stopping = threading.Event()
        self._stdin = None if spawned.stdin_write_end is None else os.fdopen(spawned.stdin_write_end, "wb")
        self._write_lock = asyncio.Lock()

        reaper.adopt(self._child.pid)
        self._cleanup_thread = threading.Thread(target=self._clean_up_when_finished, daemon=True)
        self._cleanup_thread.start()
        threading.Thread(target=self._read_output, args=(spawned.output_read_end,), daemon=True).start()
        threading.Thread(target=self._mark_exit, args=(spawned.output_write_end,), daemon=True).start()

    async def read(self) -> bytes:
        """The next piece of output, or b"" once the command has exited and all of it has been read."""
        while True:
            await self._has_output.wait()
            with suppress(TimeoutError):
                async with asyncio.timeout(_GATHER_SECONDS):
                    await self._deliver_now.wait()
            with self._buffer_condition:
                data = bytes(self._buffer)
                self._buffer.clear()
                self._buffer_condition.notify()
                if self._output_complete:
                    return data
                self._has_output.clear()
                self._deliver_now.clear()
            if data:
                return data

    async def write(self, data: bytes, *, last: bool = False) -> None:
        """Write to the command's stdin. With `last`, close its stdin afterwards."""
        async with self._write_lock:
            await asyncio.to_thread(self._write_blocking, data, last)

    async def wait(self) -> int:
        """The exit code. As in a shell, a command that a signal ended gives 128 plus the signal's number."""
        await self._exited.wait()
        returncode = self._child.wait()
        return 128 - returncode if returncode < 0 else returncode

    def stop(self) -> None:
        """Begin to end the command and everything that it started. This doesn't wait."""
        with self._buffer_condition:
            self._stopping = True
            self._buffer_condition.notify()
        self._exited_or_stopping.set()

    @property
    def pid(self) -> int:
        return self._child.pid

    @property
    def is_finished(self) -> bool:
        """Whether the command, and everything that it started, has ended."""
        return not self._cleanup_thread.is_alive()

    def join(self) -> None:
        """Block until `is_finished`."""
        self._cleanup_thread.join()

    def _write_blocking(self, data: bytes, last: bool) -> None:
        assert self._stdin, "it was spawned without stdin"
        try:
            self._stdin.write(data)
            self._stdin.flush()
            if last:
                self._stdin.close()
        except ValueError:
            raise BrokenPipeError from None

    def _set_from_thread(self, *events: asyncio.Event) -> None:
        # The event loop may have closed while a background child ran on.
        with suppress(RuntimeError):
            for event in events:
                self._loop.call_soon_threadsafe(event.set)

    def _read_output(self, pipe: int) -> None:
        """Move output to the buffer until the end marker comes. After that, read and drop it."""
        unsent = b""
        while piece := os.read(pipe, _MAX_BUFFER_BYTES):
            data, marker, _ = (unsent + piece).partition(self._end_marker)
            if marker:
                unsent = data
                break
            split = partial_marker_start(data, self._end_marker)
            self._add_to_buffer(data[:split])
            unsent = data[split:]
        with self._buffer_condition:
            self._buffer += unsent
            self._output_complete = True
        self._set_from_thread(self._deliver_now, self._has_output)
        while os.read(pipe, _MAX_BUFFER_BYTES):
            # A background child that prints without end must not cost a whole core.
            time.sleep(0.002)
        os.close(pipe)

    def _add_to_buffer(self, data: bytes) -> None:
        """Wait while the buffer is full, which in turn makes the command wait."""
        with self._buffer_condition:
            while len(self._buffer) >= _MAX_BUFFER_BYTES:
                if self._stopping:
                    return
                self._set_from_thread(self._deliver_now)
                self._buffer_condition.wait()
            if not self._buffer:
                self._set_from_thread(self._has_output)
            self._buffer += data

    def _mark_exit(self, pipe: int) -> None:
        """Wait for the command to exit, and then write the end marker after its output."""
        self._child.wait()
        self._set_from_thread(self._exited)
        self._exited_or_stopping.set()
        while True:
            try:
                os.write(pipe, self._end_marker)
                break
            except BlockingIOError:
                # A child can make the shared pipe non-blocking.
                time.sleep(0.005)
        os.close(pipe)

    def _clean_up_when_finished(self) -> None:
        """Wait until nothing that the command started is left, or end it all on `stop`. Then clean up."""
        pid = self._child.pid
        try:
            while True:
                has_exited = self._child.returncode is not None
                self._exited_or_stopping.wait(_LEFTOVER_POLL_SECONDS if has_exited else None)
                self._exited_or_stopping.clear()
                if self._stopping:
                    self._reaper.end(pid)
                    return
                if self._child.returncode is not None and not self._reaper.has_processes(pid):
                    return
        finally:
            self._reaper.release(pid)
            if self._stdin:
                with suppress(OSError):
                    self._stdin.close()
            if self._script:
                with suppress(OSError):
                    self._script.unlink()
