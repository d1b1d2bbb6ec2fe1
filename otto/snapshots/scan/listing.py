"""Listing a folder and taking each file's stamp, which is the first half of a scan for changes.

No file's content is saved here: `scanner` does that next. `otto/snapshots/__init__.py` defines the terms used
here, such as stamp, tracked folder and rebuilt path.
"""

import os
import stat
import sys
import time
from collections import deque
from contextlib import suppress
from itertools import islice
from pathlib import Path

from otto.core.cache_folders import is_cache
from otto.files.no_follow import is_junction
from otto.files.path_text import folder_prefix
from otto.files.special_names import REBUILT_MARKERS, is_temporary_name
from otto.files.stamps import MODE, Stamp, is_fresh, stamp_of
from otto.snapshots import limits
from otto.snapshots.blob_store import digest_of
from otto.snapshots.obstacles import too_many_entries_reason
from otto.snapshots.rebuilt import is_rebuilt_entry, is_rebuilt_folder
from otto.snapshots.scan.tree import FolderRecord, Tree, empty_record
from otto.snapshots.scope import TrackedScope
from otto.snapshots.threads import ScanControl

# How many entries of a rebuilt folder are examined, to tell whether it changed.
_REBUILT_SAMPLES = 150
# In a large folder, the limits and cancellation are checked after each group of this many entries.
_ENTRIES_BETWEEN_CHECKS = 1024
_GIT_OBJECTS = "/.git/objects/"


class FolderTooLarge(Exception):
    """A tracked folder can't be scanned. The message is the reason, for the user."""


