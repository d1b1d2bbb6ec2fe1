"""A container's files, many to a request."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import aclosing, suppress
from dataclasses import replace
from pathlib import Path

from otto.code import host_files
from otto.code.file_types import MAX_BYTES
from otto.code.host_files import FileListing, batches
from otto.code.skipped_paths import is_bulk, is_litter
from otto.execution.container.search import ContainerSearcher
from otto.execution.container.workspace import ContainerWorkspace
from otto.files.paths import Workspace, folder_prefix

MAX_LIST_SECONDS = 10.0

_SETTLED_SECONDS = 3
_STAT_BATCH = 500


class ContainerFiles:
    def __init__(self, workspace: Workspace, wanted: Callable[[str], bool]) -> None:
        assert isinstance(workspace, ContainerWorkspace)
        self._executor = workspace.executor
        self._finder = ContainerSearcher(workspace, workspace.executor)
        self._wanted = wanted

    async def list_files(self, folder: Path) -> FileListing:
        names, complete = await replace(self._finder, seconds=MAX_LIST_SECONDS).list_files(folder, "")
        paths = await asyncio.to_thread(self._sift, folder_prefix(folder), names)
        stamps = dict.fromkeys(paths[: host_files.MAX_FILES], "")
        if {"stat", "date"} <= self._executor.container.programs:
            run = self._executor.shells.run
            # The container's clock needn't be this machine's.
            settled = int(await run("date", "+%s")) - _SETTLED_SECONDS
            for batch in batches(list(stamps), _STAT_BATCH):
                # If a file has gone meanwhile, the others are read instead.
                with suppress(OSError, ValueError):
                    lines = (await run("stat", "-c", "%Z %Y %s %i", *batch)).decode().splitlines()
                    pairs = list(zip(batch, lines, strict=True))
                    stamps.update(pair for pair in pairs if int(pair[1].split()[0]) < settled)
        return FileListing(stamps, complete and len(stamps) == len(paths))

    async def read(self, paths: Sequence[str]) -> list[bytes | None]:
        if not paths:
            return []
        large = (await self._executor.shells.run("otto_large", *paths)).decode(errors="surrogateescape")
        found: dict[str, bytes] = {}
        data = b""
        async with aclosing(self._finder.read_files(sorted({*paths} - {*large.split("\n")}))) as items:
            async for item in items:
                if isinstance(item, str):
                    if len(data) <= MAX_BYTES:
                        found[item] = data
                    data = b""
                elif len(data) <= MAX_BYTES:
                    data += item
        return [found.get(path) for path in paths]

    def _sift(self, start: str, names: list[str]) -> list[str]:
        split = sorted((name.split("/") for name in names if name.isprintable()), key=len)
        bulk = tuple("/".join(parts[:-1]) + "/" for parts in split if parts[1:] and is_bulk(parts[-1:]))
        kept = (
            "/".join(parts) for parts in split if self._wanted(parts[-1]) and not any(map(is_litter, parts))
        )
        return [start + name for name in kept if not name.startswith(bulk)]
