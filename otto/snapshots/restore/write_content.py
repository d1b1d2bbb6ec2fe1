"""Writing kept content back to the disk."""

import io
import os
import shutil
import sys
from contextlib import suppress
from typing import BinaryIO

from otto.core.messages import Json
from otto.snapshots import limits
from otto.snapshots.blob_database import BlobStoreError
from otto.snapshots.blob_files import open_file
from otto.snapshots.blob_store import BlobStore
from otto.snapshots.change_format import is_folder
from otto.snapshots.restore.plan import OPEN
from otto.snapshots.restore.safe_path import DirEntryHandle, set_mode
from otto.snapshots.system_calls import clone

PRUNED = "its content has been pruned from the store"


def write_draft(blob_store: BlobStore, name: str, spot: DirEntryHandle, wanted: Json) -> None:
    """Make what is `wanted` under a new name, ready to be renamed onto `spot`."""
    if wanted["kind"] == "link":
        with _content(blob_store, wanted["digest"]) as target:
            os.symlink(os.fsdecode(target.read()), name, dir_fd=spot.folder)
        return
    if is_folder(wanted):
        os.mkdir(name, OPEN, dir_fd=spot.folder)
    else:
        with _content(blob_store, wanted["digest"]) as source:
            if not _share(blob_store, source, wanted["digest"], name, spot.folder):
                _copy(source, name, spot)
        if wanted["size"] > limits.MAX_HASHED_BYTES:
            with open_file(name, spot.folder) as copy:
                blob_store.files.note_copy(copy, wanted["digest"])
    # Some file systems have no modes.
    with suppress(PermissionError):
        set_mode(name, spot.folder, wanted["mode"] | (OPEN if is_folder(wanted) else 0))


def overwrite(blob_store: BlobStore, spot: DirEntryHandle, digest: str) -> None:
    """Replace a file's content and keep its inode."""
    flags = os.O_RDWR | getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_BINARY", 0)
    with (
        _content(blob_store, digest) as source,
        io.FileIO(os.open(spot.name, flags, dir_fd=spot.folder), "r+") as file,
    ):
        shutil.copyfileobj(source, file)
        file.truncate()
        os.fsync(file.fileno())
        blob_store.files.note_copy(file, digest)


def _content(blob_store: BlobStore, digest: str) -> BinaryIO:
    if (data := blob_store.read_row(digest)) is not None:
        return io.BytesIO(data)
    if not (file := blob_store.files.open(digest)):
        raise BlobStoreError(PRUNED)
    file.seek(0)
    return file


def _share(blob_store: BlobStore, source: BinaryIO, digest: str, name: str, folder: int | None) -> bool:
    """Make the draft without copying, if that can be done."""
    if not isinstance(source, io.FileIO):
        return False
    if clone(source.fileno(), name, folder):
        return True
    # The store's file can then be written to, so this is only for what would cost too much to copy.
    status = os.fstat(source.fileno())
    is_huge = status.st_size > limits.MAX_HASHED_BYTES
    if status.st_nlink == 1 and (is_huge or blob_store.is_disk_low()):
        with suppress(OSError):
            os.link(blob_store.files.folder / digest, name, dst_dir_fd=folder)
            return True
    return False


def _copy(source: BinaryIO, name: str, spot: DirEntryHandle) -> None:
    with open(name, "xb", opener=lambda at, flags: os.open(at, flags, 0o600, dir_fd=spot.folder)) as file:
        shutil.copyfileobj(source, file, limits.MB)
        file.flush()
        os.fsync(file.fileno())
        if sys.platform != "win32":
            with suppress(OSError):
                old = os.lstat(spot.name, dir_fd=spot.folder)
                os.fchown(file.fileno(), old.st_uid, old.st_gid)
