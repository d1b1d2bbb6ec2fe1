"""Listing a tree and taking each file's stamp. No file's content is read."""

import os
import stat
import sys
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from pathlib import Path

from otto.core.cache_folders import is_cache
from otto.files.path_text import folder_prefix
from otto.snapshots import limits
from otto.snapshots.blob_store import digest_of
from otto.snapshots.rebuilt import REBUILT_MARKERS, TEMPORARY_FILE, is_rebuilt_entry, is_rebuilt_folder
from otto.snapshots.scan.tree import MODE, Folder, Stamp, Tree, is_fresh, stamp_of
from otto.snapshots.scope import TrackedScope

# How many entries of a rebuilt folder are looked at, to say whether it changed.
_REBUILT_SAMPLES = 150
_OBJECTS = "/.git/objects/"
_JUNCTION = 0xA0000003


class TooLarge(Exception):
    """Its text says in what way."""


def too_many_files() -> str:
    return f"it holds over {limits.MAX_ENTRIES:,} files"


def is_junction(status: os.stat_result) -> bool:
    """Windows reports such a link as a folder."""
    return getattr(status, "st_reparse_tag", 0) == _JUNCTION


class TreeListing:
    """One pass. Folders that are as `old` has them are taken from it, and the rest listed in `changed`.

    With `pinned`, whatever `old` tracked or left out stays so, whatever it looks like now. Otherwise
    making or deleting a marker of a rebuilt folder would make files seem to come and go.
    """

    def __init__(
        self, top: Path, bounds: TrackedScope, old: Tree, pinned: bool, check: Callable[[], None]
    ) -> None:
        self.tree: Tree = {}
        self.changed: list[str] = []
        self.began = time.time_ns()
        self.base = folder_prefix(top)
        self._top, self._bounds, self._old, self._pinned, self._check = top, bounds, old, pinned, check
        self._inner = {other.as_posix() for other in bounds.tops}
        self._entries = 0
        self._deadline = time.monotonic() + limits.MAX_LISTING_SECONDS

    def run(self) -> None:
        pending = [""]
        while pending:
            at = pending.pop()
            try:
                folder = self._visit(at)
            except (FileNotFoundError, NotADirectoryError):
                continue
            except OSError:
                folder = Folder(self._lone_stamp(at), False, False, None, [], {}, [], [], [], set())
            self.tree[at] = folder
            if folder.folders:
                pending += [f"{at}{name}/" for name in folder.folders]

    def _lone_stamp(self, at: str) -> Stamp:
        try:
            return stamp_of(os.lstat(self.base + at[:-1]))
        except OSError:
            return (stat.S_IFDIR, 0, 0, 0, 0)

    def _visit(self, at: str) -> Folder:
        path = self.base + at
        # Git never writes to an object once it has its name, so the folder's own stamp is enough.
        old = self._old.get(at) if _OBJECTS in path else None
        if old and old.settled and not old.doubts and old.stamp == self._lone_stamp(at):
            return old
        if sys.platform == "win32":
            return self._folder(at, stamp_of(os.lstat(path)), os.listdir(path), None)  # noqa: PTH208
        else:  # noqa: RET505 (mypy skips only a branch)
            # A name is found much faster in an open folder than by its whole path.
            handle = os.open(path[:-1], os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
            try:
                names = os.listdir(handle)  # noqa: PTH208
                return self._folder(at, stamp_of(os.fstat(handle)), names, handle)
            finally:
                os.close(handle)

    def _folder(self, at: str, stamp: Stamp, names: list[str], handle: int | None) -> Folder:
        path = self.base + at
        self._pace(0 if _OBJECTS in path else len(names))
        lead = path if handle is None else ""
        listing = digest_of("/".join(names).encode(errors="surrogatepass"))[:24]
        old = self._old.get(at)
        rebuilt = bool(at) and not REBUILT_MARKERS.isdisjoint(names) and is_rebuilt_folder(path, names)
        # The names are compared too, as not every file system stamps a folder when they change.
        if (
            old
            and not old.doubts
            and (old.stamp, old.rebuilt, old.settled, old.listing) == (stamp, rebuilt, True, listing)
        ):
            with suppress(OSError):
                if self._is_unchanged(old, path, lead, handle):
                    return old
        folder = Folder(stamp, rebuilt, True, listing, [], {}, [], [], [], set())
        settled = self._sort(folder, at, names, lead, handle) and not is_fresh(stamp, self.began)
        self.changed.append(at)
        return folder if settled else folder._replace(settled=False)

    def _is_unchanged(self, old: Folder, path: str, lead: str, handle: int | None) -> bool:
        lstat = os.lstat
        if [stamp_of(lstat(lead + name, dir_fd=handle)) for name in old.names] != old.stamps:
            return False
        return all(_first_times(path, name) == times for name, times in old.skipped.items())

    def _sort(self, folder: Folder, at: str, names: list[str], lead: str, handle: int | None) -> bool:
        """Fill a folder's lists, with no digests yet. False if a pin overruled what an entry looks like."""
        path, old = self.base + at, self._old.get(at) if self._pinned else None
        tracked, present = {*old.names, *old.folders} if old else set(), set(names)
        unpinned = True
        for count, name in enumerate(names):
            if count % 1024 == 1023:
                self._pace(0)
            try:
                status = os.lstat(lead + name, dir_fd=handle)
            except FileNotFoundError:
                continue
            stamp = stamp_of(status)
            is_folder = stat.S_ISDIR(stamp[MODE])
            is_special = not (is_folder or stat.S_ISREG(stamp[MODE]) or stat.S_ISLNK(stamp[MODE]))
            if is_special or is_junction(status) or self._is_out_of_bounds(path + name, name):
                continue
            rebuilt = folder.rebuilt or is_rebuilt_entry(path, name, present.__contains__)
            if old and name in (tracked if rebuilt else old.skipped):
                rebuilt, unpinned = not rebuilt, False
            if rebuilt:
                folder.skipped[name] = _first_times(path, name)
            elif is_folder:
                folder.folders.append(name)
            else:
                folder.names.append(name)
                folder.stamps.append(stamp)
                folder.digests.append(None)
        return unpinned

    def _is_out_of_bounds(self, path: str, name: str) -> bool:
        if path in self._inner or TEMPORARY_FILE.fullmatch(name):
            return True
        return name.casefold() in self._bounds.hidden_names and self._bounds.is_hidden(path)

    def _pace(self, entries: int) -> None:
        self._check()
        self._entries += entries
        if self._entries > limits.MAX_ENTRIES:
            raise TooLarge(too_many_files())
        if time.monotonic() > self._deadline:
            raise TooLarge(f"listing it takes over {limits.MAX_LISTING_SECONDS:.0f} seconds")


def _first_times(folder: str, name: str) -> dict[str, int]:
    """When a rebuilt entry and the first entries in it were modified, by their paths from `folder`."""
    times: dict[str, int] = {}
    waiting = deque([name])
    room = 0 if is_cache(name) else _REBUILT_SAMPLES
    while waiting:
        below = waiting.popleft()
        with suppress(OSError):
            status = os.lstat(folder + below)
            times[below] = status.st_mtime_ns
            if room and stat.S_ISDIR(status.st_mode):
                with os.scandir(folder + below) as entries:
                    inside = [f"{below}/{entry.name}" for entry in islice(entries, room)]
                waiting += inside
                room -= len(inside)
    return times
