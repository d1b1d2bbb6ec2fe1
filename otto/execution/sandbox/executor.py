"""The executor whose commands run in the sandbox.

It prepares each command's variables and command line. The supervisor, a process that stays inside the
sandbox, then starts the command (see `supervisor_client.py`).
"""

import asyncio
import errno
import os
import sys
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from otto.core.errors import ToolError
from otto.core.text import one_line
from otto.execution.home_expansion import expand_home_prefix
from otto.execution.host import HostExecutor
from otto.execution.process import HostProcess, SpawnedCommand
from otto.execution.sandbox.git_denied_files import group_by_work_tree, index_path_of
from otto.execution.sandbox.lists import sandbox_lists
from otto.execution.sandbox.missed_access import MissedAccess, find_missed_access
from otto.execution.sandbox.paths import change_stamp
from otto.execution.sandbox.policy import SandboxPolicy, cache_variables, sandbox_cache_folder
from otto.execution.sandbox.resolved_policy import ResolvedPolicy, resolve_policy
from otto.execution.shells import find_program
from otto.files.path_text import home_folder, real_path

if sys.platform != "win32":
    from otto.execution.sandbox.launcher import SandboxLauncher
    from otto.execution.sandbox.supervisor_client import (
        REPORT_READY,
        REPORT_READY_KEEPING_STDIN,
        BackendArguments,
        SandboxError,
        SupervisorClient,
    )

assert sys.platform != "win32"

_MAX_LAUNCH_ATTEMPTS = 3
# This is the shell code that wraps a command. The command's text is passed in a variable, so that its own
# `pkill -f` can't match a process that wraps it.
_RUN_TEXT = REPORT_READY + 'set -- "$OTTO_COMMAND"; unset OTTO_COMMAND; exec "$0" -c -- "$1"'
_RUN_PROGRAM = REPORT_READY + 'exec "$0" "$@"'
_RUN_PROGRAM_WITH_STDIN = REPORT_READY_KEEPING_STDIN + 'exec "$0" "$@"'
_PROXY_VARIABLES = ("http_proxy", "https_proxy", "all_proxy")


@dataclass(frozen=True)
class _SpawnRequest:
    """A command to start, and the policy to start it under."""

    policy: SandboxPolicy
    command: str | Sequence[str]
    cwd: Path
    stdin: bool = False
    # The environment variables, if they aren't the usual ones.
    variables: Mapping[str, str] | None = None


