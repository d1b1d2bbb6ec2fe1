"""Listing and reading a container's files for the indexes of the `code_map` and `rag` tools.

Each request to the container handles many files. A *stamp* is text that changes when its file does.
"""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import aclosing, suppress
from dataclasses import replace
from pathlib import Path

from otto.code import listing
from otto.code.file_types import MAX_BYTES
from otto.code.listing import FileListing, batches
from otto.code.skipped_paths import is_environment_or_cache, is_skipped_name
from otto.execution.container.search import ContainerSearcher
from otto.execution.container.workspace import ContainerWorkspace
from otto.files.path_text import folder_prefix
from otto.files.workspace import Workspace

MAX_LIST_SECONDS = 10.0

# `stat` gives times in whole seconds, so the stamp of a file that changed this recently isn't reliable.
_SETTLED_SECONDS = 3
_STAT_BATCH_SIZE = 500


class ContainerFiles:
    """A `FileSource` for a container. It leaves out ignored and generated files."""

    def __init__(self, workspace: Workspace, wanted: Callable[[str], bool]) -> None:
        assert isinstance(workspace, ContainerWorkspace)
        self._executor = workspace.executor
        self._searcher = ContainerSearcher(workspace, workspace.executor)
        self._wanted = wanted

    async def list_files(self, folder: Path) -> FileListing:
        names, complete = await replace(self._searcher, seconds=MAX_LIST_SECONDS).list_files(folder, "")
        paths = await asyncio.to_thread(self._included_paths, folder_prefix(folder), names)
        stamps = dict.fromkeys(paths[: listing.MAX_FILES], "")
        if {"stat", "date"} <= self._executor.container.programs:
            stamps |= await self._reliable_stamps(list(stamps))
        return FileListing(stamps, complete and len(stamps) == len(paths))

    async def read(self, paths: Sequence[str]) -> list[bytes | None]:
        if not paths:
            return []
        output = await self._executor.shells.run("otto_large", *paths)
        too_large = set(output.decode(errors="surrogateescape").split("\n"))
        contents: dict[str, bytes] = {}
        data = b""
        # Each file arrives as pieces of content, followed by its path.
        async with aclosing(self._searcher.read_files(sorted(set(paths) - too_large))) as items:
            async for item in items:
                if isinstance(item, str):
                    if len(data) <= MAX_BYTES:
                        contents[item] = data
                    data = b""
                elif len(data) <= MAX_BYTES:
                    data += item
        return [contents.get(path) for path in paths]

    async def _reliable_stamps(self, paths: list[str]) -> dict[str, str]:
        run = self._executor.shells.run
        # The container's clock may differ from this machine's.
        settled_before = int(await run("date", "+%s")) - _SETTLED_SECONDS
        stamps = {}
        for batch in batches(paths, _STAT_BATCH_SIZE):
            # If a file has been deleted meanwhile, its whole batch gets no stamps and is read again.
            with suppress(OSError, ValueError):
                lines = (await run("stat", "-c", "%Z %Y %s %i", *batch)).decode().splitlines()
                for path, stamp in list(zip(batch, lines, strict=True)):
                    change_time = int(stamp.split()[0])
                    if change_time < settled_before:
                        stamps[path] = stamp
        return stamps

    def _included_paths(self, prefix: str, names: list[str]) -> list[str]:
        """The absolute paths of the files to index among `names`, shallow ones first."""
        split_names = sorted((name.split("/") for name in names if name.isprintable()), key=len)
        skipped_folders = tuple(
            "/".join(parts[:-1]) + "/"
            for parts in split_names
            if len(parts) > 1 and is_environment_or_cache(parts[-1:])
        )
        wanted = (
            "/".join(parts)
            for parts in split_names
            if self._wanted(parts[-1]) and not any(map(is_skipped_name, parts))
        )
        return [prefix + name for name in wanted if not name.startswith(skipped_folders)]
