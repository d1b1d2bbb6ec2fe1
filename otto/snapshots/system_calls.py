"""File operations that Python doesn't offer: cloning a file, and reading when it was created."""

import os
import struct
import sys
from contextlib import suppress
from functools import cache
from typing import Any

# From Linux's `linux/fs.h`, `linux/stat.h` and `linux/fcntl.h`.
_FICLONE = 0x40049409
_STATX_BTIME, _STATX_BYTES, _BTIME_OFFSET = 0x800, 256, 80
_AT_FDCWD, _AT_SYMLINK_NOFOLLOW = -100, 0x100
_MACOS_AT_FDCWD = -2


def clone(source: int, target: str, folder: int | None = None) -> bool:
    """Make `target` a new file that shares the open file's blocks. False where the disk can't do that."""
    if sys.platform == "darwin":
        at = _MACOS_AT_FDCWD if folder is None else folder
        return bool(_libc().fclonefileat(source, at, os.fsencode(target), 0) == 0)
    if sys.platform == "linux":
        import fcntl

        made = os.open(target, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=folder)
        try:
            fcntl.ioctl(made, _FICLONE, source)
            return True
        except OSError:
            os.unlink(target, dir_fd=folder)
        finally:
            os.close(made)
    return False


def created_ns(path: str) -> int | None:
    """When the file itself was made, which a rename doesn't change. None if the disk doesn't say."""
    with suppress(OSError, AttributeError):
        if sys.platform == "linux":
            import ctypes

            found = ctypes.create_string_buffer(_STATX_BYTES)
            failed = _libc().statx(_AT_FDCWD, os.fsencode(path), _AT_SYMLINK_NOFOLLOW, _STATX_BTIME, found)
            if not failed and struct.unpack_from("I", found)[0] & _STATX_BTIME:
                seconds, nanoseconds = struct.unpack_from("qI", found, _BTIME_OFFSET)
                return int(seconds * 10**9 + nanoseconds)
        elif sys.platform == "darwin":
            return int(os.lstat(path).st_birthtime * 10**9)
        else:
            return os.lstat(path).st_ctime_ns
    return None


@cache
def _libc() -> Any:
    import ctypes

    return ctypes.CDLL(None)
