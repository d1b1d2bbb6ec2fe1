"""Reading and writing the user's files on this machine. Every function blocks."""

import errno
import os
import stat
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial
from io import FileIO
from pathlib import Path

from otto.core.executor import FileInfo
from otto.files.special_names import temporary_name
from otto.storage.atomic_files import write_atomically


def file_info(path: Path) -> FileInfo | None:
    """The kind, size and permissions of what is at `path`, or None if nothing is there."""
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
    """Read at most `size` bytes, starting at `offset`."""
    # If the file has been replaced by a pipe, opening it must not block the thread.
    flag = getattr(os, "O_NONBLOCK", 0)
    with FileIO(path, opener=lambda name, flags: os.open(name, flags | flag)) as file:
        file.seek(offset)
        return file.read(size) or b""


def write_file(
    path: Path, data: bytes, cleanup_on_kill: Callable[[Path], AbstractContextManager[object]] = nullcontext
) -> None:
    """Replace or create a file atomically. An existing file keeps its mode and its owner.

    The temporary file exists only inside `cleanup_on_kill(temporary)`, which can arrange for it to be
    deleted if Otto is killed.
    """
    path = Path(os.path.realpath(path))
    existing = file_info(path)
    if existing and not existing.writable:
        raise PermissionError(errno.EACCES, "The file is read-only", str(path))
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(temporary_name())
    with cleanup_on_kill(temporary):
        if existing:
            write_atomically(path, [data], temporary=temporary, before_rename=partial(_copy_attributes, path))
        else:
            write_atomically(path, [data], temporary=temporary, mode=0o666)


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
