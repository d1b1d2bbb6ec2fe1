"""Blocking file operations on the host."""

import errno
import os
import stat
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from io import FileIO
from pathlib import Path

from otto.core.executor import FileInfo


def file_info(path: Path) -> FileInfo | None:
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    mode = status.st_mode
    # The superuser may write anything, so the mode is checked as well.
    writable = bool(mode & 0o222) and os.access(path, os.W_OK)
    if stat.S_ISREG(mode):
        return FileInfo("file", status.st_size, writable, status.st_mtime)
    if stat.S_ISDIR(mode):
        return FileInfo("folder", 0, writable)
    if stat.S_ISFIFO(mode):
        return FileInfo("pipe", 0, writable)
    return FileInfo("socket" if stat.S_ISSOCK(mode) else "device", 0, writable)


def read_at(path: Path, offset: int, size: int) -> bytes:
    # A pipe put in the file's place must not hang the thread.
    flag = getattr(os, "O_NONBLOCK", 0)
    with FileIO(path, opener=lambda name, flags: os.open(name, flags | flag)) as file:
        file.seek(offset)
        return file.read(size) or b""


def write_file(
    path: Path, data: bytes, clearing: Callable[[Path], AbstractContextManager[object]] = nullcontext
) -> None:
    """The draft exists only inside `clearing(draft)`."""
    path = Path(os.path.realpath(path))
    existing = file_info(path)
    if existing and not existing.writable:
        raise PermissionError(errno.EACCES, "The file is read-only", str(path))
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".otto-{os.urandom(6).hex()}.tmp")
    mode = 0o600 if existing else 0o666
    with clearing(draft):
        try:
            with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            if existing:
                _copy_attributes(path, draft)
            draft.replace(path)
        except BaseException:
            with suppress(OSError):
                draft.unlink()
            raise


def _copy_attributes(source: Path, target: Path) -> None:
    import shutil

    if sys.platform != "win32":
        status = source.stat()
        for owner in ((-1, status.st_gid), (status.st_uid, -1)):
            with suppress(OSError):
                os.chown(target, *owner)
    # Some file systems have no modes to copy.
    with suppress(PermissionError):
        shutil.copystat(source, target)
    os.utime(target)
