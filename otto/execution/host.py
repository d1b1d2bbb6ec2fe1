"""The executor that runs commands, and reads and writes files, directly on this machine."""

import asyncio
import os
import sys
from collections.abc import AsyncGenerator, Mapping, Sequence
from pathlib import Path

from otto.core.executor import FileInfo
from otto.execution.process import HostProcess, SpawnedCommand, spawn_command
from otto.execution.reaper import Reaper
from otto.execution.shells import find_program, posix_shell, windows_shell
from otto.files import disk

_READ_CHUNK_BYTES = 1024 * 1024

# No user is there to use a pager or an editor, or to answer a prompt. These variables tell programs so.
UNATTENDED_VARIABLES = {
    "TERM": "dumb",
    "PAGER": "cat",
    "GIT_PAGER": "cat",
    "GH_PAGER": "cat",
    "MANPAGER": "cat",
    "AWS_PAGER": "",
    "EDITOR": "false",
    "VISUAL": "false",
    # With `true` as its editor, git keeps a prepared message, as in a merge, and aborts on an empty one.
    "GIT_EDITOR": "true",
    "GIT_SEQUENCE_EDITOR": "true",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",
    "GCM_INTERACTIVE": "never",
    "GH_PROMPT_DISABLED": "1",
    "SSH_ASKPASS_REQUIRE": "never",
    "DEBIAN_FRONTEND": "noninteractive",
    "PIP_NO_INPUT": "1",
    # Otherwise `git status` takes the index lock, and can fail the user's own commit.
    "GIT_OPTIONAL_LOCKS": "0",
    "PYTHONUNBUFFERED": "1",
}


class HostExecutor:
    """An `Executor` with no sandbox. Commands get the variables in `environ`, and none of Otto's own."""

    def __init__(self, environ: Mapping[str, str]) -> None:
        self._environ = {**environ, **UNATTENDED_VARIABLES}
        if sys.platform == "win32":
            self._environ.setdefault("PYTHONIOENCODING", "utf-8")
        self._shell = windows_shell(environ) if sys.platform == "win32" else posix_shell(environ)
        self._reaper = Reaper()
        self._processes: list[HostProcess] = []

    @property
    def shell(self) -> str:
        return self._shell.name

    @property
    def variables(self) -> dict[str, str]:
        """The environment variables that commands get."""
        return dict(self._environ)

    async def spawn(self, command: str | Sequence[str], cwd: Path, *, stdin: bool = False) -> HostProcess:
        return self._start(command, cwd, self._environ, stdin)

    async def spawn_with(self, command: str, cwd: Path, variables: Mapping[str, str]) -> HostProcess:
        """Start a shell command with these environment variables in place of the usual ones."""
        return self._start(command, cwd, variables, stdin=False)

    def _start(
        self, command: str | Sequence[str], cwd: Path, variables: Mapping[str, str], stdin: bool
    ) -> HostProcess:
        # Nothing here awaits, so a cancel can't come between starting a process and recording it.
        script = None
        if not isinstance(command, str):
            argv = list(command)
        elif inline_argv := self._shell.inline_argv(command):
            argv = inline_argv
        else:
            script = self._save_script(command)
            argv = self._shell.script_argv(str(script))
        try:
            self._reaper.prepare()
            environ = {**variables, **self._reaper.marker_variables, "PWD": str(cwd)}
            spawned = spawn_command(argv, cwd, environ, stdin)
        except BaseException:
            if script:
                script.unlink()
            raise
        return self._track(spawned, script)

    def leader_pids(self) -> set[int]:
        """The id of each command's first process, for as long as anything that it started may be running."""
        return {process.pid for process in self._processes if not process.is_finished}

    async def which(self, program: str) -> str | None:
        return await asyncio.to_thread(find_program, program, self._environ)

    async def stat(self, path: Path) -> FileInfo | None:
        return await asyncio.to_thread(disk.file_info, path)

    async def names(self, folder: Path) -> list[str]:
        return await asyncio.to_thread(lambda: sorted(entry.name for entry in folder.iterdir()))

    async def read(self, path: Path) -> AsyncGenerator[bytes, None]:
        offset = 0
        while chunk := await asyncio.to_thread(disk.read_at, path, offset, _READ_CHUNK_BYTES):
            offset += len(chunk)
            yield chunk

    async def write(self, path: Path, data: bytes) -> None:
        await asyncio.to_thread(disk.write_file, path, data, self._reaper.removing_if_killed)

    async def close(self) -> None:
        processes = list(self._processes)
        for process in processes:
            process.stop()

        def wait_for_all() -> None:
            for process in processes:
                process.join()
            self._reaper.close()

        await asyncio.to_thread(wait_for_all)

    def _track(self, spawned: SpawnedCommand, script: Path | None) -> HostProcess:
        """Start to track a command that has just been spawned, and remember it so that `close` can end it."""
        process = HostProcess(spawned, self._reaper, script)
        self._processes = [*(other for other in self._processes if not other.is_finished), process]
        return process

    def _save_script(self, command: str, folder: Path | None = None) -> Path:
        """Save a command that can't go on a command line as a temporary script."""
        import tempfile

        descriptor, name = tempfile.mkstemp(self._shell.script_suffix, "otto-", folder)
        with os.fdopen(descriptor, "wb") as file:
            file.write(self._shell.script_content(command))
        return Path(name)
