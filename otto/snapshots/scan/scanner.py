"""Snapshots of one tree: a walk, then the content of whatever the walk can't vouch for."""

import math
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from otto.snapshots import limits
from otto.snapshots.blob_database import BlobStoreError
from otto.snapshots.blob_store import BlobStore, digest_of
from otto.snapshots.blob_writer import BatchWriter, read_content
from otto.snapshots.scan import tree
from otto.snapshots.scan.listing import TooLarge, TreeListing
from otto.snapshots.scan.tree import MODE, SIZE, TICK_NS, Folder, Stamp, Tree, is_fresh
from otto.snapshots.scope import TrackedScope

HOME_OR_DISK = "it is a home folder or a whole disk"

_INDEX_VERSION = 2


def is_home_or_disk(top: Path) -> bool:
    return top == top.parent or str(top) == os.path.realpath(os.path.expanduser("~"))  # noqa: PTH111


class ScanCancelled(Exception):
    """Nobody is waiting for the result."""


class ScanControl:
    """How the event loop tells a scan on another thread to hurry or to stop."""

    def __init__(self) -> None:
        self.hurry_at = math.inf
        self.abandoned = False

    def check(self) -> None:
        if self.abandoned:
            raise ScanCancelled


class Snapshot(NamedTuple):
    tree: Tree
    began: int = 0
    # The shelf had all of the tree's content at this epoch.
    epoch: str | None = None
    trouble: str = ""

    def unkept(self) -> Iterator[tuple[str, Stamp]]:
        """The files whose content the store doesn't have, by their paths from the top."""
        for at, folder in self.tree.items():
            if None in folder.digests:
                for name, stamp, digest in zip(folder.names, folder.stamps, folder.digests, strict=True):
                    if digest is None:
                        yield at + name, stamp


class _Unread(NamedTuple):
    path: str
    folder: Folder
    at: int
    old_stamp: Stamp | None
    old_digest: str | None


