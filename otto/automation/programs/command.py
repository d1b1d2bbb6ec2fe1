"""The driver for a command-line program. Each step of a walk runs the program once."""

import re
import shlex
from pathlib import Path

from otto.automation.driver import UiAction, UiObservation, Verb
from otto.automation.programs.driven_program import DrivenProgram, find_crash
from otto.core.executor import Executor
from otto.core.text import printable


def command_line(target: str, action: UiAction, shell: str) -> str:
    """The shell command for one step. The same text is checked by the permission gate and then run.

    `target` is the command that starts the program. `action.on` holds the arguments, or the whole command if
    it starts with `target`. `action.text` is piped to stdin.
    """
    target = target.strip()
    arguments = action.on.strip()
    command = arguments if f"{arguments} ".startswith(f"{target} ") else f"{target} {arguments}".strip()
    if not action.text:
        return command
    if shell == "PowerShell":
        # A quote is escaped by doubling it. PowerShell also treats typographic quotes as quotes.
        return "'" + re.sub("['\u2018-\u201b]", r"\g<0>\g<0>", action.text) + f"' | {command}"
    return f"printf %s {shlex.quote(action.text)} | {{ {command}\n}}"


class CommandDriver:
    """Runs the target with each step's arguments, and observes its output and exit code."""

    verbs: tuple[Verb, ...] = ("run",)

    def __init__(self, executor: Executor, cwd: Path, timeout: float) -> None:
        self._executor = executor
        self._cwd = cwd
        self._timeout = timeout
        self._target = ""
        self._programs: list[DrivenProgram] = []
        self._observation = UiObservation("", is_final=True)

    async def start(self, target: str) -> None:
        self._target = target

    async def act(self, action: UiAction) -> None:
        command = command_line(self._target, action, self._executor.shell)
        program = await DrivenProgram.start(self._executor, command, self._cwd)
        self._programs.append(program)
        faults: tuple[str, ...] = ()
        if not await program.ends_within(self._timeout):
            faults = (f"It was still running after {self._timeout:g} s. Is it an `api` or a `terminal`?",)
        elif program.exit_code and (crash := find_crash(program.output)):
            faults = (f"It crashed: {crash.splitlines()[-1]}",)
        self._observation = UiObservation(printable(program.output), faults, program.exit_code, is_final=True)
        program.output = ""

    async def observe(self) -> UiObservation:
        return self._observation

    async def close(self) -> None:
        for program in self._programs:
            program.process.stop()
        for program in self._programs:
            await program.close()
