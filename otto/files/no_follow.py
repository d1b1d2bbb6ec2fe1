"""Inspecting and reading files without following a symlink at the end of the path.

Where a function takes `dir_fd`, the path is relative to that open folder, as in the `os` module.
"""

import os
import stat
from io import FileIO

# O_NONBLOCK keeps the thread from blocking if the file has been replaced by a pipe.
_OPEN_FLAGS = getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_NONBLOCK", 0)
# The value of Windows' `IO_REPARSE_TAG_MOUNT_POINT`, which marks a junction.
_JUNCTION_TAG = 0xA0000003


def open_file(path: str, dir_fd: int | None = None) -> FileIO:
    """Open a file for reading. Raises `OSError` for a symlink."""
    return FileIO(path, opener=lambda name, flags: os.open(name, flags | _OPEN_FLAGS, dir_fd=dir_fd))


def read_file(path: str, max_bytes: int, dir_fd: int | None = None) -> bytes | None:
    """The content of a regular file, or None if it is something else, is too large or can't be read."""
    try:
        with open_file(path, dir_fd) as file:
            status = os.fstat(file.fileno())
            if not stat.S_ISREG(status.st_mode) or status.st_size > max_bytes:
                return None
            data = file.readall()
    except OSError:
        return None
    return data if len(data) <= max_bytes else None


def read_content(path: str, mode: int, max_bytes: int, dir_fd: int | None = None) -> bytes | None:
    """Like `read_file`, but if `mode` is that of a symlink, return the symlink's target."""
    if not stat.S_ISLNK(mode):
        return read_file(path, max_bytes, dir_fd)
    try:
        return os.fsencode(os.readlink(path, dir_fd=dir_fd))
    except OSError:
        return None


def status_of(path: str) -> os.stat_result | None:
    """The status of a file, a symlink or a folder. None for a missing path, a pipe, a socket or a device."""
    try:
        status = os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    return status if stat.S_IFMT(status.st_mode) in (stat.S_IFREG, stat.S_IFLNK, stat.S_IFDIR) else None


def is_junction(status: os.stat_result) -> bool:
    """Whether this is a Windows junction, which is a link that reports itself as a folder."""
    return getattr(status, "st_reparse_tag", 0) == _JUNCTION_TAG
