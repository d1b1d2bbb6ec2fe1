"""A folder's files with stamps that change when they do, on this machine or in a container."""

import asyncio
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from otto.code.file_types import MAX_BYTES
from otto.code.skipped_paths import is_bulk, is_litter
from otto.files.gitignore import IgnoreRules, inherited_rules
from otto.files.ignore_scope import ANY_NAME
from otto.files.paths import Workspace, folder_prefix
from otto.snapshots.blob_writer import read_file
from otto.snapshots.scan.listing import is_junction
from otto.snapshots.scan.tree import is_fresh, stamp_of

MAX_FILES = 50_000
MAX_WALK_SECONDS = 4.0

_BATCH = 64


@dataclass(frozen=True)
class FileListing:
    """Stamps by absolute path, shallow files first. An empty stamp vouches for nothing: read the file."""

    stamps: dict[str, str]
    complete: bool


class FileSource(Protocol):
    async def list_files(self, folder: Path) -> FileListing: ...

    async def read(self, paths: Sequence[str]) -> list[bytes | None]:
        """None for one that is too large or can't be read."""
        ...


def file_source(workspace: Workspace, wanted: Callable[[str], bool], tool: str = "read_file") -> FileSource:
    """`wanted` is asked about a file's name, without its folder. `tool` is the one that shows the files."""
    if workspace.on_host:
        return AllowedFiles(HostFiles(workspace, wanted), workspace, tool)
    from otto.code.container_files import ContainerFiles

    return AllowedFiles(ContainerFiles(workspace, wanted), workspace, tool)


@dataclass(frozen=True)
class AllowedFiles:
    """Leaves out the files that a deny rule covers. Rules change, so they are applied to every listing."""

    files: FileSource
    workspace: Workspace
    tool: str

    async def list_files(self, folder: Path) -> FileListing:
        listing = await self.files.list_files(folder)
        denied = await self.workspace.denied_among(listing.stamps, self.tool)
        return FileListing(
            {p: stamp for p, stamp in listing.stamps.items() if p not in denied}, listing.complete
        )

    async def read(self, paths: Sequence[str]) -> list[bytes | None]:
        return await self.files.read(paths)


def batches(paths: Sequence[str], size: int = _BATCH) -> Iterator[Sequence[str]]:
    return (paths[at : at + size] for at in range(0, len(paths), size))


class HostFiles:
    def __init__(self, workspace: Workspace, wanted: Callable[[str], bool]) -> None:
        self._workspace = workspace
        self._wanted = wanted
        # For each folder: the key of its rules, and whether they let each entry through.
        self._verdicts: dict[str, tuple[str, dict[tuple[str, bool], bool]]] = {}

    async def list_files(self, folder: Path) -> FileListing:
        abandoned = threading.Event()
        try:
            return await asyncio.to_thread(self._walk, folder, abandoned)
        finally:
            abandoned.set()

    async def read(self, paths: Sequence[str]) -> list[bytes | None]:
        return await asyncio.to_thread(lambda: [read_file(path, MAX_BYTES) for path in paths])

    def _walk(self, top: Path, abandoned: threading.Event) -> FileListing:
        stamps: dict[str, str] = {}
        began, deadline, start = time.time_ns(), time.monotonic() + MAX_WALK_SECONDS, folder_prefix(top)
        # In a home folder the dot folders are vast, so they wait until the rest is done.
        plain, dotted = deque([(start, self._rules_above(top))]), deque[tuple[str, IgnoreRules]]()
        while queue := plain or dotted:
            folder, rules = queue.popleft()
            try:
                with os.scandir(folder) as found:
                    entries = {entry.name: entry for entry in found}
            except OSError:
                continue
            if folder != start and is_bulk(entries):
                continue
            rules = rules.within(folder, entries)
            key, verdicts = self._verdicts.get(folder, (None, {}))
            if key != rules.key or len(verdicts) > 2 * len(entries):
                self._verdicts[folder] = (rules.key, verdicts := {})
            for name, entry in entries.items():
                if len(stamps) >= MAX_FILES or time.monotonic() > deadline or abandoned.is_set():
                    return FileListing(stamps, False)
                try:
                    is_folder = entry.is_dir(follow_symlinks=False)
                    if (passes := verdicts.get((name, is_folder))) is None:
                        passes = verdicts[name, is_folder] = self._passes(folder, name, is_folder, rules)
                    if not passes:
                        continue
                    if is_folder:
                        if not is_junction(entry.stat(follow_symlinks=False)):
                            (dotted if name[0] == "." else queue).append((f"{folder}{name}/", rules))
                    elif entry.is_file(follow_symlinks=False):
                        stamp = stamp_of(entry.stat(follow_symlinks=False))
                        stamps[folder + name] = "" if is_fresh(stamp, began) else str(stamp)
                except OSError:
                    continue
        return FileListing(stamps, True)

    def _passes(self, folder: str, name: str, is_folder: bool, rules: IgnoreRules) -> bool:
        path = folder + name
        return (is_folder or self._wanted(name)) and not (
            is_litter(name)
            or not name.isprintable()
            or self._workspace.is_hidden(path)
            or rules.ignores(path, is_folder)
        )

    def _rules_above(self, top: Path) -> IgnoreRules:
        """A folder that is asked for by name is listed even if it is ignored."""
        above = [up for up in reversed(top.parents) if up.is_relative_to(self._workspace.root)]
        rules = inherited_rules(above[0] if above else top)
        if rules.ignores(folder_prefix(above[0] if above else top) + ANY_NAME, False):
            rules = IgnoreRules()
        for up, below in zip(above, [*above[1:], top], strict=False):
            with suppress(OSError):
                rules = rules.within(folder_prefix(up), [entry.name for entry in up.iterdir()])
            if rules.ignores(below.as_posix(), True):
                rules = IgnoreRules()
        return rules
