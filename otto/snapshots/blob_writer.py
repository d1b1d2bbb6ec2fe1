"""Reading files from the workspace and saving their content in the blob store, for undo.

`otto/snapshots/__init__.py` defines the terms used here, such as blob, digest and version.
"""

import os
import stat
from collections.abc import Callable
from contextlib import suppress

from otto.files.no_follow import read_content
from otto.files.stamps import stamp_of, with_size
from otto.snapshots import limits
from otto.snapshots.blob_database import BlobStoreError
from otto.snapshots.blob_store import BlobStore, digest_of
from otto.snapshots.file_versions import FileVersion
from otto.snapshots.owner_access import open_as_owner

# Batches are kept small, so that other threads and processes can use the store between transactions.
_BATCH_BYTES = 4 * 1024**2
_BATCH_FILES = 4000
# A file up to this size takes less space as a database row than as a file.
_DISK_BLOCK_BYTES = 4096


class SaveFailed(Exception):
    """A file's content can't be saved in the blob store. The message is the reason, for the user."""


def digest_at(blob_store: BlobStore, path: str, mode: int, dir_fd: int | None = None) -> str | None:
    """The digest of a file or a link of any size, or None if it can't be read. Nothing is saved."""
    if stat.S_ISLNK(mode):
        target = read_content(path, mode, 0, dir_fd)
        return None if target is None else digest_of(target)
    with suppress(OSError, BlobStoreError), open_as_owner(path, dir_fd) as file:
        if stat.S_ISREG(os.fstat(file.fileno()).st_mode):
            return blob_store.files.digest(file)
    return None


def save_version(
    blob_store: BlobStore,
    path: str,
    status: os.stat_result,
    max_copy_bytes: Callable[[], int],
    *,
    may_link: bool,
    dir_fd: int | None = None,
) -> FileVersion:
    """Save what is at a path, because it is about to change. Raises `SaveFailed`.

    `max_copy_bytes` is called only if a copy is needed. `BlobFiles.save` explains `may_link`.
    """
    stamp = stamp_of(status)
    if stat.S_ISDIR(status.st_mode):
        return FileVersion(stamp, None)
    try:
        data = read_content(path, status.st_mode, limits.MAX_ROW_BYTES, dir_fd)
        if data is not None:
            digest = digest_of(data)
            # Reading a row is much quicker than writing one, and a build often replaces unchanged files.
            if blob_store.read_row(digest) is not None:
                return FileVersion(with_size(stamp, len(data)), digest)
            prefers_link = may_link and len(data) > _DISK_BLOCK_BYTES and blob_store.is_disk_low()
            if prefers_link and blob_store.save_file(path, 0, may_link=True, dir_fd=dir_fd):
                return FileVersion(stamp, digest)
            if len(data) <= max_copy_bytes() or stat.S_ISLNK(status.st_mode) or not data:
                blob_store.put({digest: data})
                return FileVersion(with_size(stamp, len(data)), digest)
        if saved_digest := blob_store.save_file(path, max_copy_bytes(), may_link=may_link, dir_fd=dir_fd):
            return FileVersion(stamp, saved_digest)
    except PermissionError:
        raise SaveFailed("it can't be read") from None
    except OSError as error:
        raise SaveFailed(error.strerror or str(error)) from None
    except BlobStoreError as error:
        raise SaveFailed(f"the undo store can't be written: {error}") from None
    raise SaveFailed(blob_store.no_room_reason(status.st_size))


class BlobBatchWriter:
    """Saves small blobs in batches. If the store fails, `error` has the cause and saving stops."""

    def __init__(self, blob_store: BlobStore) -> None:
        self.error = ""
        self._blob_store = blob_store
        self._batch: dict[str, bytes] = {}
        self._batch_bytes = 0

    def add(self, data: bytes, stored_digest: str | None = None) -> str:
        """Queue a blob and return its digest.

        The blob isn't queued if its digest is `stored_digest`, which the caller knows to be in the store.
        """
        digest = digest_of(data)
        if digest != stored_digest and not self.error:
            self._batch[digest] = data
            self._batch_bytes += len(data)
            if self._batch_bytes >= _BATCH_BYTES or len(self._batch) >= _BATCH_FILES:
                self.flush()
        return digest

    def flush(self) -> None:
        batch = self._batch
        self._batch = {}
        self._batch_bytes = 0
        try:
            if batch:
                self._blob_store.put(batch)
        except BlobStoreError as error:
            self.error = str(error)


class AfterCallReader:
    """Reads the versions of files after a call. Call `flush` at the end.

    Their content is needed only for diffs, because an undo saves whatever it replaces. So content is saved
    only until it fills half of the space that the turn has left in the store.
    """

    def __init__(self, blob_store: BlobStore) -> None:
        self._blob_store = blob_store
        self._writer = BlobBatchWriter(blob_store)
        self._bytes_left = blob_store.bytes_available() // 2

    def read(
        self, path: str, status: os.stat_result | None, stored_digest: str | None = None
    ) -> FileVersion | None:
        """The version at a path. `stored_digest` names a blob that is already saved."""
        if status is None:
            return None
        stamp = stamp_of(status)
        if stat.S_ISDIR(status.st_mode):
            return FileVersion(stamp, None)
        data = read_content(path, status.st_mode, limits.MAX_ROW_BYTES)
        if data is None:
            return FileVersion(stamp, digest_at(self._blob_store, path, status.st_mode))
        stamp = with_size(stamp, len(data))
        if len(data) > self._bytes_left:
            return FileVersion(stamp, digest_of(data))
        self._bytes_left -= len(data)
        return FileVersion(stamp, self._writer.add(data, stored_digest))

    def flush(self) -> None:
        self._writer.flush()
