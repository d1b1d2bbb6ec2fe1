"""Two file operations that Python doesn't offer: cloning a file, and reading when it was created."""

import os
import struct
import sys
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ctypes import CDLL

# From Linux's `linux/fs.h`, `linux/stat.h` and `linux/fcntl.h`.
_FICLONE = 0x40049409
_STATX_BTIME = 0x800
_STATX_STRUCT_BYTES = 256
_STATX_BTIME_OFFSET = 80
_AT_FDCWD = -100
_AT_SYMLINK_NOFOLLOW = 0x100
_MACOS_AT_FDCWD = -2


def clone(source_fd: int, target: str, dir_fd: int | None = None) -> bool:
    """Create `target` as a copy that shares the open file's disk blocks.

    Returns False if the disk can't do that.
    """
    if sys.platform == "darwin":
        folder = _MACOS_AT_FDCWD if dir_fd is None else dir_fd
        return bool(_libc().fclonefileat(source_fd, folder, os.fsencode(target), 0) == 0)
    if sys.platform == "linux":
        import fcntl

        target_fd = os.open(target, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=dir_fd)
        try:
            fcntl.ioctl(target_fd, _FICLONE, source_fd)
            return True
        except OSError:
            os.unlink(target, dir_fd=dir_fd)
        finally:
            os.close(target_fd)
    return False


def created_ns(path: str) -> int | None:
    """When the file was created, which a rename doesn't change. None if the disk doesn't record that."""
    with suppress(OSError, AttributeError):
        if sys.platform == "linux":
            import ctypes

            statx = ctypes.create_string_buffer(_STATX_STRUCT_BYTES)
            failed = _libc().statx(_AT_FDCWD, os.fsencode(path), _AT_SYMLINK_NOFOLLOW, _STATX_BTIME, statx)
            # The first field is a mask of the fields that were filled in.
            if not failed and struct.unpack_from("I", statx)[0] & _STATX_BTIME:
                seconds, nanoseconds = struct.unpack_from("qI", statx, _STATX_BTIME_OFFSET)
                return int(seconds * 10**9 + nanoseconds)
        elif sys.platform == "darwin":
            return int(os.lstat(path).st_birthtime * 10**9)
        else:
            return os.lstat(path).st_ctime_ns
    return None


@cache
def _libc() -> "CDLL":
    import ctypes

    return ctypes.CDLL(None)
