"""Writing a blob, the content of a file that undo saved, from the blob store back into the workspace."""

from __future__ import annotations

import io
import os
import shutil
import stat
import sys
from contextlib import suppress
from typing import TYPE_CHECKING, BinaryIO

from otto.files.no_follow import open_file
from otto.snapshots import limits
from otto.snapshots.blob_database import BlobStoreError
from otto.snapshots.blob_store import BlobStore
from otto.snapshots.restore.safe_path import DirEntryHandle
from otto.snapshots.system_calls import clone

if TYPE_CHECKING:
    from otto.core.json_types import FileState

_PRUNED = "its content has been pruned from the store"


def require_blob(blob_store: BlobStore, state: FileState) -> None:
    """Raise `BlobStoreError` unless the store has the content of a file or a link."""
    if not blob_store.has(_digest_of_state(state)):
        raise BlobStoreError(_PRUNED)


def create_temporary(
    blob_store: BlobStore, temporary: DirEntryHandle, wanted: FileState, *, replacing: DirEntryHandle
) -> None:
    """Create the `wanted` file, link or folder under a temporary name, to be renamed over `replacing`.

    A new folder gives its owner full permissions, so that its entries can be restored next.
    """
    mode = wanted["mode"]
    if wanted["kind"] == "link":
        with _open_blob(blob_store, _digest_of_state(wanted)) as target:
            os.symlink(os.fsdecode(target.read()), temporary.name, dir_fd=temporary.dir_fd)
        return
    if wanted["kind"] == "folder":
        os.mkdir(temporary.name, stat.S_IRWXU, dir_fd=temporary.dir_fd)
        mode |= stat.S_IRWXU
    else:
        digest = _digest_of_state(wanted)
        with _open_blob(blob_store, digest) as source:
            if not _clone_or_link(blob_store, source, digest, temporary):
                _copy(source, temporary, owner_from=replacing)
        if wanted["size"] > limits.MAX_HASHED_BYTES:
            with open_file(temporary.name, temporary.dir_fd) as copy:
                blob_store.files.note_copy(copy, digest)
    # Some file systems have no modes.
    with suppress(PermissionError):
        temporary.set_mode(mode)


def overwrite_in_place(blob_store: BlobStore, entry: DirEntryHandle, wanted: FileState) -> None:
    """Replace a file's content and keep its inode, so that all its hard links change together."""
    digest = _digest_of_state(wanted)
    flags = os.O_RDWR | getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_BINARY", 0)
    with (
        _open_blob(blob_store, digest) as source,
        io.FileIO(os.open(entry.name, flags, dir_fd=entry.dir_fd), "r+") as file,
    ):
        shutil.copyfileobj(source, file)
        file.truncate()
        os.fsync(file.fileno())
        blob_store.files.note_copy(file, digest)


def _digest_of_state(state: FileState) -> str:
    if state["digest"] is None:
        raise BlobStoreError(_PRUNED)
    return state["digest"]


def _open_blob(blob_store: BlobStore, digest: str) -> BinaryIO:
    if (data := blob_store.read_row(digest)) is not None:
        return io.BytesIO(data)
    file = blob_store.files.open(digest)
    if not file:
        raise BlobStoreError(_PRUNED)
    file.seek(0)
    return file


def _clone_or_link(blob_store: BlobStore, source: BinaryIO, digest: str, target: DirEntryHandle) -> bool:
    """Create `target` without copying any bytes, and return whether that was possible."""
    if not isinstance(source, io.FileIO):
        return False
    if clone(source.fileno(), target.name, target.dir_fd):
        return True
    # A write to a linked file would damage the blob, so a link is used only where a copy costs too much.
    status = os.fstat(source.fileno())
    is_huge = status.st_size > limits.MAX_HASHED_BYTES
    if status.st_nlink == 1 and (is_huge or blob_store.is_disk_low()):
        with suppress(OSError):
            os.link(blob_store.files.folder / digest, target.name, dst_dir_fd=target.dir_fd)
            return True
    return False


def _copy(source: BinaryIO, target: DirEntryHandle, owner_from: DirEntryHandle) -> None:
    def open_private(name: str, flags: int) -> int:
        return os.open(name, flags, 0o600, dir_fd=target.dir_fd)

    with open(target.name, "xb", opener=open_private) as file:
        shutil.copyfileobj(source, file, limits.MB)
        file.flush()
        os.fsync(file.fileno())
        if sys.platform != "win32":
            with suppress(OSError):
                old = owner_from.status()
                os.fchown(file.fileno(), old.st_uid, old.st_gid)
