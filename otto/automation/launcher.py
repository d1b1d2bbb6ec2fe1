"""Starts programs for the desktop and device drivers.

`ProgramLauncher` runs a helper, such as adb or xdotool, to its end. `RunningApp` follows an app that keeps
running.
"""

import asyncio
import codecs
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from otto.core.errors import ToolError
from otto.core.executor import Executor, Process
from otto.core.text import byte_size, one_line, printable

# A helper that prints more than this is stopped.
_MAX_HELPER_BYTES = 32 * 1024**2
_MAX_OUTPUT_CHARS = 16_000
_TAIL_CHARS = 1500
_MAX_FAULT_CHARS = 600

_MAX_PENDING_FAULTS = 5
_STOP_SECONDS = 5

# How Python, Tcl, Java, .NET, Rust, Go, Node and Cocoa report an uncaught error.
_UNCAUGHT_ERROR = re.compile(
    r"^(?:Traceback \(most recent call last\):\n(?:[ \t].*\n)+\S.*"
    r"|.*\n    while executing\n.*"
    r"|(?:Exception in thread \".*\" |Unhandled [Ee]xception[.:] |panic: |Uncaught ).*"
    r"|thread '.*' .*panicked at .*"
    r"|.*Terminating app due to uncaught exception.*)\n",
    re.MULTILINE,
)


@dataclass(frozen=True)
class ProgramLauncher:
    """Starts programs through an executor, in one folder, and turns their failures into `ToolError`."""

    executor: Executor
    cwd: Path

    async def spawn(self, command: str | Sequence[str], *, stdin: bool = False) -> Process:
        if "\0" in "".join(command):
            raise ToolError("A NUL character can't be passed to a program. Leave it out.")
        try:
            return await self.executor.spawn(command, self.cwd, stdin=stdin)
        except OSError as error:
            name = self.executor.shell if isinstance(command, str) else command[0]
            raise ToolError(f"Can't start {name}: {error.strerror or error}.") from None

    async def run(
        self,
        argv: Sequence[str],
        *,
        name: str = "",
        stdin_data: bytes = b"",
        seconds: float = 60,
        check: bool = True,
    ) -> bytes:
        """Run a program to its end, and return its stdout and stderr together.

        `name` is what error messages call it. With `check`, a non-zero exit code raises. Stdin is never
        closed, so the program must know how much of `stdin_data` to read.
        """
        name = name or argv[0]
        process = await self.spawn(argv, stdin=bool(stdin_data))
        output = bytearray()
        exit_code = None
        try:
            async with asyncio.timeout(seconds):
                if stdin_data:
                    with suppress(OSError):
                        await process.write(stdin_data)
                while chunk := await process.read():
                    output += chunk
                    if len(output) > _MAX_HELPER_BYTES:
                        raise ToolError(
                            f"{name} printed more than {byte_size(_MAX_HELPER_BYTES)}, and was stopped."
                        )
                exit_code = await process.wait()
        except TimeoutError:
            raise ToolError(f"{name} gave no answer in {seconds:g} s, and was stopped.") from None
        finally:
            # A helper that finished is not stopped, so that what it left running, such as adb's server,
            # stays.
            if exit_code is None or stdin_data:
                process.stop()
        if exit_code and check:
            last_output = one_line(output[-_MAX_FAULT_CHARS:].decode(errors="replace"), _MAX_FAULT_CHARS)
            raise ToolError(f"{name} failed with exit code {exit_code}: {last_output}")
        return bytes(output)

    async def run_for_text(
        self, argv: Sequence[str], *, name: str = "", seconds: float = 60, check: bool = True
    ) -> str:
        return (await self.run(argv, name=name, seconds=seconds, check=check)).decode(errors="replace")


class RunningApp:
    """A running program, whose output is collected and scanned for uncaught errors.

    `output` holds the end of what it has printed. `exit_code` is None while it runs. A fault is an uncaught
    error in the output, or the program's exit.
    """

    def __init__(self, process: Process) -> None:
        self.output = ""
        self.exit_code: int | None = None
        self._process = process
        self._unscanned = ""
        self._faults: list[str] = []
        self._exit_reported = False
        self._changed = asyncio.Event()
        self._reader = asyncio.create_task(self._read())

    @property
    def tail(self) -> str:
        """The last part of the output, short enough to show to the model."""
        return printable(self.output[-_TAIL_CHARS:]).strip()

    @property
    def has_faults(self) -> bool:
        return bool(self._faults) or (self.exit_code is not None and not self._exit_reported)

    async def wait_for_output(self, pattern: str) -> re.Match[str] | None:
        """Wait until the output matches a regular expression. Returns None if the program exits first."""
        while True:
            match = re.search(pattern, self.output, re.MULTILINE)
            if match or self.exit_code is not None:
                return match
            self._changed.clear()
            await self._changed.wait()

    def take_faults(self) -> tuple[str, ...]:
        """The uncaught errors since the last call, and a message if the program has exited since then."""
        faults = self._faults
        self._faults = []
        if self.exit_code is not None and not self._exit_reported:
            self._exit_reported = True
            last_line = "" if faults else one_line(self.tail.rpartition("\n")[2])
            faults.append(f"The program exited with code {self.exit_code}. {last_line}".strip())
        return tuple(faults)

    async def close(self) -> None:
        self._process.stop()
        try:
            await asyncio.wait([self._reader], timeout=_STOP_SECONDS)
        finally:
            self._reader.cancel()

    async def _read(self) -> None:
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        while chunk := await self._process.read():
            text = decoder.decode(chunk).replace("\r", "")
            self.output = (self.output + text)[-_MAX_OUTPUT_CHARS:]
            self._scan_for_faults(self._unscanned + text)
            self._changed.set()
        self.exit_code = await self._process.wait()
        self._changed.set()

    def _scan_for_faults(self, text: str) -> None:
        end = 0
        for match in _UNCAUGHT_ERROR.finditer(text):
            end = match.end()
            fault = printable(match[0][-_MAX_FAULT_CHARS:]).strip()
            if len(self._faults) < _MAX_PENDING_FAULTS and fault not in self._faults:
                self._faults.append(fault)
        self._unscanned = text[end:][-_MAX_OUTPUT_CHARS:]
