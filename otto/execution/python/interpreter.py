"""Otto's end of the line to a kernel."""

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

INTERRUPT_GRACE_SECONDS = 1.5

_ENVIRONMENTS = (".venv", "venv", "env", ".env")
_PROGRAM = "Scripts/python.exe" if sys.platform == "win32" else "bin/python"
# The workspace leaves the path while the kernel imports, as it may hold a json.py.
_BOOT = (
    "import sys; sys.path[:] = filter(None, sys.path); line = sys.stdin.buffer.raw.readline; "
    "source = b''.join(iter(line, b'\\0\\n')); scope = {}; exec(source, scope); scope['main'](line()[:-1])"
)
_INTERRUPT = b"0\n"


@dataclass(frozen=True)
class PythonOutcome:
    """`error` names the exception. `exit_code` is set if the process ended, and `killed` if Otto ended it.

    `outdated` modules have changed on disk since they were imported.
    """

    exception_name: str = ""
    outdated_modules: tuple[str, ...] = ()
    timed_out: bool = False
    exit_code: int | None = None
    killed: bool = False


async def find_python(executor: Executor, folder: Path) -> str | None:
    """The folder's own environment, or else the Python that a command would get."""
    for name in _ENVIRONMENTS:
        with suppress(OSError):
            if await executor.stat(folder / name / _PROGRAM):
                return str(folder / name / _PROGRAM)
    # On Windows, python3 is usually a link to the Store.
    names = ("python",) if sys.platform == "win32" else ("python3", "python")
    for name in names:
        if found := await executor.which(name):
            return found
    return None


class PythonInterpreter:
    """`setting` is what it was started with, and tells when it no longer fits."""

    def __init__(self, process: Process, setting: object) -> None:
        self.started_with = setting
        self._process: Process | None = process
        self._mark = os.urandom(16).hex().encode()
        self._unsent = Path(__file__).with_name("kernel.py").read_bytes() + b"\0\n" + self._mark + b"\n"
        self._held = b""
        self._settling: asyncio.Task[PythonOutcome] | None = None

    @classmethod
    async def start(cls, executor: Executor, program: str, cwd: Path) -> "PythonInterpreter":
        return cls(await executor.spawn([program, "-c", _BOOT], cwd, stdin=True), (executor, program, cwd))

    async def is_alive(self) -> bool:
        if self._settling:
            await asyncio.wait([self._settling])
        return self._process is not None

    async def run(self, code: str, stream: Callable[[str], None], seconds: float) -> PythonOutcome:
        data = code.encode()
        request, self._unsent = self._unsent + b"%d\n" % len(data) + data, b""
        try:
            async with asyncio.timeout(seconds):
                await self._send(request)
                return await self._answer(stream)
        except TimeoutError:
            self._settling = asyncio.create_task(self._interrupt(stream))
            return await self._settling
        except asyncio.CancelledError:
            self._settling = asyncio.create_task(self._interrupt(lambda text: None))
            raise

    async def close(self) -> None:
        if self._settling:
            self._settling.cancel()
        self._kill()

    async def _send(self, data: bytes) -> None:
        # If it has gone, its output says why.
        with suppress(OSError):
            if self._process:
                await self._process.write(data)

    async def _interrupt(self, stream: Callable[[str], None]) -> PythonOutcome:
        outcome = PythonOutcome(timed_out=True, killed=True)
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(INTERRUPT_GRACE_SECONDS):
                    await self._send(_INTERRUPT)
                    ended = await self._answer(stream)
                    outcome = PythonOutcome(timed_out=True, killed=ended.exit_code is not None)
        finally:
            if outcome.killed:
                self._kill()
        return outcome

    async def _answer(self, stream: Callable[[str], None]) -> PythonOutcome:
        process, mark = self._process, self._mark
        assert process
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        while True:
            output, found, rest = self._held.partition(mark)
            line, whole, after = rest.partition(b"\n")
            if not found:
                # A read may end inside the mark.
                kept = next((n for n in range(len(mark) - 1, 0, -1) if output.endswith(mark[:n])), 0)
                output = output[: len(output) - kept]
            self._held = after if whole else self._held[len(output) :]
            if text := decoder.decode(output, final=bool(found)):
                stream(text)
            if whole:
                answer = json.loads(line)
                return PythonOutcome(answer["error"], tuple(answer["outdated"]))
            if not (piece := await process.read()):
                stream(decoder.decode(self._held, final=True))
                code = await process.wait()
                self._kill()
                return PythonOutcome(exit_code=code)
            self._held += piece

    def _kill(self) -> None:
        process, self._process = self._process, None
        if process:
            process.stop()
