"""A command-line program: each move runs it once."""

import re
import shlex
from pathlib import Path

from otto.automation.driver import Observation, UiAction, Verb
from otto.automation.programs.driven_program import DrivenProgram, find_crash
from otto.core.executor import Executor
from otto.core.text import printable


def command_line(target: str, action: UiAction, shell: str) -> str:
    """What is judged and what is run. Arguments that repeat the target are the whole command."""
    target, rest = target.strip(), action.on.strip()
    command = rest if f"{rest} ".startswith(f"{target} ") else f"{target} {rest}".strip()
    if not action.text:
        return command
    if shell == "PowerShell":
        # PowerShell takes typographic quotes for plain ones.
        return "'" + re.sub("['\u2018-\u201b]", r"\g<0>\g<0>", action.text) + f"' | {command}"
    return f"printf %s {shlex.quote(action.text)} | {{ {command}\n}}"


class CommandDriver:
    verbs: tuple[Verb, ...] = ("run",)

    def __init__(self, executor: Executor, cwd: Path, timeout: float) -> None:
        self._executor, self._cwd, self._timeout = executor, cwd, timeout
        self._target = ""
        self._programs: list[DrivenProgram] = []
        self._observation = Observation("", is_final=True)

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
        self._observation = Observation(printable(program.output), faults, program.exit_code, is_final=True)
        program.output = ""

    async def observe(self) -> Observation:
        return self._observation

    async def close(self) -> None:
        for program in self._programs:
            program.process.stop()
        for program in self._programs:
            await program.close()
