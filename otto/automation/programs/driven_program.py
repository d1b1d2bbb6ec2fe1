"""A program that a driver started: its latest output, its end, and whether it crashed."""

import asyncio
import codecs
import re
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path

from otto.core.errors import ToolError
from otto.core.executor import Executor, Process
from otto.core.text import printable

MAX_OUTPUT_CHARS = 1_000_000

_MAX_CRASH_CHARS = 1500
# How Python, Go, Rust, the JVM, .NET and Node report what nothing caught.
_CRASH = re.compile(
    r"Traceback \(most recent call last\)|^panic: |^thread '.{0,80} panicked at|^Exception in thread "
    r"|^Unhandled exception\.|^\w*Error\b.{0,300}\n +at ",
    re.MULTILINE,
)


def find_crash(output: str) -> str:
    text = printable(output[-50_000:])
    found = _CRASH.search(text)
    return text[found.start() :].strip()[-_MAX_CRASH_CHARS:] if found else ""


class DrivenProgram:
    """`code` is None until it has ended and all its output has been taken in."""

    def __init__(self, process: Process, on_output: Callable[[str], Awaitable[None]] | None) -> None:
        self.process = process
        self.output = ""
        self.exit_code: int | None = None
        self._reader = asyncio.create_task(self._read_output(on_output))

    @classmethod
    async def start(
        cls,
        executor: Executor,
        command: str | Sequence[str],
        cwd: Path,
        on_output: Callable[[str], Awaitable[None]] | None = None,
    ) -> "DrivenProgram":
        """One that is watched can be written to."""
        try:
            return cls(await executor.spawn(command, cwd, stdin=on_output is not None), on_output)
        except OSError as error:
            raise ToolError(f"Can't start it in {cwd}: {error.strerror or error}.") from None

    async def ends_within(self, seconds: float) -> bool:
        await asyncio.wait([self._reader], timeout=seconds)
        if self._reader.done():
            self._reader.result()
        return self._reader.done()

    async def close(self) -> None:
        self.process.stop()
        try:
            # The next walk may need its port or its lock.
            await asyncio.wait([self._reader], timeout=5)
        finally:
            self._reader.cancel()

    async def _read_output(self, on_output: Callable[[str], Awaitable[None]] | None) -> None:
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        while data := await self.process.read():
            text = decoder.decode(data)
            self.output = (self.output + text)[-MAX_OUTPUT_CHARS:]
            if on_output:
                await on_output(text)
        self.exit_code = await self.process.wait()
