"""Taking snapshots of one tracked folder: list it, then read and save each file whose stamp is new.

`otto/snapshots/__init__.py` defines the terms used here, such as blob, digest, stamp and tracked folder.
"""

import math
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from otto.files.no_follow import read_content
from otto.files.stamps import MODE, SIZE, TICK_NS, Stamp, is_fresh, with_size
from otto.snapshots import limits
from otto.snapshots.blob_database import BlobStoreError
from otto.snapshots.blob_store import BlobStore, digest_of
from otto.snapshots.blob_writer import BlobBatchWriter
from otto.snapshots.obstacles import why_not_scannable
from otto.snapshots.scan.listing import FolderTooLarge, TreeListing
from otto.snapshots.scan.tree import FolderRecord, Tree, apply_patch, dump_tree, load_tree, make_patch
from otto.snapshots.scope import TrackedScope
from otto.snapshots.threads import ScanControl

# This is part of a saved snapshot's name. Raise it when `FolderRecord` changes.
_FORMAT_VERSION = 2


class FolderSnapshot(NamedTuple):
    """A snapshot of one tracked folder."""

    tree: Tree
    # The blob store's epoch at a time when the store had every blob in the tree, or None if that isn't known.
    # The epoch is a token that changes whenever a blob is deleted.
    epoch: str | None = None
    # Why the blob store couldn't be written, or "".
    store_error: str = ""

    def unsaved_files(self) -> Iterator[tuple[str, Stamp]]:
        """The relative path and the stamp of each file whose content wasn't saved."""
        for relative, record in self.tree.items():
            if None in record.digests:
                for name, stamp, digest in zip(record.names, record.stamps, record.digests, strict=True):
                    if digest is None:
                        yield relative + name, stamp


class _FileToRead(NamedTuple):
    """A file that needs a digest. `position` is its index in the lists of its folder's `record`."""

    path: str
    record: FolderRecord
    position: int
    old_stamp: Stamp | None
    old_digest: str | None


