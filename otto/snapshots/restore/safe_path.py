"""Reaching a path from the top of its folder without passing through a link."""

import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from otto.core.messages import Json
from otto.snapshots.blob_store import BlobStore
from otto.snapshots.blob_writer import digest_at
from otto.snapshots.change_format import state
from otto.snapshots.scan.listing import is_junction


class DirEntryHandle(NamedTuple):
    """A name in an open folder, which nobody can swap for a link. On Windows it is a whole path."""

    name: str
    folder: int | None

    def beside(self, name: str) -> str:
        return name if self.folder is not None else str(Path(self.name).with_name(name))

    def current_state(self, blob_store: BlobStore) -> Json | None:
        """What is there. A pipe or the like counts as a file that can't be kept."""
        try:
            status = os.lstat(self.name, dir_fd=self.folder)
        except FileNotFoundError:
            return None
        mode = stat.S_IFLNK if is_junction(status) else status.st_mode
        has_content = stat.S_ISREG(mode) or stat.S_ISLNK(mode)
        return state(
            mode, status.st_size, digest_at(blob_store, self.name, mode, self.folder) if has_content else None
        )


@contextmanager
def reach(top: Path, parts: tuple[str, ...]) -> Iterator[DirEntryHandle]:
    """Raises `FileNotFoundError` if a folder on the way is missing, `NotADirectoryError` if it isn't one."""
    if sys.platform == "win32":
        for part in parts[:-1]:
            top /= part
            _require_folder(top.lstat(), part)
        yield DirEntryHandle(str(top / parts[-1]), None)
    else:
        flags = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
        handle = os.open(top, flags)
        try:
            for part in parts[:-1]:
                _require_folder(os.lstat(part, dir_fd=handle), part)
                handle, outer = os.open(part, flags, dir_fd=handle), handle
                os.close(outer)
            yield DirEntryHandle(parts[-1], handle)
        finally:
            os.close(handle)


def set_mode(name: str, folder: int | None, mode: int) -> None:
    if sys.platform != "win32":
        # Some C libraries can't promise not to follow a link; the caller has just seen that it isn't one.
        with suppress(NotImplementedError, ValueError):
            os.chmod(name, mode, dir_fd=folder, follow_symlinks=False)
            return
    os.chmod(name, mode, dir_fd=folder)


def _require_folder(status: os.stat_result, name: str) -> None:
    if not stat.S_ISDIR(status.st_mode) or is_junction(status):
        raise NotADirectoryError(name)
