"""The executor whose commands run in the sandbox."""

import asyncio
import errno
import os
import re
import sys
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from otto.core.errors import ToolError
from otto.core.text import one_line
from otto.execution.host import HostExecutor
from otto.execution.process import HostProcess, SpawnedCommand
from otto.execution.sandbox import bubblewrap
from otto.execution.sandbox.git_denied_files import by_repository, index_of
from otto.execution.sandbox.lists import lists
from otto.execution.sandbox.paths import change_stamp
from otto.execution.sandbox.policy import SandboxPolicy, cache_variables, own_cache
from otto.execution.sandbox.resolved_policy import ResolvedPolicy
from otto.execution.shells import find_program
from otto.files.path_text import home_folder, real_path

if sys.platform != "win32":
    from otto.execution.sandbox.launcher import Launcher
    from otto.execution.sandbox.supervisor_client import READY, READY_TO_READ, SandboxError, SupervisorClient

if TYPE_CHECKING:
    from otto.execution.sandbox.missed_access import MissedAccess

assert sys.platform != "win32"

_TRIES = 3
# In the environment, the command's text can't match its own `pkill -f` in what wraps it.
_RUN_TEXT = READY + 'set -- "$OTTO_COMMAND"; unset OTTO_COMMAND; exec "$0" -c -- "$1"'
_RUN_PROGRAM = READY + 'exec "$0" "$@"'
_RUN_READER = READY_TO_READ + 'exec "$0" "$@"'


