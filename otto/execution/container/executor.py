"""The executor that runs commands, and reads and writes files, in a container."""

import errno
from collections.abc import AsyncGenerator, Mapping, Sequence
from pathlib import Path
from typing import Literal

from otto.core.executor import FileInfo, Process
from otto.execution.container.engine import ContainerInfo
from otto.execution.container.process import ContainerProcess
from otto.execution.container.shell_pool import ShellPool, split_nul_terminated
from otto.execution.host import UNATTENDED_VARIABLES, HostExecutor
from otto.files.path_text import folder_prefix

# The first letter of the mode that `ls -l` prints. Any other letter means a device.
_KIND_BY_MODE_LETTER: dict[bytes, Literal["file", "folder", "pipe", "socket"]] = {
    b"-": "file",
    b"d": "folder",
    b"p": "pipe",
    b"s": "socket",
}


class ContainerExecutor:
    """An `Executor` for a running container. The `otto_` names here are shell functions in `scripts.py`.

    Unlike on the host, a `cd` lasts from one command to the next. `cwd` is the folder that the last `cd` led
    to.
    """

    def __init__(
        self, container: ContainerInfo, environ: Mapping[str, str], saved_output_folder: Path | None = None
    ) -> None:
        """`environ` is only for the docker or podman command. Nothing in the container gets it.

        `saved_output_folder` is the folder on this machine that holds long tool output. The model is told
        to read files there, so those paths are served from this machine.
        """
        self.container = container
        self.cwd = container.workdir
        self.shells = ShellPool(container, environ, UNATTENDED_VARIABLES)
        self.host = HostExecutor(environ)
        self._saved_output_folder = saved_output_folder
        self._processes: list[ContainerProcess] = []

    @property
    def shell(self) -> str:
        return self.container.shell

    def is_saved_output(self, path: Path) -> bool:
        return self._saved_output_folder is not None and path.is_relative_to(self._saved_output_folder)

    async def spawn(self, command: str | Sequence[str], cwd: Path, *, stdin: bool = False) -> Process:
        """Start a command. If the folder of the last `cd` is gone, it runs in the container's own folder."""
        workdir = self.container.workdir
        notice = ""
        if not await self._is_folder(cwd):
            if cwd != self.cwd or not await self._is_folder(workdir):
                raise FileNotFoundError(errno.ENOENT, f"there is no folder {cwd.as_posix()}", cwd.as_posix())
            notice = f"[{cwd.as_posix()} is gone, so this ran in {workdir.as_posix()}.]\n"
            cwd = self.cwd = workdir

        def follow_folder_change(new_folder: str) -> None:
            is_shell_command = isinstance(command, str)
            if new_folder and is_shell_command:
                self.cwd = Path(new_folder)
            elif not new_folder and (is_shell_command or cwd == self.cwd):
                self.cwd = workdir

        if isinstance(command, str):
            words = ["otto_command", cwd.as_posix(), self.shell, command]
        else:
            words = ["otto_program", cwd.as_posix(), *command]
        shell = await self.shells.begin_request("otto_run_with_stdin" if stdin else "otto_run", *words)
        process = ContainerProcess(
            self.shells,
            shell,
            follow_folder_change,
            first_output=notice.encode(errors="surrogateescape"),
            has_stdin=stdin,
        )
        self._processes = [*(other for other in self._processes if not other.is_finished), process]
        return process

    async def which(self, program: str) -> str | None:
        return (await self.shells.run("otto_which", program)).decode(errors="surrogateescape") or None

    async def stat(self, path: Path) -> FileInfo | None:
        if self.is_saved_output(path):
            return await self.host.stat(path)
        info = await self._stat_in_container(path)
        # The file may be missing because the current folder is gone. Another call may move `cwd` meanwhile.
        cwd = self.cwd
        if info is None and path.is_relative_to(cwd) and not await self._is_folder(cwd) and cwd == self.cwd:
            self.cwd = self.container.workdir
        return info

    async def names(self, folder: Path) -> list[str]:
        if self.is_saved_output(folder):
            return await self.host.names(folder)
        prefix = folder_prefix(folder)
        entries = split_nul_terminated(await self.shells.run("otto_names", prefix, about=folder.as_posix()))
        # Each entry is a letter for its kind, followed by its full path.
        return sorted(entry[1:].removeprefix(prefix) for entry in entries)

    def read(self, path: Path) -> AsyncGenerator[bytes, None]:
        if self.is_saved_output(path):
            return self.host.read(path)
        return self.shells.stream("otto_read", path.as_posix(), about=path.as_posix())

    async def write(self, path: Path, data: bytes, *, in_place: bool = False) -> None:
        """Replace a file's content. With `in_place`, the file keeps its inode, and so its hard links."""
        arguments = (path.as_posix(), str(len(data)), "in_place" if in_place else "replace")
        await self.shells.run_with_input(data, "otto_write", *arguments, about=path.as_posix())

    async def close(self) -> None:
        for process in self._processes:
            process.stop()
        await self.shells.close()
        await self.host.close()

    async def _stat_in_container(self, path: Path) -> FileInfo | None:
        try:
            row = await self.shells.run("otto_stat", path.as_posix(), about=path.as_posix())
        except FileNotFoundError:
            return None
        access, mode, _links, _owner, _group, size, *_ = row.split()
        kind = _KIND_BY_MODE_LETTER.get(mode[:1])
        # Root may write anything, so a file counts as writable only if its mode says so too.
        writable = access == b"w" and b"w" in mode
        return FileInfo(kind or "device", int(size) if kind == "file" else 0, writable)

    async def _is_folder(self, path: Path) -> bool:
        return bool(await self.shells.run("otto_is_folder", path.as_posix()))
