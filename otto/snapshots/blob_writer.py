"""Reading files without following links, and putting what is read in the store."""

import os
import stat
from collections.abc import Callable
from contextlib import suppress

from otto.core.text import byte_size
from otto.snapshots import limits
from otto.snapshots.blob_database import BlobStoreError
from otto.snapshots.blob_files import open_file, open_own_file
from otto.snapshots.blob_store import BlobStore, digest_of
from otto.snapshots.scan.tree import File, stamp_of

# Short transactions let other watches and other processes in between them.
_BATCH_BYTES = 4 * 1024**2
_BATCH_FILES = 4000
# A file this small takes less room as a row than it does on the disk.
_PAGE_BYTES = 4096


class NotKept(Exception):
    """A file's content can't be put in the store. The text says why."""


def read_file(path: str, limit: int, folder: int | None = None) -> bytes | None:
    """None unless it is a readable, ordinary file within the limit."""
    try:
        with open_file(path, folder) as file:
            status = os.fstat(file.fileno())
            if not stat.S_ISREG(status.st_mode) or status.st_size > limit:
                return None
            data = file.readall()
    except OSError:
        return None
    return data if len(data) <= limit else None


def read_content(path: str, mode: int, limit: int, folder: int | None = None) -> bytes | None:
    """A link's content is its target."""
    if not stat.S_ISLNK(mode):
        return read_file(path, limit, folder)
    try:
        return os.fsencode(os.readlink(path, dir_fd=folder))
    except OSError:
        return None


def status_of(path: str) -> os.stat_result | None:
    """None unless a file, a link or a folder is there."""
    try:
        status = os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    return status if stat.S_IFMT(status.st_mode) in (stat.S_IFREG, stat.S_IFLNK, stat.S_IFDIR) else None


def digest_at(blob_store: BlobStore, path: str, mode: int, folder: int | None = None) -> str | None:
    """The digest of a file or link of any size, or None if it can't be read. Nothing is kept."""
    if stat.S_ISLNK(mode):
        target = read_content(path, mode, 0, folder)
        return None if target is None else digest_of(target)
    with suppress(OSError, BlobStoreError), open_own_file(path, folder) as file:
        if stat.S_ISREG(os.fstat(file.fileno()).st_mode):
            return blob_store.files.digest(file)
    return None


def save_version(
    blob_store: BlobStore,
    path: str,
    status: os.stat_result,
    room: Callable[[], int],
    *,
    leaving: bool,
    folder: int | None = None,
) -> File:
    """Keep what is at a path before it changes, copying at most `room()` bytes. Raises `NotKept`.

    A file that is `leaving` is about to be moved, deleted or replaced, but not written.
    """
    stamp = stamp_of(status)
    if stat.S_ISDIR(status.st_mode):
        return stamp, None
    try:
        data = read_content(path, status.st_mode, limits.MAX_ROW_BYTES, folder)
        digest = None if data is None else digest_of(data)
        if data is not None and digest:
            # Reading is much quicker than writing, and a rebuild mostly replaces what the last one left.
            if blob_store.read_row(digest) is not None:
                return (stamp[0], len(data), *stamp[2:]), digest
            is_small = len(data) <= _PAGE_BYTES
            if (
                leaving
                and not is_small
                and blob_store.is_disk_low()
                and blob_store.keep_file(path, 0, leaving=True, folder=folder)
            ):
                return stamp, digest
            if len(data) <= room() or stat.S_ISLNK(status.st_mode) or not data:
                blob_store.put({digest: data})
                return (stamp[0], len(data), *stamp[2:]), digest
        if kept := blob_store.keep_file(path, room(), leaving=leaving, folder=folder):
            return stamp, kept
    except PermissionError:
        raise NotKept("it can't be read") from None
    except OSError as error:
        raise NotKept(error.strerror or str(error)) from None
    except BlobStoreError as error:
        raise NotKept(f"the undo store can't be written: {error}") from None
    raise NotKept(f"there is no room for a copy of {byte_size(status.st_size)} {blob_store.limited_by()}")


class BatchWriter:
    """Puts small content in the store in batches. If the store fails it still gives digests."""

    def __init__(self, blob_store: BlobStore) -> None:
        self.trouble = ""
        self._blob_store = blob_store
        self._batch: dict[str, bytes] = {}
        self._bytes = 0

    def keep(self, data: bytes, held: str | None = None) -> str:
        """`held` is a digest that the store is known to have."""
        digest = digest_of(data)
        if digest != held and not self.trouble:
            self._batch[digest] = data
            self._bytes += len(data)
            if self._bytes >= _BATCH_BYTES or len(self._batch) >= _BATCH_FILES:
                self.flush()
        return digest

    def flush(self) -> None:
        batch, self._batch, self._bytes = self._batch, {}, 0
        try:
            if batch:
                self._blob_store.put(batch)
        except BlobStoreError as error:
            self.trouble = str(error)


class AfterStates:
    """Reads what a call left. The content is kept only for diffs, as an undo keeps what it replaces."""

    def __init__(self, blob_store: BlobStore) -> None:
        self.writer = BatchWriter(blob_store)
        self._blob_store = blob_store
        self._room = blob_store.bytes_available() // 2

    def look(self, path: str, status: os.stat_result | None, held: str | None = None) -> File | None:
        if status is None:
            return None
        stamp = stamp_of(status)
        if stat.S_ISDIR(status.st_mode):
            return stamp, None
        data = read_content(path, status.st_mode, limits.MAX_ROW_BYTES)
        if data is None:
            return stamp, digest_at(self._blob_store, path, status.st_mode)
        stamp = (stamp[0], len(data), *stamp[2:])
        if len(data) > self._room:
            return stamp, digest_of(data)
        self._room -= len(data)
        return stamp, self.writer.keep(data, held)
