"""The executor that uses this machine directly."""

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

_PIECE_BYTES = 1024 * 1024

# Nobody is there to page, edit or answer a prompt.
UNATTENDED_VARIABLES = {
    "TERM": "dumb",
    "PAGER": "cat",
    "GIT_PAGER": "cat",
    "GH_PAGER": "cat",
    "MANPAGER": "cat",
    "AWS_PAGER": "",
    "EDITOR": "false",
    "VISUAL": "false",
    # Git keeps a prepared message, as in a merge, and aborts on an empty one.
    "GIT_EDITOR": "true",
    "GIT_SEQUENCE_EDITOR": "true",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",
    "GCM_INTERACTIVE": "never",
    "GH_PROMPT_DISABLED": "1",
    "SSH_ASKPASS_REQUIRE": "never",
    "DEBIAN_FRONTEND": "noninteractive",
    "PIP_NO_INPUT": "1",
    # Otherwise `git status` takes the index lock, and can fail the person's own commit.
    "GIT_OPTIONAL_LOCKS": "0",
    "PYTHONUNBUFFERED": "1",
}


class HostExecutor:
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

    async def spawn(self, command: str | Sequence[str], cwd: Path, *, stdin: bool = False) -> HostProcess:
        # Nothing here awaits, so a cancel can't land between starting a process and recording it.
        script = None
        if not isinstance(command, str):
            argv = list(command)
        elif inline := self._shell.inline_argv(command):
            argv = inline
        else:
            script = self._save_script(command)
            argv = self._shell.script_argv(str(script))
        try:
            self._reaper.prepare()
            started = spawn_command(
                argv, cwd, {**self._environ, **self._reaper.marker_variables, "PWD": str(cwd)}, stdin
            )
        except BaseException:
            if script:
                script.unlink()
            raise
        return self._track(started, script)

    def leader_pids(self) -> set[int]:
        """The id of each command's first process, while anything that it started may be running."""
        return {process.pid for process in self._processes if not process.is_finished}

    async def which(self, program: str) -> str | None:
        return await asyncio.to_thread(find_program, program, self._environ)

    async def stat(self, path: Path) -> FileInfo | None:
        return await asyncio.to_thread(disk.file_info, path)

    async def names(self, folder: Path) -> list[str]:
        return await asyncio.to_thread(lambda: sorted(entry.name for entry in folder.iterdir()))

    async def read(self, path: Path) -> AsyncGenerator[bytes, None]:
        offset = 0
        while piece := await asyncio.to_thread(disk.read_at, path, offset, _PIECE_BYTES):
            offset += len(piece)
            yield piece

    async def write(self, path: Path, data: bytes) -> None:
        await asyncio.to_thread(disk.write_file, path, data, self._reaper.removing_if_killed)

    async def close(self) -> None:
        processes = list(self._processes)
        for process in processes:
            process.stop()

        def finish() -> None:
            for process in processes:
                process.join()
            self._reaper.close()

        await asyncio.to_thread(finish)

    def _track(self, started: SpawnedCommand, script: Path | None) -> HostProcess:
        process = HostProcess(started, self._reaper, script)
        self._processes = [*(other for other in self._processes if not other.is_finished), process]
        return process

    def _save_script(self, command: str, folder: Path | None = None) -> Path:
        import tempfile

        descriptor, name = tempfile.mkstemp(self._shell.script_suffix, "otto-", folder)
        with os.fdopen(descriptor, "wb") as file:
            file.write(self._shell.script_content(command))
        return Path(name)
