"""The executor that works in a container."""

import errno
from collections.abc import AsyncGenerator, Mapping, Sequence
from pathlib import Path
from typing import Literal

from otto.core.executor import FileInfo, Process
from otto.execution.container.engine import ContainerInfo
from otto.execution.container.process import ContainerProcess
from otto.execution.container.shell_pool import ShellPool
from otto.execution.host import UNATTENDED_VARIABLES, HostExecutor
from otto.files.path_text import folder_prefix

_KINDS: dict[bytes, Literal["file", "folder", "pipe", "socket"]] = {
    b"-": "file",
    b"d": "folder",
    b"p": "pipe",
    b"s": "socket",
}


class ContainerExecutor:
    """`environ` is for the engine's command alone. `cwd` is where the last `cd` went.

    `saved` is the folder on this machine that holds long tool output, which the model is told to read.
    """

    def __init__(
        self, container: ContainerInfo, environ: Mapping[str, str], saved: Path | None = None
    ) -> None:
        self.container = container
        self.cwd = container.workdir
        self.shells = ShellPool(container, environ, UNATTENDED_VARIABLES)
        self.host = HostExecutor(environ)
        self._saved = saved
        self._processes: list[ContainerProcess] = []

    @property
    def shell(self) -> str:
        return self.container.shell

    def is_saved_output(self, path: Path) -> bool:
        return self._saved is not None and path.is_relative_to(self._saved)

    async def spawn(self, command: str | Sequence[str], cwd: Path, *, stdin: bool = False) -> Process:
        note = ""
        if not await self._is_folder(cwd):
            if cwd != self.cwd or not await self._is_folder(self.container.workdir):
                raise FileNotFoundError(errno.ENOENT, f"there is no folder {cwd.as_posix()}", cwd.as_posix())
            note = f"[{cwd.as_posix()} is gone, so this ran in {self.container.workdir.as_posix()}.]\n"
            cwd = self.cwd = self.container.workdir

        def moved(folder: str) -> None:
            if folder and isinstance(command, str):
                self.cwd = Path(folder)
            elif not folder and (isinstance(command, str) or cwd == self.cwd):
                self.cwd = self.container.workdir

        if isinstance(command, str):
            words = ["otto_command", cwd.as_posix(), self.shell, command]
        else:
            words = ["otto_program", cwd.as_posix(), *command]
        shell = await self.shells.begin("otto_talk" if stdin else "otto_run", *words)
        process = ContainerProcess(self.shells, shell, moved, note.encode(errors="surrogateescape"), stdin)
        self._processes = [*(other for other in self._processes if not other.gone), process]
        return process

    async def which(self, program: str) -> str | None:
        return (await self.shells.run("otto_which", program)).decode(errors="surrogateescape") or None

    async def stat(self, path: Path) -> FileInfo | None:
        if self.is_saved_output(path):
            return await self.host.stat(path)
        info = await self._stat(path)
        cwd = self.cwd
        if info is None and path.is_relative_to(cwd) and not await self._is_folder(cwd) and cwd == self.cwd:
            self.cwd = self.container.workdir
        return info

    async def names(self, folder: Path) -> list[str]:
        if self.is_saved_output(folder):
            return await self.host.names(folder)
        prefix = folder_prefix(folder)
        entries = await self.shells.run("otto_names", prefix, about=folder.as_posix())
        return sorted(
            entry[1 + len(prefix) :] for entry in entries.decode(errors="surrogateescape").split("\0")[:-1]
        )

    def read(self, path: Path) -> AsyncGenerator[bytes, None]:
        if self.is_saved_output(path):
            return self.host.read(path)
        return self.shells.stream("otto_read", path.as_posix(), about=path.as_posix())

    async def write(self, path: Path, data: bytes, *, in_place: bool = False) -> None:
        """With `in_place` the file keeps its inode, and so its hard links."""
        words = (path.as_posix(), str(len(data)), "in_place" if in_place else "replace")
        await self.shells.run_with_input(data, "otto_write", *words, about=path.as_posix())

    async def close(self) -> None:
        for process in self._processes:
            process.stop()
        await self.shells.close()
        await self.host.close()

    async def _stat(self, path: Path) -> FileInfo | None:
        try:
            row = await self.shells.run("otto_stat", path.as_posix(), about=path.as_posix())
        except FileNotFoundError:
            return None
        access, mode, _, _, _, size, *_ = row.split()
        kind = _KINDS.get(mode[:1])
        # The superuser may write anything, so the mode is checked as well.
        writable = access == b"w" and b"w" in mode
        return FileInfo(kind or "device", int(size) if kind == "file" else 0, writable)

    async def _is_folder(self, path: Path) -> bool:
        return bool(await self.shells.run("otto_is_folder", path.as_posix()))
