"""Running a short helper to its end, and following an app that stays."""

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

_MAX_HELPER_BYTES = 32 * 1024**2
_MAX_OUTPUT_CHARS = 16_000
_TAIL_CHARS = 1500
_MAX_FAULT_CHARS = 600
_STOP_SECONDS = 5

# How Python, Tcl, Java, .NET, Rust, Go, Node and Cocoa begin to report what nothing caught.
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
        """Its stdout and stderr. Its stdin gets `data`, but no end."""
        name = name or argv[0]
        process = await self.spawn(argv, stdin=bool(stdin_data))
        output, exit_code = bytearray(), None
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
            # What a finished helper leaves, such as adb's server, is meant to stay.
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
    """`output` is the end of what it has printed, and `code` is None while it runs."""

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
        return printable(self.output[-_TAIL_CHARS:]).strip()

    @property
    def has_faults(self) -> bool:
        return bool(self._faults) or (self.exit_code is not None and not self._exit_reported)

    async def wait_for_output(self, pattern: str) -> re.Match[str] | None:
        """None if it exits without printing that."""
        while not (found := re.search(pattern, self.output, re.MULTILINE)) and self.exit_code is None:
            self._changed.clear()
            await self._changed.wait()
        return found

    def take_faults(self) -> tuple[str, ...]:
        """Those that are new since the last call."""
        faults, self._faults = self._faults, []
        if self.exit_code is not None and not self._exit_reported:
            self._exit_reported = True
            last = "" if faults else one_line(self.tail.rpartition("\n")[2])
            faults.append(f"The program exited with code {self.exit_code}. {last}".strip())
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
        for found in _UNCAUGHT_ERROR.finditer(text):
            end = found.end()
            fault = printable(found[0][-_MAX_FAULT_CHARS:]).strip()
            if len(self._faults) < 5 and fault not in self._faults:
                self._faults.append(fault)
        self._unscanned = text[end:][-_MAX_OUTPUT_CHARS:]
