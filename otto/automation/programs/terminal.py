"""The driver for a terminal program. It runs the program on a real pty, and reads it through an emulator."""

import asyncio
from contextlib import suppress
from importlib.resources import files
from pathlib import Path

from otto.automation.driver import UiAction, UiObservation, Verb
from otto.automation.programs.driven_program import DrivenProgram, find_crash
from otto.automation.programs.emulator import COLUMNS, ROWS, TerminalEmulator
from otto.core.errors import ToolError
from otto.core.executor import Executor

# How long to wait for the program to draw something after it starts.
_FIRST_PAINT_SECONDS = 5
# There is a pause after each key, because keys that arrive together can be read as one. For example, Escape
# followed by a letter means alt with that letter.
_KEY_SECONDS = 0.03
_ESCAPE_SECONDS = 0.15
# Output is passed to the emulator in pieces of this size.
_CHUNK_CHARS = 32_000
_MAX_KEYS = 200


class TerminalDriver:
    """Types into a full-screen or interactive program. `python` is the interpreter that runs `pty_relay`."""

    verbs: tuple[Verb, ...] = ("type", "key")

    def __init__(self, executor: Executor, cwd: Path, python: str) -> None:
        self._executor = executor
        self._cwd = cwd
        self._python = python
        self._emulator = TerminalEmulator()
        self._program: DrivenProgram | None = None
        self._crash_reported = False

    async def start(self, target: str) -> None:
        relay = files("otto.automation.programs").joinpath("pty_relay.py").read_text("utf-8")
        shell = await self._executor.which("bash") or "sh"
        argv = [self._python, "-I", "-S", "-c", relay, str(COLUMNS), str(ROWS), shell, "-c", target]
        self._program = program = await DrivenProgram.start(self._executor, argv, self._cwd, self._on_output)
        with suppress(TimeoutError):
            async with asyncio.timeout(_FIRST_PAINT_SECONDS):
                while not self._emulator.text and not await program.ends_within(0.02):
                    pass

    async def act(self, action: UiAction) -> None:
        assert self._program
        if self._program.exit_code is not None:
            raise ToolError(f"The program had already ended, with exit code {self._program.exit_code}.")
        if action.do == "type":
            await self._send(action.text.replace("\r\n", "\n").replace("\n", "\r"))
            return
        names = (action.text or action.on).split()
        if not 0 < len(names) <= _MAX_KEYS:
            raise ToolError(f'Name 1 to {_MAX_KEYS} keys in `text`, such as "Down Enter".')
        for name in names:
            key = self._emulator.encode_key(name)
            await self._send(key)
            await asyncio.sleep(_ESCAPE_SECONDS if key == "\x1b" else _KEY_SECONDS)

    async def observe(self) -> UiObservation:
        assert self._program
        ended = await self._program.ends_within(0)
        text = "\n".join(
            [self._emulator.text, *(f"Highlighted: {highlight}" for highlight in self._emulator.highlights)]
        )
        if not ended:
            return UiObservation(text)
        crash = (
            "" if self._crash_reported or not self._program.exit_code else find_crash(self._program.output)
        )
        self._crash_reported = True
        faults = (f"It crashed: {crash.splitlines()[-1]}",) if crash else ()
        return UiObservation(text, faults, self._program.exit_code, is_final=True)

    async def close(self) -> None:
        self._crash_reported = True
        if self._program:
            program = self._program
            self._program = None
            await program.close()

    async def _on_output(self, text: str) -> None:
        for start in range(0, len(text), _CHUNK_CHARS):
            # Emulation is slow, so what is left is skipped once the driver has been closed.
            if not self._program:
                return
            replies = await asyncio.to_thread(self._emulator.feed, text[start : start + _CHUNK_CHARS])
            if replies:
                await self._send(replies)

    async def _send(self, keys: str) -> None:
        # If the program has ended, the next observation reports that.
        with suppress(OSError):
            if self._program:
                await self._program.process.write(keys.encode())