class FolderScanner:
    """Takes snapshots of one tracked folder, each reusing what hasn't changed since the last.

    Use it on one thread at a time.
    """

    def __init__(self, blob_store: BlobStore, folder: Path, scope: TrackedScope) -> None:
        self.folder = folder
        self._blob_store = blob_store
        self._scope = scope
        self._snapshot_name = digest_of(ascii((str(folder), scope.key, _FORMAT_VERSION)).encode())
        self._latest: FolderSnapshot | None = None
        self._saved_tree: Tree | None = None
        # Why the folder isn't being scanned, and the `time.monotonic` value at which to try again.
        self._refusal = why_not_scannable(folder, count=False)
        self._retry_at = math.inf if self._refusal else 0.0

    def scan(self, control: ScanControl, compare_with: FolderSnapshot | None = None) -> FolderSnapshot:
        """Take a snapshot. Pass `compare_with` if the two will be compared. Raises `FolderTooLarge`."""
        if time.monotonic() < self._retry_at:
            raise FolderTooLarge(self._refusal)
        old = compare_with or self._latest or FolderSnapshot(self._load_saved_tree())
        writer = BlobBatchWriter(self._blob_store)
        epoch = None
        missing_blobs: set[str] = set()
        try:
            epoch = self._blob_store.epoch()
            if epoch != old.epoch:
                digests = (digest for record in old.tree.values() for digest in record.digests)
                missing_blobs = self._blob_store.mark_needed(filter(None, digests))
        except BlobStoreError as error:
            writer.error = str(error)
        stale_digests: set[str | None] = {*missing_blobs}
        if not self._latest:
            # There may now be room for the files that an earlier Otto couldn't save.
            stale_digests.add(None)
        old_tree = _marked_for_rereading(old.tree, stale_digests) if stale_digests else old.tree
        listing = TreeListing(
            self.folder, self._scope, old_tree, control, for_comparison=compare_with is not None
        )
        try:
            listing.run()
        except FolderTooLarge as error:
            self._refusal = str(error)
            self._retry_at = time.monotonic() + limits.RETRY_SECONDS
            raise
        files = _reuse_digests(listing, old_tree)
        is_complete = self._read_files(listing, files, missing_blobs, writer, control)
        has_all_blobs = is_complete and not writer.error
        self._latest = FolderSnapshot(listing.tree, epoch if has_all_blobs else None, writer.error)
        return self._latest

    def save_snapshot(self) -> None:
        """Save the latest snapshot in the blob store, so that the next process reads only what changed."""
        if self._latest and self._latest.tree != self._saved_tree:
            with suppress(BlobStoreError):
                self._blob_store.save_snapshot(
                    self._snapshot_name, self._scope.root, dump_tree(self._latest.tree)
                )
                self._saved_tree = self._latest.tree
        self.save_patch()

    def save_patch(self) -> None:
        """Save only how the latest snapshot differs from the saved one, which is much quicker."""
        if self._latest and self._saved_tree:
            with suppress(BlobStoreError):
                self._blob_store.save_patch(
                    self._snapshot_name, make_patch(self._saved_tree, self._latest.tree)
                )

    def saved_snapshot(self) -> FolderSnapshot:
        """The snapshot that any process last saved, updated by `save_patch`.

        Its tree is empty if none was saved.
        """
        with suppress(BlobStoreError):
            if tree := self._load_saved_tree():
                return FolderSnapshot(apply_patch(tree, self._blob_store.read_patch(self._snapshot_name)))
        return FolderSnapshot({})

    def _load_saved_tree(self) -> Tree:
        with suppress(BlobStoreError):
            self._saved_tree = load_tree(self._blob_store.read_snapshot(self._snapshot_name) or b"")
        return self._saved_tree or {}

    def _read_files(
        self,
        listing: TreeListing,
        files: list[_FileToRead],
        missing_blobs: set[str],
        writer: BlobBatchWriter,
        control: ScanControl,
    ) -> bool:
        """Save the files and fill in their digests. Returns False if some were left for the next scan."""
        bytes_left = self._bytes_available(listing.tree) if files else 0
        is_complete = True
        has_fresh_unread_file = False
        earliest_stop = time.monotonic() + limits.MIN_READ_SECONDS
        try:
            for path, record, position, old_stamp, old_digest in sorted(files, key=_reading_order):
                stamp = record.stamps[position]
                name = record.names[position]
                stored_digest = None if old_digest in missing_blobs else old_digest
                if stamp == old_stamp:
                    record.digests[position] = old_digest
                if control.cancelled or time.monotonic() > max(control.stop_reading_at, earliest_stop):
                    is_complete = False
                    record.must_reread.add(name)
                elif stamp[SIZE] > limits.MAX_ROW_BYTES or (stamp[SIZE] > bytes_left and not stored_digest):
                    record.digests[position] = self._save_large_file(path, stamp, bytes_left)
                    has_fresh_unread_file |= is_fresh(stamp, listing.began)
                elif writer.error and stamp == old_stamp and old_digest in missing_blobs:
                    # The file would be read only to save it again, and the store can't be written.
                    pass
                elif (data := read_content(path, stamp[MODE], limits.MAX_ROW_BYTES)) is None:
                    record.digests[position] = None
                    record.must_reread.add(name)
                else:
                    record.digests[position] = writer.add(data, stored_digest)
                    if len(data) != stamp[SIZE]:
                        record.stamps[position] = with_size(stamp, len(data))
                    if len(data) != stamp[SIZE] or is_fresh(stamp, listing.began):
                        record.must_reread.add(name)
                if record.digests[position]:
                    bytes_left -= stamp[SIZE]
        finally:
            writer.flush()
        if has_fresh_unread_file:
            # A file that wasn't read has only just changed, and only its stamp can show the next write to it.
            # Waiting one tick of the file system's clock gives that write a different time.
            time.sleep(min(TICK_NS, max(0, listing.began + TICK_NS - time.time_ns())) / 1e9)
        return is_complete

    def _bytes_available(self, tree: Tree) -> int:
        """How much more may be saved.

        A snapshot takes at most half of the store's size limit, and never fills the disk.
        """
        saved_bytes = sum(
            stamp[SIZE]
            for record in tree.values()
            for stamp, digest in zip(record.stamps, record.digests, strict=True)
            if digest
        )
        free_bytes = self._blob_store.free_bytes() - limits.SNAPSHOT_RESERVE_BYTES
        return min(self._blob_store.cap_bytes // 2 - saved_bytes, free_bytes)

    def _save_large_file(self, path: str, stamp: Stamp, max_copy_bytes: int) -> str | None:
        """Clone or copy a file that is too large for the database, and return its digest if it was saved."""
        # Git never writes to its packs, so a temporary hard link during each call is enough for them.
        if stamp[SIZE] > limits.MAX_ROW_BYTES and "/.git/" not in path:
            with suppress(OSError, BlobStoreError):
                return self._blob_store.save_file(path, max_copy_bytes, may_link=False)
        return None


def _reading_order(file: _FileToRead) -> tuple[bool, int]:
    """A sort key: the user's files before those in `.git`, and small files before large ones."""
    return "/.git/" in file.path, file.record.stamps[file.position][SIZE]


def _marked_for_rereading(tree: Tree, digests: set[str | None]) -> Tree:
    """A copy of the tree in which the files that have one of these digests must be read again."""
    marked = dict(tree)
    for relative, record in tree.items():
        if not digests.isdisjoint(record.digests):
            names = {
                name for name, digest in zip(record.names, record.digests, strict=True) if digest in digests
            }
            marked[relative] = record._replace(must_reread=record.must_reread | names)
    return marked


def _reuse_digests(listing: TreeListing, old_tree: Tree) -> list[_FileToRead]:
    """Copy the old digest of each file whose stamp is the same. Returns the files that must be read."""
    to_read = []
    for relative in listing.changed_folders:
        record = listing.tree[relative]
        old_record = old_tree.get(relative)
        old_files = old_record.stamps_and_digests() if old_record else {}
        for position, name in enumerate(record.names):
            old_stamp, old_digest = old_files.get(name, (None, None))
            if old_record and old_stamp == record.stamps[position] and name not in old_record.must_reread:
                record.digests[position] = old_digest
            else:
                path = listing.prefix + relative + name
                to_read.append(_FileToRead(path, record, position, old_stamp, old_digest))
    return to_read