class SandboxExecutor(HostExecutor):
    """Starts commands in the sandbox, under one policy. It is a `ConfiningExecutor`.

    Only commands are confined. The methods that read and write files are the host's.
    """

    def __init__(
        self,
        environ: Mapping[str, str],
        policy: SandboxPolicy,
        read_only: bool,
        get_supervisor: Callable[[SandboxPolicy], Awaitable[SupervisorClient]],
    ) -> None:
        super().__init__(
            {name: value for name, value in environ.items() if name not in policy.withheld_variables}
        )
        self._policy = policy
        self._read_only = read_only
        self._get_supervisor = get_supervisor
        self._starting: set[asyncio.Task[HostProcess]] = set()
        self._launcher = SandboxLauncher()
        self._supervisor_folder: Path | None = None
        # What the most recent command was allowed. `missed_access` uses it instead of resolving again.
        self._last_resolved: ResolvedPolicy | None = None

    async def spawn(self, command: str | Sequence[str], cwd: Path, *, stdin: bool = False) -> HostProcess:
        return await self._spawn_shielded(_SpawnRequest(self._policy, command, cwd, stdin))

    async def spawn_with(self, command: str, cwd: Path, variables: Mapping[str, str]) -> HostProcess:
        return await self._spawn_shielded(_SpawnRequest(self._policy, command, cwd, variables=variables))

    async def command_variables(self) -> dict[str, str]:
        """The environment variables that commands get in the sandbox. It starts the sandbox if need be."""
        return self._command_variables(await self._get_supervisor(self._policy))

    async def spawn_reading(self, command: str, cwd: Path, folder: Path) -> HostProcess:
        return await self._spawn_shielded(_SpawnRequest(self._policy_granting(folder), command, cwd))

    def folder_to_open(self, name: str, cwd: Path) -> Path | None:
        home = home_folder(self._environ)
        path = real_path(cwd / expand_home_prefix(name, home))
        resolved = ResolvedPolicy(self._policy, self._read_only)
        resolved.hide_home()
        rule_path = resolved.rule_path_for(str(path))
        if resolved.rules[rule_path] == "hide" and rule_path != resolved.hidden_home:
            raise ToolError(
                f"{one_line(name)} is private to Otto or holds credentials, so `read` can't open it. "
                "Do without it, or tell the person what you need."
            )
        if not os.access(path, os.F_OK):
            raise ToolError(f"{one_line(name)} does not exist, outside the sandbox either. Check `read`.")
        if resolved.hidden_home and (rule_path == resolved.hidden_home or home.is_relative_to(path)):
            return path
        return None

    async def missed_access(
        self, text: str, output: str, failed: bool, cwd: Path, folder: Path | None
    ) -> MissedAccess:
        policy = self._policy_granting(folder)

        def find() -> MissedAccess:
            resolved = self._last_resolved
            if not resolved or resolved.policy != policy:
                resolved = resolve_policy(policy, read_only=True, supervisor_folder=self._supervisor_folder)
            home = home_folder(self._environ)
            return find_missed_access(resolved, text=text, output=output, failed=failed, cwd=cwd, home=home)

        return await asyncio.to_thread(find)

    async def denied_files_version(self) -> object:
        if not self._policy.denied_search:
            return None
        paths = await asyncio.to_thread(self._policy.denied_search.find, self._policy.granted)
        indexes = [index_path_of(work_tree) for work_tree in group_by_work_tree(paths)]
        covered = [*paths, *filter(self._launcher.marked_indexes.has_copy, indexes)]
        # Replacing a file from outside the sandbox removes the mount that hid it, and gives it a new inode.
        return [(path, change_stamp(path)[:1]) for path in covered]

    async def end_commands(self) -> None:
        """Like `close`, but leave the mount points in the temp folder, which another sandbox may be using."""
        if self._starting:
            await asyncio.wait(self._starting)
        await super().close()

    async def close(self) -> None:
        await self.end_commands()
        self._launcher.clean_up()

    def _policy_granting(self, folder: Path | None) -> SandboxPolicy:
        """The policy, with `folder` open for reading too."""
        return replace(self._policy, granted=(*self._policy.granted, folder)) if folder else self._policy

    async def _spawn_shielded(self, request: _SpawnRequest) -> HostProcess:
        """Start a command in its own task, so that a cancel can't come between starting and recording it."""
        task = asyncio.create_task(self._spawn(request))
        self._starting.add(task)
        task.add_done_callback(self._starting.discard)
        try:
            return await asyncio.shield(task)
        except asyncio.CancelledError:
            task.add_done_callback(_stop_if_started)
            raise

    async def _spawn(self, request: _SpawnRequest) -> HostProcess:
        supervisor = await self._get_supervisor(self._policy)
        self._supervisor_folder = supervisor.folder
        spawned, script = await asyncio.to_thread(self._spawn_blocking, supervisor, request)
        return self._track(spawned, script)

    def _spawn_blocking(
        self, supervisor: SupervisorClient, request: _SpawnRequest
    ) -> tuple[SpawnedCommand, Path | None]:
        """Start the command. Returns it, with the script file that it runs from if it needed one."""
        command = request.command
        if not request.cwd.is_dir():
            raise _not_found(str(request.cwd))
        variables = self._command_variables(supervisor) if request.variables is None else request.variables
        environ = {**variables, "PWD": str(request.cwd)}
        script = None
        if not isinstance(command, str):
            if not _program_exists(command[0], request.cwd, environ):
                raise _not_found(command[0])
            code = _RUN_PROGRAM_WITH_STDIN if request.stdin else _RUN_PROGRAM
            argv = ["/bin/sh", "-c", _wrapper_code(code, supervisor), *command]
        elif self._shell.inline_argv(command):
            environ["OTTO_COMMAND"] = command
            argv = [*self._wrapper_shell(), _wrapper_code(_RUN_TEXT, supervisor), self._shell.program]
        else:
            script = self._save_script(command, supervisor.temp)
            code = _wrapper_code(_RUN_PROGRAM, supervisor)
            argv = [*self._wrapper_shell(), code, *self._shell.script_argv(str(script))]
        self._reaper.prepare()
        if request.variables is not None:
            # A view's commands must all end with it, even those that have detached themselves.
            environ |= self._reaper.marker_variables
        launch = partial(self._resolve_and_launch, supervisor, request, argv, environ)
        # A file can vanish just before the sandbox hides it with a mount, and the launch then fails. The next
        # attempt leaves that file out.
        for _ in range(_MAX_LAUNCH_ATTEMPTS - 1):
            with suppress(SandboxError):
                return launch(), script
        return launch(), script

    def _resolve_and_launch(
        self, supervisor: SupervisorClient, request: _SpawnRequest, argv: list[str], environ: dict[str, str]
    ) -> SpawnedCommand:
        resolved = resolve_policy(
            request.policy, read_only=self._read_only, supervisor_folder=supervisor.folder
        )
        self._last_resolved = resolved
        return self._launcher.launch(
            supervisor, resolved, argv, cwd=request.cwd, environ=environ, stdin=request.stdin
        )

    def _wrapper_shell(self) -> list[str]:
        """The start of the command line for the shell that reports readiness and then runs the command."""
        if self._shell.name == "bash":
            # Its stdin is a socket, which bash takes for a remote login, so it would run ~/.bashrc.
            return [self._shell.program, "--norc", "-c"]
        return [self._shell.program, "-c"]

    def _command_variables(self, supervisor: SupervisorClient) -> dict[str, str]:
        temp = str(supervisor.temp)
        environ = {**sandbox_lists()["variables"], **self._environ, "TMPDIR": temp}
        environ |= {name: temp for name in ("TMP", "TEMP", "XDG_RUNTIME_DIR") if name in environ}
        moved_caches = cache_variables(self._policy, environ)
        if moved_caches:
            with suppress(OSError):
                sandbox_cache_folder(environ).mkdir(0o700, parents=True, exist_ok=True)
        return environ | _no_proxy_for_localhost(environ) | moved_caches


