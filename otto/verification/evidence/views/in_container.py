"""Views for a session whose commands run in a container. The command simply runs where the worker's do.

Otto and the container share no folder. So the scratch folder is copied in before the command, and back after.
"""

import asyncio
import os
import tempfile
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import aclosing, asynccontextmanager, suppress
from pathlib import Path

from otto.core.executor import Executor, Process
from otto.core.uninterrupted import uninterrupted
from otto.verification.evidence.views.base import ViewedWorkspace, ViewRequest, ViewUnavailable, unavailable
from otto.verification.evidence.views.locked_folder import remove_quietly

# Limits on what is copied back from the scratch folder.
MAX_FETCHED_FILES = 500
MAX_FETCHED_BYTES = 256 * 1024**2
_CLEANUP_SECONDS = 5


class ContainerView:
    """An open view in a container. It is a `FileView`."""

    is_frozen = False
    is_copy = False

    def __init__(self, executor: Executor, root: Path, scratch: Path, variables: Mapping[str, str]) -> None:
        self.root = root
        self.scratch = scratch
        self.variables = variables
        self.processes: list[Process] = []
        self._executor = executor
        self._sent: set[Path] = set()
        self._problem = ""

    def with_real_paths(self, text: str) -> str:
        return text

    async def spawn(self, command: str, folder: str, variables: Mapping[str, str]) -> Process:
        changed = [
            f"{name}={value}" for name, value in variables.items() if self.variables.get(name) != value
        ]
        # As a program with arguments, the command can't move the folder in which the worker's commands start.
        argv = ["env", *changed, self._executor.shell, "-c", command]
        try:
            await self._send_scratch()
            await self._remove_compiled_files()
            process = await self._executor.spawn(argv, self.root / folder)
        except OSError as error:
            raise unavailable(error) from error
        self.processes.append(process)
        return _FetchingProcess(process, self)

    async def doubt(self) -> str:
        return self._problem

    async def fetch_scratch(self) -> None:
        """Copy back what the command wrote. A part of a report could mislead, so a failure is a doubt."""
        try:
            await self._fetch()
        except OSError as error:
            self._problem = f"Its report could not be read from the container ({error.strerror or error})."

    async def _remove_compiled_files(self) -> None:
        """Delete the project's compiled Python files, as nothing here says which match their sources."""
        skipped = ["-name", ".git", "-o", "-name", "node_modules", "-o", "-path", "*/lib/python[23].*"]
        compiled = ["-path", "*/__pycache__/*.pyc", "-exec", "rm", "-f", "{}", "+"]
        argv = ["find", self.root.as_posix(), "-xdev", "(", *skipped, ")", "-prune", "-o", *compiled]
        # A small image may have no `find`, and a folder may be unreadable.
        with suppress(OSError):
            await _output_of(self._executor, argv)

    async def _send_scratch(self) -> None:
        self._sent = set(self.scratch.rglob("*"))
        folders = [self.scratch, *(path for path in self._sent if path.is_dir())]
        await _output_of(self._executor, ["mkdir", "-p", *(folder.as_posix() for folder in folders)])
        files = [path for path in self._sent if path.is_file()]
        for path in files:
            await self._executor.write(path, path.read_bytes())
        if programs := [path.as_posix() for path in files if os.access(path, os.X_OK)]:
            await _output_of(self._executor, ["chmod", "+x", *programs])

    async def _fetch(self) -> None:
        files_left, bytes_left = MAX_FETCHED_FILES, MAX_FETCHED_BYTES
        pending = [self.scratch]
        while pending:
            folder = pending.pop()
            for name in await self._executor.names(folder):
                path = folder / name
                # The names come from the container, and must not lead out of the scratch folder.
                leaves_folder = path.parent != folder or name == ".."
                if leaves_folder or name == "__pycache__" or (path in self._sent and path.is_file()):
                    continue
                files_left -= 1
                info = await self._executor.stat(path)
                if info and info.kind == "folder":
                    path.mkdir(exist_ok=True)
                    pending.append(path)
                elif info and info.kind == "file":
                    with path.open("wb") as file:
                        async with aclosing(self._executor.read(path)) as pieces:
                            async for piece in pieces:
                                bytes_left -= file.write(piece)
                                if bytes_left < 0:
                                    break
                if files_left < 0 or bytes_left < 0:
                    raise OSError("it is too large")


class _FetchingProcess:
    """A `Process` that copies the scratch folder back before it gives its exit code."""

    def __init__(self, process: Process, view: ContainerView) -> None:
        self._process = process
        self._view = view

    async def read(self) -> bytes:
        return await self._process.read()

    async def write(self, data: bytes) -> None:
        await self._process.write(data)

    async def wait(self) -> int:
        exit_code = await self._process.wait()
        await self._view.fetch_scratch()
        return exit_code

    def stop(self) -> None:
        self._process.stop()


class ContainerViews:
    """Makes views in a container. It is a `FileViews`."""

    can_isolate = False

    def __init__(self, workspace: ViewedWorkspace) -> None:
        self._root = workspace.root
        self._executor = workspace.execution.base_executor

    @asynccontextmanager
    async def open(self, request: ViewRequest) -> AsyncIterator[ContainerView]:
        if request.reach == "isolated":
            raise ViewUnavailable("Otto can't keep a command in a container off the network.")
        try:
            variables = await self._variables()
            # The scratch folder has one path in both places, and `/tmp` is what a container can write.
            scratch = Path(tempfile.mkdtemp(prefix="otto-", dir="/tmp"))
        except OSError as error:
            raise unavailable(error) from error
        view = ContainerView(self._executor, self._root, scratch, variables)
        try:
            yield view
        finally:
            await uninterrupted(self._clean_up(view))

    async def close(self) -> None:
        """Nothing is kept from one view for the next."""

    async def _variables(self) -> dict[str, str]:
        records = os.fsdecode(await _output_of(self._executor, ["cat", "/proc/self/environ"])).split("\0")
        return {name: value for name, _, value in (record.partition("=") for record in records) if name}

    async def _clean_up(self, view: ContainerView) -> None:
        for process in view.processes:
            process.stop()
        await asyncio.to_thread(remove_quietly, view.scratch)
        with suppress(OSError):
            async with asyncio.timeout(_CLEANUP_SECONDS):
                await _output_of(self._executor, ["rm", "-rf", view.scratch.as_posix()])


async def _output_of(executor: Executor, argv: Sequence[str]) -> bytes:
    """The output of a program in the container. Raises `OSError` if it fails."""
    process = await executor.spawn(argv, Path("/"))
    output = b""
    while piece := await process.read():
        output += piece
    if await process.wait():
        raise OSError(f"`{argv[0]}` failed in the container")
    return output
