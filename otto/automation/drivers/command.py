"""A command-line program: each move runs it once."""

import re
import shlex
from pathlib import Path

from otto.automation.driver import Observation, UiAction, Verb
from otto.automation.drivers.program import Program, crash_in
from otto.core.executor import Executor
from otto.core.text import printable


def command_line(target: str, move: UiAction, shell: str) -> str:
    """What is judged and what is run. Arguments that repeat the target are the whole command."""
    target, rest = target.strip(), move.on.strip()
    command = rest if f"{rest} ".startswith(f"{target} ") else f"{target} {rest}".strip()
    if not move.text:
        return command
    if shell == "PowerShell":
        # PowerShell takes typographic quotes for plain ones.
        return "'" + re.sub("['\u2018-\u201b]", r"\g<0>\g<0>", move.text) + f"' | {command}"
    return f"printf %s {shlex.quote(move.text)} | {{ {command}\n}}"


class CommandDriver:
    verbs: tuple[Verb, ...] = ("run",)

    def __init__(self, executor: Executor, cwd: Path, timeout: float) -> None:
        self._executor, self._cwd, self._timeout = executor, cwd, timeout
        self._target = ""
        self._programs: list[Program] = []
        self._sight = Observation("", final=True)

    async def start(self, target: str) -> None:
        self._target = target

    async def act(self, move: UiAction) -> None:
        command = command_line(self._target, move, self._executor.shell)
        program = await Program.start(self._executor, command, self._cwd)
        self._programs.append(program)
        faults: tuple[str, ...] = ()
        if not await program.ends_within(self._timeout):
            faults = (f"It was still running after {self._timeout:g} s. Is it an `api` or a `terminal`?",)
        elif program.code and (crash := crash_in(program.output)):
            faults = (f"It crashed: {crash.splitlines()[-1]}",)
        self._sight = Observation(printable(program.output), faults, program.code, final=True)
        program.output = ""

    async def see(self) -> Observation:
        return self._sight

    async def close(self) -> None:
        for program in self._programs:
            program.process.stop()
        for program in self._programs:
            await program.close()
