"""Reaching a path inside a tracked folder without following any symlink on the way.

A restore uses this to read and write files. A *tracked folder* is the workspace, or an extra folder that the
user has added.
"""

from __future__ import annotations

import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from otto.files.no_follow import is_junction
from otto.snapshots.blob_store import BlobStore
from otto.snapshots.blob_writer import digest_at
from otto.snapshots.change_format import file_state
from otto.snapshots.scope import TrackedScope

if TYPE_CHECKING:
    from otto.core.json_types import FileState


class DirEntryHandle(NamedTuple):
    """A name in an open folder. While the folder is open, nobody can swap it for a symlink.

    Windows can't open a folder, so there `name` is a whole path and `dir_fd` is None.
    """

    name: str
    dir_fd: int | None

    def sibling(self, name: str) -> DirEntryHandle:
        """Another name in the same folder."""
        if self.dir_fd is None:
            name = str(Path(self.name).with_name(name))
        return DirEntryHandle(name, self.dir_fd)

    def child(self, name: str) -> DirEntryHandle:
        """A name inside this entry, which must be a folder."""
        return DirEntryHandle(f"{self.name}/{name}", self.dir_fd)

    def status(self) -> os.stat_result:
        return os.lstat(self.name, dir_fd=self.dir_fd)

    def current_state(self, blob_store: BlobStore) -> FileState | None:
        """What is there now. A pipe, a socket or a device counts as a file with unknown content."""
        try:
            status = self.status()
        except FileNotFoundError:
            return None
        mode = stat.S_IFLNK if is_junction(status) else status.st_mode
        has_content = stat.S_ISREG(mode) or stat.S_ISLNK(mode)
        digest = digest_at(blob_store, self.name, mode, self.dir_fd) if has_content else None
        return file_state(mode, status.st_size, digest)

    def set_mode(self, mode: int) -> None:
        if sys.platform != "win32":
            # Some C libraries can't promise not to follow a link. The plain `chmod` below is used then,
            # because the caller has just seen that the entry isn't a link.
            with suppress(NotImplementedError, ValueError):
                os.chmod(self.name, mode, dir_fd=self.dir_fd, follow_symlinks=False)
                return
        os.chmod(self.name, mode, dir_fd=self.dir_fd)


@contextmanager
def open_entry(scope: TrackedScope, path: Path) -> Iterator[DirEntryHandle]:
    """Open the folders down to a tracked path, one by one, and yield a handle for its last part.

    Raises `FileNotFoundError` if a folder on the way is missing, and `NotADirectoryError` if it is a file or
    a link.
    """
    location = scope.split(path)
    assert location
    folder, parts = location
    if sys.platform == "win32":
        for part in parts[:-1]:
            folder /= part
            _require_folder(folder.lstat(), part)
        yield DirEntryHandle(str(folder / parts[-1]), None)
    else:
        flags = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
        dir_fd = os.open(folder, flags)
        try:
            for part in parts[:-1]:
                _require_folder(os.lstat(part, dir_fd=dir_fd), part)
                parent_fd = dir_fd
                dir_fd = os.open(part, flags, dir_fd=parent_fd)
                os.close(parent_fd)
            yield DirEntryHandle(parts[-1], dir_fd)
        finally:
            os.close(dir_fd)


def _require_folder(status: os.stat_result, name: str) -> None:
    if not stat.S_ISDIR(status.st_mode) or is_junction(status):
        raise NotADirectoryError(name)
