"""Starts and controls a Python process that keeps its variables between tool calls.

The program in that process is called the kernel. It is in `kernel.py`, which also describes the messages.
"""

import asyncio
import codecs
import json
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from otto.core.executor import Executor, Process

# Code that doesn't stop this soon after an interrupt is killed, and its variables are lost.
INTERRUPT_GRACE_SECONDS = 1.5

_VIRTUAL_ENVIRONMENT_NAMES = (".venv", "venv", "env", ".env")
_PYTHON_IN_ENVIRONMENT = "Scripts/python.exe" if sys.platform == "win32" else "bin/python"
# This reads the kernel's source from stdin, up to a line that holds only a NUL, and runs it. The next line is
# the reply marker, a random text that the kernel prints before each reply. The workspace is taken off
# `sys.path` first, because it may hold a file such as json.py.
_BOOT = (
    "import sys; sys.path[:] = filter(None, sys.path); line = sys.stdin.buffer.raw.readline; "
    "source = b''.join(iter(line, b'\\0\\n')); scope = {}; exec(source, scope); scope['main'](line()[:-1])"
)
_INTERRUPT_REQUEST = b"0\n"


@dataclass(frozen=True)
class PythonOutcome:
    """How one piece of code ended."""

    # The class of the exception that it raised, or "" if it raised none.
    exception_name: str = ""
    # The modules that have changed on disk since they were imported.
    outdated_modules: tuple[str, ...] = ()
    timed_out: bool = False
    # This is set if the process ended by itself.
    exit_code: int | None = None
    # True if Otto ended the process, because the code didn't stop when it was interrupted.
    killed: bool = False


async def find_python(executor: Executor, folder: Path) -> str | None:
    """The Python of the folder's own virtual environment, or else the one that a command would find."""
    for name in _VIRTUAL_ENVIRONMENT_NAMES:
        python = folder / name / _PYTHON_IN_ENVIRONMENT
        with suppress(OSError):
            if await executor.stat(python):
                return str(python)
    # On Windows, python3 is usually a link to the Microsoft Store.
    names = ("python",) if sys.platform == "win32" else ("python3", "python")
    for name in names:
        if found := await executor.which(name):
            return found
    return None


class PythonInterpreter:
    """A Python process that runs one piece of code at a time, and keeps its variables in between."""

    def __init__(self, process: Process, started_with: object) -> None:
        # The caller compares this with what it would start now, to see whether a new interpreter is needed.
        self.started_with = started_with
        self._process: Process | None = process
        self._reply_marker = os.urandom(16).hex().encode()
        kernel_source = Path(__file__).with_name("kernel.py").read_bytes()
        # This is sent in front of the first request.
        self._boot_data = kernel_source + b"\0\n" + self._reply_marker + b"\n"
        self._unparsed = b""
        self._interrupting: asyncio.Task[PythonOutcome] | None = None

    @classmethod
    async def start(cls, executor: Executor, program: str, cwd: Path) -> "PythonInterpreter":
        process = await executor.spawn([program, "-c", _BOOT], cwd, stdin=True)
        return cls(process, started_with=(executor, program, cwd))

    async def is_alive(self) -> bool:
        """Whether it can run more code. If an interrupt is under way, this waits for its result."""
        if self._interrupting:
            await asyncio.wait([self._interrupting])
        return self._process is not None

    async def run(self, code: str, stream: Callable[[str], None], seconds: float) -> PythonOutcome:
        """Run `code`, and pass its output to `stream`. It is interrupted after `seconds`, or on a cancel."""
        data = code.encode()
        request = self._boot_data + b"%d\n" % len(data) + data
        self._boot_data = b""
        try:
            async with asyncio.timeout(seconds):
                await self._send(request)
                return await self._read_until_reply(stream)
        except TimeoutError:
            self._interrupting = asyncio.create_task(self._interrupt(stream))
            return await self._interrupting
        except asyncio.CancelledError:
            self._interrupting = asyncio.create_task(self._interrupt(lambda text: None))
            raise

    async def close(self) -> None:
        if self._interrupting:
            self._interrupting.cancel()
        self._kill()

    async def _send(self, data: bytes) -> None:
        # If the process has ended, its output says why.
        with suppress(OSError):
            if self._process:
                await self._process.write(data)

    async def _interrupt(self, stream: Callable[[str], None]) -> PythonOutcome:
        outcome = PythonOutcome(timed_out=True, killed=True)
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(INTERRUPT_GRACE_SECONDS):
                    await self._send(_INTERRUPT_REQUEST)
                    reply = await self._read_until_reply(stream)
                    outcome = PythonOutcome(timed_out=True, killed=reply.exit_code is not None)
        finally:
            if outcome.killed:
                self._kill()
        return outcome

    async def _read_until_reply(self, stream: Callable[[str], None]) -> PythonOutcome:
        """Pass output to `stream` until the kernel's reply comes, or the process ends."""
        process = self._process
        assert process
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        while True:
            output, marker, after_marker = self._unparsed.partition(self._reply_marker)
            reply_line, newline, after_reply = after_marker.partition(b"\n")
            if not marker:
                output = _without_partial_marker(output, self._reply_marker)
            self._unparsed = after_reply if newline else self._unparsed[len(output) :]
            if text := decoder.decode(output, final=bool(marker)):
                stream(text)
            if newline:
                reply = json.loads(reply_line)
                return PythonOutcome(reply["error"], tuple(reply["outdated"]))
            piece = await process.read()
            if not piece:
                stream(decoder.decode(self._unparsed, final=True))
                exit_code = await process.wait()
                self._kill()
                return PythonOutcome(exit_code=exit_code)
            self._unparsed += piece

    def _kill(self) -> None:
        process, self._process = self._process, None
        if process:
            process.stop()


def _without_partial_marker(output: bytes, marker: bytes) -> bytes:
    """`output` without any beginning of `marker` at its end, because a read can end inside the marker."""
    for length in range(len(marker) - 1, 0, -1):
        if output.endswith(marker[:length]):
            return output[:-length]
    return output