class UnconfinedExecutor(SandboxExecutor):
    """Starts commands through a supervisor that only adds mounts. They have the host's access."""

    def _command_variables(self, supervisor: SupervisorClient) -> dict[str, str]:
        return self.variables

    def _resolve_and_launch(
        self, supervisor: SupervisorClient, request: _SpawnRequest, argv: list[str], environ: dict[str, str]
    ) -> SpawnedCommand:
        return supervisor.start(BackendArguments(), argv, request.cwd, environ, stdin=request.stdin)


def _wrapper_code(code: str, supervisor: SupervisorClient) -> str:
    """The shell `code` that starts a command. With bubblewrap, it is made to run in a child of the shell.

    The supervisor can't be seen from inside that sandbox, so the command would otherwise have no parent. It
    would also be the first process of its process session, and such a process can't call `setsid` or
    `setpgid`.
    """
    if supervisor.backend_name != "bubblewrap":
        return code
    # The shell's own errors are dropped, or it would print "Killed" when a signal ends the command.
    return f"exec 2>/dev/null; (exec 2>&1; {code}); exit $?"


def _no_proxy_for_localhost(environ: Mapping[str, str]) -> dict[str, str]:
    """Variables that send requests for localhost straight there.

    The user's proxy is out of reach in the sandbox, and it would be asked even for a server just started.
    """
    exceptions = environ.get("no_proxy") or environ.get("NO_PROXY") or ""
    if exceptions == "*" or not any(name.lower() in _PROXY_VARIABLES for name in environ):
        return {}
    exceptions = f"localhost,127.0.0.1,::1,{exceptions}".rstrip(",")
    return {"no_proxy": exceptions, "NO_PROXY": exceptions}


def _program_exists(program: str, cwd: Path, environ: Mapping[str, str]) -> bool:
    if "/" in program:
        return (cwd / program).exists()
    return find_program(program, environ) is not None


def _not_found(name: str) -> OSError:
    return FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), name)


def _stop_if_started(task: asyncio.Task[HostProcess]) -> None:
    if not task.cancelled() and not task.exception():
        task.result().stop()
