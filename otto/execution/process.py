"""One command on the host: its output, its exit and its end."""

import asyncio
import os
import subprocess
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from otto.execution.reaper import Reaper

if sys.platform == "win32":
    NO_CONSOLE_WINDOW = subprocess.CREATE_NO_WINDOW
else:
    NO_CONSOLE_WINDOW = 0

_BUFFER_BYTES = 512 * 1024
_GATHER_SECONDS = 0.015
_POLL_SECONDS = 1.0


class PopenLike(Protocol):
    """What is needed of a `Popen`. Its process leads a session."""

    @property
    def pid(self) -> int: ...

    @property
    def returncode(self) -> int | None: ...

    def wait(self) -> int: ...


@dataclass(frozen=True)
class SpawnedCommand:
    """A command, both ends of the pipe that it writes to, and what leads to its stdin."""

    child: PopenLike
    output_read_end: int
    output_write_end: int
    stdin_write_end: int | None = None


def spawn_command(
    argv: Sequence[str], cwd: Path, environ: Mapping[str, str], stdin: bool = False
) -> SpawnedCommand:
    source, sink = os.pipe()
    fed, feed = os.pipe() if stdin else (None, None)
    try:
        child = subprocess.Popen(
            argv,
            cwd=cwd,
            env=environ,
            stdin=subprocess.DEVNULL if fed is None else fed,
            stdout=sink,
            stderr=sink,
            start_new_session=True,
            creationflags=NO_CONSOLE_WINDOW,
        )
    except BaseException:
        for descriptor in (source, sink, feed):
            if descriptor is not None:
                os.close(descriptor)
        raise
    finally:
        if fed is not None:
            os.close(fed)
    return SpawnedCommand(child, source, sink, feed)


class HostProcess:
    """Threads do the waiting, so one implementation serves every platform and event loop.

    Background children may hold the pipe open for ever. So when the command exits, a random mark
    is written to the pipe: what comes before it is the output, and what follows is discarded.
    """

    def __init__(self, started: SpawnedCommand, reaper: Reaper, script: Path | None) -> None:
        self._child = started.child
        self._loop = asyncio.get_running_loop()
        self._reaper = reaper
        self._script = script
        self._mark = b"\xff" + os.urandom(16).hex().encode()
        self._buffer = bytearray()
        self._room = threading.Condition()
        self._complete = False
        self._has_output = asyncio.Event()
        self._urgent = asyncio.Event()
        self._exited = asyncio.Event()
        self._stopping = False
        self._attention = threading.Event()
        self._feed = None if started.stdin_write_end is None else os.fdopen(started.stdin_write_end, "wb")
        self._one_write = asyncio.Lock()

        reaper.adopt(self._child.pid)
        self._keeper = threading.Thread(target=self._keep, daemon=True)
        self._keeper.start()
        threading.Thread(target=self._pump, args=(started.output_read_end,), daemon=True).start()
        threading.Thread(target=self._await_exit, args=(started.output_write_end,), daemon=True).start()

    async def read(self) -> bytes:
        while True:
            await self._has_output.wait()
            # Many small writes become one piece.
            with suppress(TimeoutError):
                async with asyncio.timeout(_GATHER_SECONDS):
                    await self._urgent.wait()
            with self._room:
                data = bytes(self._buffer)
                self._buffer.clear()
                self._room.notify()
                if self._complete:
                    return data
                self._has_output.clear()
                self._urgent.clear()
            if data:
                return data

    async def write(self, data: bytes, *, last: bool = False) -> None:
        async with self._one_write:
            await asyncio.to_thread(self._write, data, last)

    async def wait(self) -> int:
        await self._exited.wait()
        code = self._child.wait()
        return 128 - code if code < 0 else code

    def stop(self) -> None:
        with self._room:
            self._stopping = True
            self._room.notify()
        self._attention.set()

    @property
    def pid(self) -> int:
        return self._child.pid

    @property
    def is_finished(self) -> bool:
        return not self._keeper.is_alive()

    def join(self) -> None:
        self._keeper.join()

    def _write(self, data: bytes, last: bool) -> None:
        assert self._feed, "it was spawned without stdin"
        try:
            self._feed.write(data)
            self._feed.flush()
            if last:
                self._feed.close()
        except ValueError:
            raise BrokenPipeError from None

    def _wake(self, *events: asyncio.Event) -> None:
        # The loop may have closed while a background child ran on.
        with suppress(RuntimeError):
            for event in events:
                self._loop.call_soon_threadsafe(event.set)

    def _pump(self, source: int) -> None:
        held = b""
        while piece := os.read(source, _BUFFER_BYTES):
            data, found, _ = (held + piece).partition(self._mark)
            if found:
                held = data
                break
            # A read may end inside the mark.
            start = data.rfind(self._mark[:1], -len(self._mark))
            split = start if start >= 0 and self._mark.startswith(data[start:]) else len(data)
            self._deliver(data[:split])
            held = data[split:]
        with self._room:
            self._buffer += held
            self._complete = True
        self._wake(self._urgent, self._has_output)
        while os.read(source, _BUFFER_BYTES):
            # A chatty background child must not cost a whole core.
            time.sleep(0.002)
        os.close(source)

    def _deliver(self, data: bytes) -> None:
        with self._room:
            while len(self._buffer) >= _BUFFER_BYTES:
                if self._stopping:
                    return
                self._wake(self._urgent)
                self._room.wait()
            if not self._buffer:
                self._wake(self._has_output)
            self._buffer += data

    def _await_exit(self, sink: int) -> None:
        self._child.wait()
        self._wake(self._exited)
        self._attention.set()
        while True:
            try:
                os.write(sink, self._mark)
                break
            except BlockingIOError:
                # A child can make the shared pipe non-blocking.
                time.sleep(0.005)
        os.close(sink)

    def _keep(self) -> None:
        """Follow the command until nothing that it started is left."""
        pid = self._child.pid
        try:
            while True:
                self._attention.wait(None if self._child.returncode is None else _POLL_SECONDS)
                self._attention.clear()
                if self._stopping:
                    self._reaper.end(pid)
                    return
                if self._child.returncode is not None and not self._reaper.has_processes(pid):
                    return
        finally:
            self._reaper.release(pid)
            if self._feed:
                with suppress(OSError):
                    self._feed.close()
            if self._script:
                with suppress(OSError):
                    self._script.unlink()
