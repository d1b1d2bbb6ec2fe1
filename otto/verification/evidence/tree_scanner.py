"""Reading the workspace's current files as a tree."""

from __future__ import annotations

import asyncio
import os
import stat
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from otto.core.cache_folders import is_cache
from otto.core.code_files import can_change_behaviour
from otto.core.errors import OttoError
from otto.core.text import byte_size
from otto.files.no_follow import is_junction
from otto.files.path_text import folder_prefix
from otto.files.special_names import REBUILT_MARKERS, is_temporary_name
from otto.files.stamps import MODE, MODIFIED, SIZE, Stamp, is_fresh, stamp_of
from otto.snapshots.blob_store import BlobStore, digest_of
from otto.snapshots.change_format import file_state
from otto.snapshots.rebuilt import is_rebuilt_entry, is_rebuilt_folder
from otto.verification.evidence.arrival_times import ArrivalTimes
from otto.verification.evidence.file_tree import FileTree, read_file_or_link, size_and_time

if TYPE_CHECKING:
    from otto.core.json_types import FileState

MAX_PATHS = 250_000
# A larger file is identified by its size and time, so that a folder of data isn't read whole.
MAX_HASHED_BYTES = 8 * 1024**2
# In a workspace with more than this to read, so is every table, picture or text.
LARGE_WORKSPACE_BYTES = 256 * 1024**2
MAX_READ_BYTES = 2 * 1024**3

# Where a virtual environment keeps its packages.
_PACKAGE_FOLDERS = ("lib/*/site-packages", "Lib/site-packages")


class TreeTooLarge(OttoError):
    """The workspace has too many files to be read as a tree."""


class TreeScanner:
    """Scans one workspace. It remembers digests, so a later scan reads only the files that have changed."""

    def __init__(
        self, root: Path, blob_store: BlobStore, hidden: Sequence[Path] = (), session_began_ns: int = 0
    ) -> None:
        """`hidden` are the paths that commands can't see, such as Otto's home. Trees leave them out."""
        self._root = root
        self._prefix = folder_prefix(root)
        self._blob_store = blob_store
        self._hidden = {path.as_posix() for path in (*hidden, blob_store.folder)}
        self._known: dict[str, tuple[Stamp, FileState]] = {}
        self._arrival_times = ArrivalTimes(root, session_began_ns)
        self._lock = threading.Lock()

    async def scan_in_thread(self) -> FileTree:
        """The files as they are now. A cancel stops the thread."""
        cancelled = threading.Event()
        try:
            return await asyncio.to_thread(self.scan, cancelled.is_set)
        finally:
            cancelled.set()

    def scan(self, is_cancelled: Callable[[], bool] = lambda: False) -> FileTree:
        """The files as they are now. It blocks, and raises `InterruptedError` once `is_cancelled`."""
        with self._lock:
            began = time.time_ns()
            stamps, rebuilt = self._list(is_cancelled)
            to_read = _paths_to_read(stamps)
            states = {}
            for path, stamp in stamps.items():
                if is_cancelled():
                    raise InterruptedError
                states[path] = self._state_of(path, stamp, began, may_read=path in to_read)
            arrival_times = self._arrival_times.update(stamps, began)
        return FileTree(
            root=self._root,
            states=states,
            rebuilt=tuple(sorted(rebuilt)),
            dependencies=self._dependencies(rebuilt),
            blob_store=self._blob_store,
            arrival_times=arrival_times,
        )

    def _list(self, is_cancelled: Callable[[], bool]) -> tuple[dict[str, Stamp], list[str]]:
        """The stamp of each path in the tree, and the rebuilt paths."""
        stamps: dict[str, Stamp] = {}
        rebuilt: list[str] = []
        folders = [""]
        while folders:
            if is_cancelled():
                raise InterruptedError
            folder = folders.pop()
            absolute = self._prefix + folder
            entries = self._entries(absolute)
            if folder and not REBUILT_MARKERS.isdisjoint(entries) and is_rebuilt_folder(absolute, entries):
                rebuilt.append(folder[:-1])
                del stamps[folder[:-1]]
                continue
            for name, stamp in entries.items():
                if is_rebuilt_entry(absolute, name, entries.__contains__):
                    rebuilt.append(folder + name)
                    continue
                stamps[folder + name] = stamp
                if stat.S_ISDIR(stamp[MODE]):
                    folders.append(f"{folder}{name}/")
            if len(stamps) > MAX_PATHS:
                raise TreeTooLarge(
                    f"The workspace has over {MAX_PATHS:,} files. Start Otto in the project's own folder."
                )
        return stamps, rebuilt

    def _entries(self, folder: str) -> dict[str, Stamp]:
        """The stamps of a folder's files, links and subfolders, by name. An unreadable folder has none."""
        entries = {}
        with suppress(OSError):
            for name in os.listdir(folder):  # noqa: PTH208
                if name == ".git" or is_temporary_name(name) or folder + name in self._hidden:
                    continue
                with suppress(OSError):
                    status = os.lstat(folder + name)
                    kind = stat.S_IFMT(status.st_mode)
                    if kind in (stat.S_IFREG, stat.S_IFLNK, stat.S_IFDIR) and not is_junction(status):
                        entries[name] = stamp_of(status)
        return entries

    def _state_of(self, path: str, stamp: Stamp, scan_began: int, *, may_read: bool) -> FileState:
        if stat.S_ISDIR(stamp[MODE]):
            return file_state(stamp[MODE])
        known = self._known.get(path)
        if known and known[0] == stamp:
            return known[1]
        content = size_and_time(stamp[SIZE], stamp[MODIFIED])
        if may_read:
            with suppress(OSError):
                content = read_file_or_link(self._root / path, is_link=stat.S_ISLNK(stamp[MODE]))
        state = file_state(stamp[MODE], stamp[SIZE], digest_of(content))
        if not is_fresh(stamp, scan_began):
            self._known[path] = stamp, state
        return state

    def _dependencies(self, rebuilt: Sequence[str]) -> str:
        """A digest of the names of the installed packages."""
        names = []
        for path in sorted(path for path in rebuilt if not is_cache(path)):
            top = self._root / path
            folders = [folder for pattern in _PACKAGE_FOLDERS for folder in top.glob(pattern)]
            if top.name in ("node_modules", "site-packages"):
                folders.append(top)
            for folder in folders:
                with suppress(OSError):
                    # Running the tests adds caches, such as `.vite`, which are no dependencies.
                    packages = (entry for entry in folder.iterdir() if entry.name[0] not in "._")
                    names += sorted(f"{entry.name} {entry.lstat().st_ino}" for entry in packages)
        return digest_of(os.fsencode("\0".join(names)))


def _paths_to_read(stamps: dict[str, Stamp]) -> set[str]:
    """The paths whose content is hashed. Raises `TreeTooLarge` if that would take too long."""
    sizes = {path: stamp[SIZE] for path, stamp in stamps.items() if stamp[SIZE] <= MAX_HASHED_BYTES}
    if sum(sizes.values()) > LARGE_WORKSPACE_BYTES:
        sizes = {
            path: size
            for path, size in sizes.items()
            if can_change_behaviour(path) or stat.S_ISLNK(stamps[path][MODE])
        }
    if sum(sizes.values()) > MAX_READ_BYTES:
        raise TreeTooLarge(
            f"The workspace has over {byte_size(MAX_READ_BYTES)} of small files. "
            "Start Otto in the project's own folder."
        )
    return set(sizes)
