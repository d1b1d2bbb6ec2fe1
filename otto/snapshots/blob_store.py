"""The blob store, where undo keeps the saved content of files. All Otto processes share one store.

A *blob* is the content of one file, and is found by its *digest*, a SHA-256. Small blobs are rows in a SQLite
database, and large ones are files beside it (`blob_files`). The database also has named values, called
labels, for saved snapshots and a few other facts.

A *patch* lists what has changed since a saved snapshot. *Pruning* deletes the blobs that were needed least
recently. `otto/snapshots/__init__.py` defines the other terms, such as observer and tracked folder.
"""

import hashlib
import json
import shutil
import time
from collections.abc import Iterable, Iterator, Mapping, Sized
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from otto.core.text import byte_size
from otto.snapshots import limits
from otto.snapshots.blob_database import UPSERT_ITEM, BlobDatabase, BlobStoreError
from otto.snapshots.pending import pending_digests
from otto.storage.sqlite import database_bytes

if TYPE_CHECKING:
    from otto.snapshots.blob_files import BlobFiles

T = TypeVar("T")

_ROWS_PER_STATEMENT = 500
# Roughly the space that a blob's rows take, beyond its content.
_ROW_OVERHEAD_BYTES = 256
_DAY_SECONDS = 86400
# The largest integer that SQLite can store. It stands for a time that never comes.
_END_OF_TIME_NS = 2**63 - 1
_SELECT_CONTENT = "SELECT data FROM items JOIN contents USING (id) WHERE digest = ?"
# Deletes the patches whose snapshot is no longer in the store.
_DELETE_ORPHANED_PATCHES = """
DELETE FROM labels WHERE name LIKE 'patch %'
AND name NOT IN (SELECT 'patch ' || substr(name, 7) FROM labels JOIN items ON digest = value)
"""
# This SQL condition is true for every blob except the hard links and clones that were needed after the given
# time.
_COUNTS_AGAINST_CAP = "NOT (coalesce(shared, 0) AND needed > ?)"


def digest_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