class TreeListing:
    """One listing of a tracked folder. `run` fills `tree`, and raises `FolderTooLarge` or `ScanCancelled`.

    A folder that is unchanged since the tree `old` keeps its old record. Every other folder gets a new
    record with no digests, and is listed in `changed_folders`.

    With `for_comparison`, an entry counts as rebuilt or not just as it did in `old`. Otherwise, creating or
    deleting a marker file, such as `pyvenv.cfg`, would make all the files beside it seem to be deleted or
    created.
    """

    def __init__(
        self, folder: Path, scope: TrackedScope, old: Tree, control: ScanControl, *, for_comparison: bool
    ) -> None:
        self.tree: Tree = {}
        self.changed_folders: list[str] = []
        self.began = time.time_ns()
        self.prefix = folder_prefix(folder)
        self._scope = scope
        self._old = old
        self._control = control
        self._for_comparison = for_comparison
        # A tracked folder inside this one has a scanner of its own.
        self._tracked_folders = {tracked.as_posix() for tracked in scope.folders}
        self._entry_count = 0
        self._deadline = time.monotonic() + limits.MAX_LISTING_SECONDS

    def run(self) -> None:
        pending = [""]
        while pending:
            relative = pending.pop()
            try:
                record = self._list_folder(relative)
            except (FileNotFoundError, NotADirectoryError):
                continue
            except OSError:
                record = empty_record(self._folder_stamp(relative), names_hash=None)
            self.tree[relative] = record
            if record.subfolders:
                pending += [f"{relative}{name}/" for name in record.subfolders]

    def _folder_stamp(self, relative: str) -> Stamp:
        try:
            return stamp_of(os.lstat(self.prefix + relative[:-1]))
        except OSError:
            return (stat.S_IFDIR, 0, 0, 0, 0)

    def _list_folder(self, relative: str) -> FolderRecord:
        path = self.prefix + relative
        # Git never changes a finished object file, so in `.git/objects` the folder's own stamp is enough.
        old = self._old.get(relative) if _GIT_OBJECTS in path else None
        if old and old.is_reusable and not old.must_reread and old.stamp == self._folder_stamp(relative):
            return old
        if sys.platform == "win32":
            return self._record_of(relative, stamp_of(os.lstat(path)), os.listdir(path), None)  # noqa: PTH208
        else:  # noqa: RET505 (mypy skips only a branch)
            # Looking up a name in an open folder is much faster than looking up its whole path.
            dir_fd = os.open(path[:-1], os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
            try:
                names = os.listdir(dir_fd)  # noqa: PTH208
                return self._record_of(relative, stamp_of(os.fstat(dir_fd)), names, dir_fd)
            finally:
                os.close(dir_fd)

    def _record_of(self, relative: str, stamp: Stamp, names: list[str], dir_fd: int | None) -> FolderRecord:
        """The folder's old record if nothing in it has changed, and otherwise a new one."""
        path = self.prefix + relative
        if _GIT_OBJECTS not in path:
            self._entry_count += len(names)
        self._check_limits()
        names_hash = digest_of("/".join(names).encode(errors="surrogatepass"))[:24]
        has_marker = bool(relative) and not REBUILT_MARKERS.isdisjoint(names)
        is_rebuilt = has_marker and is_rebuilt_folder(path, names)
        old = self._old.get(relative)
        if old and old.is_reusable and not old.must_reread:
            # The names are compared too, because not every file system updates a folder's times.
            is_same_folder = (old.stamp, old.is_rebuilt, old.names_hash) == (stamp, is_rebuilt, names_hash)
            with suppress(OSError):
                if is_same_folder and _has_same_entries(old, path, dir_fd):
                    return old
        record = empty_record(stamp, names_hash, is_rebuilt=is_rebuilt)
        was_overruled = self._add_entries(record, relative, names, dir_fd)
        self.changed_folders.append(relative)
        if was_overruled or is_fresh(stamp, self.began):
            return record._replace(is_reusable=False)
        return record

    def _add_entries(self, record: FolderRecord, relative: str, names: list[str], dir_fd: int | None) -> bool:
        """Add each of the folder's entries to its record, as a file, a subfolder or a rebuilt entry.

        If an entry's name and the old tree disagree about whether it is rebuilt, the old tree decides.
        Returns True if that happened.
        """
        path = self.prefix + relative
        name_prefix = path if dir_fd is None else ""
        old = self._old.get(relative) if self._for_comparison else None
        not_rebuilt_before = {*old.names, *old.subfolders} if old else set()
        sibling_names = set(names)

        def has_sibling(name: str) -> bool:
            return name in sibling_names

        was_overruled = False
        for count, name in enumerate(names, 1):
            if count % _ENTRIES_BETWEEN_CHECKS == 0:
                self._check_limits()
            try:
                status = os.lstat(name_prefix + name, dir_fd=dir_fd)
            except FileNotFoundError:
                continue
            stamp = stamp_of(status)
            is_folder = stat.S_ISDIR(stamp[MODE])
            is_special = not (is_folder or stat.S_ISREG(stamp[MODE]) or stat.S_ISLNK(stamp[MODE]))
            if is_special or is_junction(status) or self._is_excluded(path + name, name):
                continue
            is_rebuilt = record.is_rebuilt or is_rebuilt_entry(path, name, has_sibling)
            if old and name in (not_rebuilt_before if is_rebuilt else old.rebuilt_entries):
                is_rebuilt = not is_rebuilt
                was_overruled = True
            if is_rebuilt:
                record.rebuilt_entries[name] = _sample_times(path, name)
            elif is_folder:
                record.subfolders.append(name)
            else:
                record.names.append(name)
                record.stamps.append(stamp)
                record.digests.append(None)
        return was_overruled

    def _is_excluded(self, path: str, name: str) -> bool:
        if path in self._tracked_folders or is_temporary_name(name):
            return True
        return name.casefold() in self._scope.hidden_names and self._scope.is_hidden(path)

    def _check_limits(self) -> None:
        self._control.raise_if_cancelled()
        if self._entry_count > limits.MAX_ENTRIES:
            raise FolderTooLarge(too_many_entries_reason())
        if time.monotonic() > self._deadline:
            raise FolderTooLarge(f"listing it takes over {limits.MAX_LISTING_SECONDS:.0f} seconds")


def _has_same_entries(old: FolderRecord, path: str, dir_fd: int | None) -> bool:
    """Whether the files and the rebuilt entries of a folder are as its old record has them."""
    name_prefix = path if dir_fd is None else ""
    # Most of a scan's time goes to the next lines, and a local name is quicker to look up.
    lstat = os.lstat
    if [stamp_of(lstat(name_prefix + name, dir_fd=dir_fd)) for name in old.names] != old.stamps:
        return False
    return all(_sample_times(path, name) == times for name, times in old.rebuilt_entries.items())


def _sample_times(folder: str, name: str) -> dict[str, int]:
    """The modification times of a rebuilt entry and of the first paths in it, by path from `folder`."""
    times: dict[str, int] = {}
    pending = deque([name])
    samples_left = 0 if is_cache(name) else _REBUILT_SAMPLES
    while pending:
        relative = pending.popleft()
        with suppress(OSError):
            status = os.lstat(folder + relative)
            times[relative] = status.st_mtime_ns
            if samples_left and stat.S_ISDIR(status.st_mode):
                with os.scandir(folder + relative) as entries:
                    children = [f"{relative}/{entry.name}" for entry in islice(entries, samples_left)]
                pending += children
                samples_left -= len(children)
    return times
