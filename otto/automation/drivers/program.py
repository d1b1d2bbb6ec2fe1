"""A program that a driver started: its latest output, its end, and whether it crashed."""

import asyncio
import codecs
import re
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path

from otto.core.errors import ToolError
from otto.core.executor import Executor, Process
from otto.core.text import printable

KEPT_CHARS = 1_000_000

_CRASH_CHARS = 1500
# How Python, Go, Rust, the JVM, .NET and Node report what nothing caught.
_CRASH = re.compile(
    r"Traceback \(most recent call last\)|^panic: |^thread '.{0,80} panicked at|^Exception in thread "
    r"|^Unhandled exception\.|^\w*Error\b.{0,300}\n +at ",
    re.MULTILINE,
)


def crash_in(output: str) -> str:
    text = printable(output[-50_000:])
    found = _CRASH.search(text)
    return text[found.start() :].strip()[-_CRASH_CHARS:] if found else ""


class Program:
    """`code` is None until it has ended and all its output has been taken in."""

    def __init__(self, process: Process, watch: Callable[[str], Awaitable[None]] | None) -> None:
        self.process = process
        self.output = ""
        self.code: int | None = None
        self._pump = asyncio.create_task(self._follow(watch))

    @classmethod
    async def start(
        cls,
        executor: Executor,
        command: str | Sequence[str],
        cwd: Path,
        watch: Callable[[str], Awaitable[None]] | None = None,
    ) -> "Program":
        """One that is watched can be written to."""
        try:
            return cls(await executor.spawn(command, cwd, stdin=watch is not None), watch)
        except OSError as error:
            raise ToolError(f"Can't start it in {cwd}: {error.strerror or error}.") from None

    async def ends_within(self, seconds: float) -> bool:
        await asyncio.wait([self._pump], timeout=seconds)
        if self._pump.done():
            self._pump.result()
        return self._pump.done()

    async def close(self) -> None:
        self.process.stop()
        try:
            # The next walk may need its port or its lock.
            await asyncio.wait([self._pump], timeout=5)
        finally:
            self._pump.cancel()

    async def _follow(self, watch: Callable[[str], Awaitable[None]] | None) -> None:
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        while data := await self.process.read():
            text = decoder.decode(data)
            self.output = (self.output + text)[-KEPT_CHARS:]
            if watch:
                await watch(text)
        self.code = await self.process.wait()