class BlobStore:
    """The store in `folder`, which pruning keeps to about `cap_bytes`. Nothing is created until it is used.

    Every method blocks, and may be called from any thread. `read`, `read_row`, `has`, `has_tracked` and
    `prune` never raise. The other methods that use the database raise `BlobStoreError`.
    """

    def __init__(self, folder: Path, cap_bytes: int = 2 * 1024**3) -> None:
        self.folder = folder
        self.cap_bytes = cap_bytes
        self._db = BlobDatabase(folder)
        self._bytes_since_pruning = 0
        self._turn_bytes = 0
        self._turn_began: int | None = None

    @cached_property
    def files(self) -> "BlobFiles":
        """The blobs that are stored as files."""
        from otto.snapshots.blob_files import BlobFiles

        return BlobFiles(self.folder, self._db)

    def exists(self) -> bool:
        return self._db.exists()

    def close(self) -> None:
        """Close the database. The next use opens it again."""
        self._db.close()

    # Space

    def begin_turn(self) -> None:
        """Start a turn, which may add at most `cap_bytes`. No blob that it needs is pruned to make room."""
        self._turn_bytes = 0
        self._turn_began = time.time_ns()

    def bytes_available(self) -> int:
        """How many more bytes this turn may copy into the store."""
        return max(0, min(self.cap_bytes - self._turn_bytes, self.free_bytes() - limits.RESERVE_BYTES))

    def no_room_reason(self, size: int) -> str:
        """The reason to give the user when a file of this size is more than `bytes_available`."""
        is_capped = self.cap_bytes - self._turn_bytes < self.free_bytes() - limits.RESERVE_BYTES
        where = "within the `undo_megabytes` setting" if is_capped else "on the disk"
        return f"there is no room for a copy of {byte_size(size)} {where}"

    def is_disk_low(self) -> bool:
        """Whether free space is so low that hard links should replace copies where possible."""
        return self.free_bytes() < limits.SNAPSHOT_RESERVE_BYTES

    def free_bytes(self) -> int:
        """The free space on the store's disk, whether or not its folder exists yet."""
        for folder in (self.folder, *self.folder.parents):
            with suppress(OSError):
                return shutil.disk_usage(folder).free
        return 0

    # Blobs

    def read(self, digest: str) -> bytes | None:
        """A blob's content, or None if it has been pruned or is damaged."""
        with suppress(BlobStoreError):
            if (data := self.read_row(digest)) is not None:
                return data
            if file := self.files.open(digest):
                with file:
                    file.seek(0)
                    return file.readall()
        return None

    def read_row(self, digest: str) -> bytes | None:
        """Like `read`, but only for a blob that is stored in the database. A damaged one is deleted."""
        if not self._db.exists():
            return None
        with suppress(BlobStoreError):
            with self._db.open() as db:
                row = db.execute(_SELECT_CONTENT, (digest,)).fetchone()
            if row and isinstance(row[0], bytes) and digest_of(row[0]) == digest:
                return row[0]
            if row:
                self._delete([digest])
        return None

    def has(self, digest: str) -> bool:
        """Whether the blob is in the store and undamaged."""
        if self.read_row(digest) is not None:
            return True
        with suppress(BlobStoreError):
            if file := self.files.open(digest):
                file.close()
                return True
        return False

    def put(self, contents: Mapping[str, bytes]) -> None:
        """Store small blobs, given by digest, in one transaction."""
        insert = "INSERT OR IGNORE INTO contents SELECT id, ? FROM items WHERE digest = ?"
        with self._db.writing() as db:
            now = time.time_ns()
            for digest, data in contents.items():
                db.execute(UPSERT_ITEM, (digest, len(data), now))
                if db.execute(insert, (data, digest)).rowcount:
                    self._count_added(len(data) + _ROW_OVERHEAD_BYTES)

    def save_file(
        self, path: str, max_copy_bytes: int, *, may_link: bool, dir_fd: int | None = None
    ) -> str | None:
        """Store a file as `BlobFiles.save` does, and count it against the turn. Returns its digest."""
        saved = self.files.save(path, max_copy_bytes, may_link=may_link, dir_fd=dir_fd)
        if not saved:
            return None
        self._count_added(saved.copied_bytes)
        return saved.digest

    def mark_needed(self, digests: Iterable[str]) -> set[str]:
        """Make these blobs the last to be pruned. Returns the digests that are no longer in the store."""
        wanted = sorted(set(digests))
        if not wanted:
            return set()
        epoch = self.epoch()
        ids = self._item_ids(wanted)
        # The rows are updated in the table's own order, so that each page is written once.
        for batch in _batches(sorted(ids.values())):
            with self._db.writing() as db:
                update = f"UPDATE items SET needed = ? WHERE id IN {_placeholders(batch)}"
                db.execute(update, (time.time_ns(), *batch))
        if epoch != self.epoch():
            # Another process has deleted blobs meanwhile.
            ids = self._item_ids(wanted)
        return set(wanted) - ids.keys()

    def unneeded_since(self, time_ns: int) -> set[str]:
        """The digests of the blobs that nothing has needed since this time."""
        with self._db.open() as db:
            return {row[0] for row in db.execute("SELECT digest FROM items WHERE needed <= ?", (time_ns,))}

    def epoch(self) -> str:
        """A random token that changes whenever any blob is deleted."""
        return self._label("epoch")

    # Saved snapshots. Each is a blob, so it is checked and pruned like any other.

    def read_snapshot(self, name: str) -> bytes | None:
        return self.read(self.snapshot_digest(name))

    def snapshot_digest(self, name: str) -> str:
        return self._label(f"index {name}")

    def snapshot_workspaces(self) -> dict[str, str]:
        """The workspace of each saved snapshot, by the snapshot's name. It is "" if none was recorded."""
        with self._db.open() as db:
            rows = db.execute("SELECT substr(name, 7) FROM labels WHERE name LIKE 'index %'").fetchall()
        return {name: json.loads(self._label(f"workspace {name}") or '""') for (name,) in rows}

    def save_snapshot(self, name: str, workspace: Path, data: bytes) -> None:
        """Save a snapshot, and delete the one that had this name."""
        old_digest = self.snapshot_digest(name)
        new_digest = digest_of(data)
        self.put({new_digest: data})
        with self._db.writing() as db:
            rows = [(f"index {name}", new_digest), (f"workspace {name}", json.dumps(str(workspace)))]
            db.executemany("INSERT OR REPLACE INTO labels VALUES (?, ?)", rows)
        if old_digest not in ("", new_digest):
            self._delete([old_digest])

    def read_patch(self, name: str) -> str:
        return self._label(f"patch {name}")

    def save_patch(self, name: str, patch: str) -> None:
        """Save what has changed since the saved snapshot.

        Unlike `save_snapshot`, it never changes the epoch.
        """
        with self._db.writing() as db:
            db.execute("INSERT OR REPLACE INTO labels VALUES (?, ?)", (f"patch {name}", patch))

    # Other facts

    def note_tracked(self, root: Path, folders: Iterable[Path]) -> None:
        """Record that a session in the workspace `root` has tracked these folders."""
        self._set_flags(_tracked_label(root, folder) for folder in folders)

    def has_tracked(self, root: Path, folder: Path) -> bool:
        """Whether a session in the workspace `root` has ever recorded changes while it tracked `folder`."""
        with suppress(BlobStoreError):
            return self._db.exists() and bool(self._label(_tracked_label(root, folder)))
        return False

    def note_commits(self, commits: Iterable[str]) -> None:
        """Record that one of Otto's commands made these git commits."""
        self._set_flags(f"commit {commit}" for commit in commits)

    def is_commit_by_otto(self, commit: str) -> bool:
        return bool(self._label(f"commit {commit}"))

    # Deleting

    @property
    def needs_pruning(self) -> bool:
        """Whether enough has been added since the last pruning to make pruning again worthwhile."""
        return self._bytes_since_pruning > self.cap_bytes // 32

    def prune(self) -> None:
        """Delete expired blobs, then the least recently needed, until the rest fit the cap and the disk."""
        self._bytes_since_pruning = 0
        if not self._db.exists():
            return
        with suppress(BlobStoreError):
            self._delete_expired()
            self.files.remove_leftovers(older_than_seconds=_DAY_SECONDS)
            shared_since = time.time_ns() - limits.SHARED_HOURS * 3600 * 10**9
            while (excess := self._counted_bytes(shared_since) - self.cap_bytes) > 0:
                # Deleting changes the epoch, which makes every scanner check its blobs. Freeing a tenth more
                # than is needed keeps that from happening after each small write.
                if not self._delete_oldest(excess + self.cap_bytes // 10, shared_since):
                    break
            # Only half of `RESERVE_BYTES` must be free. Otherwise the blobs that a turn has just saved would
            # be deleted.
            shortfall = limits.RESERVE_BYTES // 2 - self.free_bytes()
            if 0 < shortfall < self._counted_bytes(shared_since):
                self._delete_oldest(shortfall, shared_since)

    def erase(self, digests: Iterable[str], snapshots: Iterable[str], workspaces: Iterable[str]) -> None:
        """Delete blobs, saved snapshots and workspaces' labels, and overwrite their bytes on the disk."""
        with self._db.open() as db:
            db.execute("PRAGMA secure_delete = ON")
        names = list(snapshots)
        for batch in _batches([*digests, *map(self.snapshot_digest, names)]):
            self._delete(batch)
        with self._db.writing() as db:
            labels = [(f"{kind} {name}",) for name in names for kind in ("index", "patch", "workspace")]
            db.executemany("DELETE FROM labels WHERE name = ?", labels)
            prefixes = [(f"watched ({workspace!a}, ",) for workspace in workspaces]
            db.executemany("DELETE FROM labels WHERE substr(name, 1, length(?1)) = ?1", prefixes)
        with self._db.open() as db:
            db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()

    def _delete_expired(self) -> None:
        expiry = time.time_ns() - limits.MAX_AGE_DAYS * _DAY_SECONDS * 10**9
        expired = self.unneeded_since(expiry)
        if expired:
            # An observer relies on blobs that are already stored, without marking them as needed.
            expired -= pending_digests(self.folder)
        if not expired:
            return
        for batch in _batches(list(expired)):
            self._delete(batch, unless_needed_after=expiry)
        with self._db.writing() as db:
            db.execute(_DELETE_ORPHANED_PATCHES)

    def _counted_bytes(self, shared_since: int) -> int:
        """The store's size, without the hard links and clones that were needed after `shared_since`."""
        query = f"SELECT total(size) FROM files CROSS JOIN items USING (id) WHERE {_COUNTS_AGAINST_CAP}"
        with self._db.open() as db:
            return database_bytes(db) + int(db.execute(query, (shared_since,)).fetchone()[0])

    def _delete_oldest(self, bytes_to_free: int, shared_since: int) -> bool:
        """Delete the least recently needed blobs from before this turn. Returns whether there were any."""
        turn_began = self._turn_began or time.time_ns()
        query = (
            "SELECT digest, size FROM items LEFT JOIN files USING (id)"
            f" WHERE {_COUNTS_AGAINST_CAP} AND needed <= ? ORDER BY needed"
        )
        with self._db.open() as db:
            rows = db.execute(query, (shared_since, turn_began)).fetchall()
        pending = pending_digests(self.folder)
        oldest: list[str] = []
        for digest, size in rows:
            if bytes_to_free <= 0:
                break
            if digest not in pending:
                oldest.append(digest)
                bytes_to_free -= size + _ROW_OVERHEAD_BYTES
        deleted = sum(self._delete(batch, unless_needed_after=turn_began) for batch in _batches(oldest))
        with self._db.open() as db:
            db.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()
        return bool(deleted)

    def _delete(self, digests: list[str], unless_needed_after: int = _END_OF_TIME_NS) -> int:
        """Delete blobs and change the epoch. Returns how many were deleted."""
        from_items = f"FROM items WHERE needed <= ? AND digest IN {_placeholders(digests)}"
        values = (unless_needed_after, *digests)
        with self._db.writing() as db:
            stored_as_files = f"SELECT digest {from_items} AND id IN (SELECT id FROM files)"
            for (digest,) in db.execute(stored_as_files, values).fetchall():
                self.files.remove(digest)
                db.execute("DELETE FROM aliases WHERE digest = ?", (digest,))
            for table in ("contents", "files"):
                db.execute(f"DELETE FROM {table} WHERE id IN (SELECT id {from_items})", values)
            db.execute("UPDATE labels SET value = hex(randomblob(8)) WHERE name = 'epoch'")
            return db.execute(f"DELETE {from_items}", values).rowcount

    def _item_ids(self, digests: list[str]) -> dict[str, int]:
        ids: dict[str, int] = {}
        for batch in _batches(digests):
            query = f"SELECT digest, id FROM items WHERE digest IN {_placeholders(batch)}"
            with self._db.open() as db:
                ids.update(db.execute(query, batch))
        return ids

    def _count_added(self, size: int) -> None:
        self._bytes_since_pruning += size
        self._turn_bytes += size

    def _label(self, name: str) -> str:
        """The value of a label, or "" if it isn't set."""
        with self._db.open() as db:
            row = db.execute("SELECT value FROM labels WHERE name = ?", (name,)).fetchone()
        return str(row[0]) if row else ""

    def _set_flags(self, names: Iterable[str]) -> None:
        with self._db.writing() as db:
            db.executemany("INSERT OR IGNORE INTO labels VALUES (?, 'yes')", [(name,) for name in names])


def _tracked_label(root: Path, folder: Path) -> str:
    return f"watched {(str(root), str(folder))!a}"


def _batches(values: list[T]) -> Iterator[list[T]]:
    for start in range(0, len(values), _ROWS_PER_STATEMENT):
        yield values[start : start + _ROWS_PER_STATEMENT]


def _placeholders(values: Sized) -> str:
    return f"({','.join('?' * len(values))})"
