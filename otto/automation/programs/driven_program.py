"""A process that a driver has started, with its output and exit code, and a way to spot a crash."""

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
# How Python, Go, Rust, the JVM, .NET and Node begin the report of an uncaught error.
_CRASH = re.compile(
    r"Traceback \(most recent call last\)|^panic: |^thread '.{0,80} panicked at|^Exception in thread "
    r"|^Unhandled exception\.|^\w*Error\b.{0,300}\n +at ",
    re.MULTILINE,
)


def find_crash(output: str) -> str:
    """The report of an uncaught error in a program's output, or "" if there is none."""
    text = printable(output[-50_000:])
    found = _CRASH.search(text)
    return text[found.start() :].strip()[-_MAX_CRASH_CHARS:] if found else ""


class DrivenProgram:
    """A running process whose output is collected in the background.

    `exit_code` is None until the process has ended and all of its output has been read.
    """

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
        """Start a command. With `on_output`, it is interactive: its stdin can be written to."""
        try:
            return cls(await executor.spawn(command, cwd, stdin=on_output is not None), on_output)
        except OSError as error:
            raise ToolError(f"Can't start it in {cwd}: {error.strerror or error}.") from None

    async def ends_within(self, seconds: float) -> bool:
        """Wait up to `seconds` for the program to end, and return whether it has."""
        await asyncio.wait([self._reader], timeout=seconds)
        if self._reader.done():
            # This raises any exception that ended the reader.
            self._reader.result()
        return self._reader.done()

    async def close(self) -> None:
        self.process.stop()
        try:
            # Wait for the end, because the next walk may need this program's port or lock.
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