class Scanner:
    """For one thread at a time."""

    def __init__(self, blob_store: BlobStore, top: Path, bounds: TrackedScope) -> None:
        self.top = top
        self._blob_store, self._bounds = blob_store, bounds
        self._name = digest_of(ascii((str(top), bounds.key, _INDEX_VERSION)).encode())
        self._latest: Snapshot | None = None
        self._saved: Tree | None = None
        self._refusal, self._retry_at = "", 0.0
        # Copying a home folder would also copy its keys.
        if is_home_or_disk(top):
            self._refusal, self._retry_at = HOME_OR_DISK, math.inf

    def take(self, pace: ScanControl, since: Snapshot | None = None) -> Snapshot:
        """A snapshot that can be compared with `since`. Raises `TooLarge`."""
        if time.monotonic() < self._retry_at:
            raise TooLarge(self._refusal)
        old = since or self._latest or self._stored()
        epoch, trouble, gone = old.epoch, "", set[str]()
        try:
            if (epoch := self._blob_store.epoch()) != old.epoch:
                gone = self._blob_store.mark_needed(
                    filter(None, (d for f in old.tree.values() for d in f.digests))
                )
        except BlobStoreError as error:
            epoch, trouble = None, str(error)
        # There may be room by now for what an earlier Otto couldn't keep.
        again: set[str | None] = {*gone} if self._latest else {*gone, None}
        known = _doubting(old.tree, again) if again else old.tree
        walk = TreeListing(self.top, self._bounds, known, since is not None, pace.check)
        try:
            walk.run()
        except TooLarge as error:
            self._refusal, self._retry_at = str(error), time.monotonic() + limits.RETRY_SECONDS
            raise
        writer = BatchWriter(self._blob_store)
        writer.trouble = trouble
        complete = self._read(walk, _unread(walk, known), gone, writer, pace)
        sound = complete and not writer.trouble
        self._latest = Snapshot(walk.tree, walk.began, epoch if sound else None, writer.trouble)
        return self._latest

    def save(self) -> None:
        """Store the latest snapshot, so that the next process reads only what has changed."""
        if self._latest and self._latest.tree != self._saved:
            with suppress(BlobStoreError):
                self._blob_store.save_index(self._name, self._bounds.root, tree.dump(self._latest.tree))
                self._saved = self._latest.tree
        self.save_patch()

    def save_patch(self) -> None:
        """A cheap way to keep what is saved up to date."""
        if self._latest and self._saved:
            with suppress(BlobStoreError):
                self._blob_store.save_patch(self._name, tree.patch(self._saved, self._latest.tree))

    def saved(self) -> Snapshot:
        """The snapshot that was last saved, by any process. Its tree is empty if there is none."""
        with suppress(BlobStoreError):
            if base := self._stored().tree:
                return Snapshot(tree.patched(base, self._blob_store.patch(self._name)), time.time_ns())
        return Snapshot({})

    def _stored(self) -> Snapshot:
        with suppress(BlobStoreError):
            self._saved = tree.load(self._blob_store.index(self._name) or b"")
        return Snapshot(self._saved or {})

    def _read(
        self, walk: TreeListing, files: list[_Unread], gone: set[str], writer: BatchWriter, pace: ScanControl
    ) -> bool:
        """Fill in digests. False if it was cut short, which leaves the rest in doubt for the next scan."""
        room = self._room(walk.tree) if files else 0
        complete, outwait = True, False
        # However long the walk took, a few edits are worth keeping.
        least = time.monotonic() + limits.MIN_READ_SECONDS
        try:
            for path, folder, at, old_stamp, old_digest in sorted(files, key=_priority):
                stamp, name = folder.stamps[at], folder.names[at]
                fresh = is_fresh(stamp, walk.began)
                held = None if old_digest in gone else old_digest
                if stamp == old_stamp:
                    folder.digests[at] = old_digest
                if pace.abandoned or time.monotonic() > max(pace.hurry_at, least):
                    complete = False
                    folder.doubts.add(name)
                elif stamp[SIZE] > limits.MAX_ROW_BYTES or (stamp[SIZE] > room and not held):
                    folder.digests[at] = self._keep_large(path, stamp, room)
                    outwait |= fresh
                elif not (writer.trouble and stamp == old_stamp and old_digest in gone):
                    data = read_content(path, stamp[MODE], limits.MAX_ROW_BYTES)
                    folder.digests[at] = None if data is None else writer.keep(data, held)
                    if data is not None and len(data) != stamp[SIZE]:
                        folder.stamps[at], fresh = (stamp[MODE], len(data), *stamp[2:]), True
                    if fresh or data is None:
                        folder.doubts.add(name)
                if folder.digests[at]:
                    room -= stamp[SIZE]
        finally:
            writer.flush()
        if outwait:
            # Only its stamp can show the next write to a file that isn't read, so the clock must move on.
            time.sleep(min(TICK_NS, max(0, walk.began + TICK_NS - time.time_ns())) / 1e9)
        return complete

    def _room(self, walked: Tree) -> int:
        """A whole snapshot takes at most half the store's cap, and leaves the disk well short of full."""
        held = sum(
            stamp[SIZE]
            for folder in walked.values()
            for stamp, digest in zip(folder.stamps, folder.digests, strict=True)
            if digest
        )
        free = self._blob_store.free_bytes() - limits.SNAPSHOT_RESERVE_BYTES
        return min(self._blob_store.cap_bytes // 2 - held, free)

    def _keep_large(self, path: str, stamp: Stamp, room: int) -> str | None:
        """A clone needs no room. Git's packs are never written to, so a hard link for the call will do."""
        if stamp[SIZE] > limits.MAX_ROW_BYTES and "/.git/" not in path:
            with suppress(OSError, BlobStoreError):
                return self._blob_store.keep_file(path, room, leaving=False)
        return None


def _priority(file: _Unread) -> tuple[bool, int]:
    """The work comes before its repository, and small files before large ones."""
    return "/.git/" in file.path, file.folder.stamps[file.at][SIZE]


def _doubting(old: Tree, digests: set[str | None]) -> Tree:
    """The tree, marked so that the files with these digests are read again."""
    marked = dict(old)
    for at, folder in old.items():
        if not digests.isdisjoint(folder.digests):
            lost = {name for name, held in zip(folder.names, folder.digests, strict=True) if held in digests}
            marked[at] = folder._replace(doubts=folder.doubts | lost)
    return marked


def _unread(walk: TreeListing, old: Tree) -> list[_Unread]:
    """Carry over the digests that stamps vouch for, and list the other files."""
    files = []
    for place in walk.changed:
        folder, before = walk.tree[place], old.get(place)
        known = before.files() if before else {}
        for at, name in enumerate(folder.names):
            stamp, digest = known.get(name, (None, None))
            if before and stamp == folder.stamps[at] and name not in before.doubts:
                folder.digests[at] = digest
            else:
                files.append(_Unread(walk.base + place + name, folder, at, stamp, digest))
    return files