class SandboxExecutor(HostExecutor):
    def __init__(
        self,
        environ: Mapping[str, str],
        policy: SandboxPolicy,
        read_only: bool,
        supervisor: Callable[[SandboxPolicy], Awaitable[SupervisorClient]],
    ) -> None:
        super().__init__(
            {name: value for name, value in environ.items() if name not in policy.withheld_variables}
        )
        self._policy, self._read_only, self._supervisor = policy, read_only, supervisor
        self._starting: set[asyncio.Task[HostProcess]] = set()
        self._launcher = Launcher(read_only)
        self._folder: Path | None = None

    async def spawn(self, command: str | Sequence[str], cwd: Path, *, stdin: bool = False) -> HostProcess:
        return await self._shielded(self._policy, command, cwd, stdin)

    async def spawn_reading(self, command: str, cwd: Path, folder: Path) -> HostProcess:
        return await self._shielded(self._reading(folder), command, cwd, False)

    def folder_to_open(self, name: str, cwd: Path) -> Path | None:
        home = home_folder(self._environ)
        path = real_path(cwd / re.sub(r"^(~|\$HOME|\$\{HOME\})(?=/|$)", lambda _: str(home), name))
        layout = ResolvedPolicy(self._policy, self._read_only)
        layout.hide_home()
        rule = layout.rule_path_for(str(path))
        if layout.rules[rule] == "hide" and rule != layout.hidden_home:
            raise ToolError(
                f"{one_line(name)} is private to Otto or holds credentials, so `read` can't open it. "
                "Do without it, or tell the person what you need."
            )
        if not os.access(path, os.F_OK):
            raise ToolError(f"{one_line(name)} does not exist, outside the sandbox either. Check `read`.")
        return (
            path if layout.hidden_home and (rule == layout.hidden_home or home.is_relative_to(path)) else None
        )

    async def missed_access(
        self, text: str, output: str, failed: bool, cwd: Path, folder: Path | None
    ) -> "MissedAccess":
        from otto.execution.sandbox.missed_access import find_missed_access

        def look() -> "MissedAccess":
            layout = ResolvedPolicy(self._reading(folder), read_only=True, folder=self._folder)
            layout.hide_home()
            layout.hide_denied()
            return find_missed_access(layout, text, output, failed, cwd, home_folder(self._environ))

        return await asyncio.to_thread(look)

    async def denied_files_version(self) -> object:
        if not self._policy.denied_search:
            return None
        paths = await asyncio.to_thread(self._policy.denied_search.find, self._policy.granted)
        # Replacing a file from outside takes its cover off.
        indexes = [index_of(tree) for tree in by_repository(paths)]
        return [
            (path, change_stamp(path)[:1])
            for path in (*paths, *filter(self._launcher.indexes.has_copy, indexes))
        ]

    def _reading(self, folder: Path | None) -> SandboxPolicy:
        return replace(self._policy, granted=(*self._policy.granted, folder)) if folder else self._policy

    async def _shielded(
        self, policy: SandboxPolicy, command: str | Sequence[str], cwd: Path, stdin: bool
    ) -> HostProcess:
        # A cancel must not land between starting a process and recording it.
        task = asyncio.create_task(self._spawn(policy, command, cwd, stdin))
        self._starting.add(task)
        task.add_done_callback(self._starting.discard)
        try:
            return await asyncio.shield(task)
        except asyncio.CancelledError:
            task.add_done_callback(_abandon)
            raise

    async def close(self) -> None:
        if self._starting:
            await asyncio.wait(self._starting)
        await super().close()
        bubblewrap.remove_mount_points(self._launcher.mount_points)

    async def _spawn(
        self, policy: SandboxPolicy, command: str | Sequence[str], cwd: Path, stdin: bool
    ) -> HostProcess:
        supervisor = await self._supervisor(self._policy)
        self._folder = supervisor.folder
        return self._follow(*await asyncio.to_thread(self._start, supervisor, policy, command, cwd, stdin))

    def _start(
        self,
        supervisor: SupervisorClient,
        policy: SandboxPolicy,
        command: str | Sequence[str],
        cwd: Path,
        stdin: bool,
    ) -> tuple[SpawnedCommand, Path | None]:
        if not cwd.is_dir():
            raise _missing(str(cwd))
        environ, script = self._variables(supervisor, cwd), None
        # Its stdin is a socket, which bash takes for a remote login, and so would run ~/.bashrc.
        wrapper = [self._shell.program, *["--norc"] * (self._shell.name == "bash"), "-c"]
        if not isinstance(command, str):
            if not ((cwd / command[0]).exists() if "/" in command[0] else find_program(command[0], environ)):
                raise _missing(command[0])
            argv = ["/bin/sh", "-c", _RUN_READER if stdin else _RUN_PROGRAM, *command]
        elif self._shell.inline_argv(command):
            argv, environ["OTTO_COMMAND"] = [*wrapper, _RUN_TEXT, self._shell.program], command
        else:
            script = self._save_script(command, supervisor.temp)
            argv = [*wrapper, _RUN_PROGRAM, *self._shell.script_argv(str(script))]
        self._reaper.prepare()
        # A file that is to be covered can vanish before it is.
        for _ in range(_TRIES - 1):
            with suppress(SandboxError):
                return self._launcher.launch(supervisor, policy, argv, cwd, environ, stdin), script
        return self._launcher.launch(supervisor, policy, argv, cwd, environ, stdin), script

    def _variables(self, supervisor: SupervisorClient, cwd: Path) -> dict[str, str]:
        environ: dict[str, str] = {
            **lists()["variables"],
            **self._environ,
            "PWD": str(cwd),
            "TMPDIR": str(supervisor.temp),
        }
        environ |= {
            name: str(supervisor.temp) for name in ("TMP", "TEMP", "XDG_RUNTIME_DIR") if name in environ
        }
        if moved := cache_variables(self._policy, environ):
            with suppress(OSError):
                own_cache(environ).mkdir(0o700, parents=True, exist_ok=True)
        # The person's proxy is out of reach, and would be asked even for a server just started.
        if any(name.lower() in ("http_proxy", "https_proxy", "all_proxy") for name in environ):
            direct = environ.get("no_proxy") or environ.get("NO_PROXY")
            if direct != "*":
                environ["no_proxy"] = environ["NO_PROXY"] = f"localhost,127.0.0.1,::1,{direct or ''}".rstrip(
                    ","
                )
        return environ | moved


def launch(
    supervisor: SupervisorClient,
    policy: SandboxPolicy,
    read_only: bool,
    argv: list[str],
    cwd: Path,
    environ: Mapping[str, str],
) -> SpawnedCommand:
    """One program, with no executor to follow it."""
    return Launcher(read_only).launch(supervisor, policy, argv, cwd, environ)


def _missing(name: str) -> OSError:
    return FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), name)


def _abandon(task: asyncio.Task[HostProcess]) -> None:
    if not task.cancelled() and not task.exception():
        task.result().stop()
