"""The undo store: file contents by their digest, which several processes share."""

import hashlib
import json
import shutil
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from otto.snapshots import limits
from otto.snapshots.blob_database import UPSERT_ITEM, BlobDatabase, BlobStoreError
from otto.snapshots.blob_files import FileContents
from otto.snapshots.pending import pending_digests

T = TypeVar("T")

_ROWS = 500
# What a row costs beyond its content.
_OVERHEAD = 256
# Those whose index has gone.
_DROP_PATCHES = """
DELETE FROM labels WHERE name LIKE 'patch %'
AND name NOT IN (SELECT 'patch ' || substr(name, 7) FROM labels JOIN items ON digest = value)
"""
_SMALL_CONTENT = "SELECT data FROM items JOIN contents USING (id) WHERE digest = ?"
_NOT_SHARED_SINCE = "NOT (coalesce(shared, 0) AND needed > ?)"
_DAY_SECONDS = 86400


def digest_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


class BlobStore:
    """Every method blocks, and is safe on any thread. Only those that store or index can raise."""

    def __init__(self, folder: Path, cap_bytes: int = 2 * 1024**3) -> None:
        self.folder = folder
        self.cap_bytes = cap_bytes
        self._db = BlobDatabase(folder)
        self.files = FileContents(folder, self._db)
        self._grown = 0
        self._turn_bytes = 0
        self._turn_began: int | None = None

    def exists(self) -> bool:
        return self._db.exists()

    def begin_turn(self) -> None:
        """A turn may add up to the cap, and nothing that it needs is pruned while it runs."""
        self._turn_bytes, self._turn_began = 0, time.time_ns()

    def bytes_available(self) -> int:
        """How many more bytes this turn may copy."""
        return max(0, min(self.cap_bytes - self._turn_bytes, self.free_bytes() - limits.RESERVE_BYTES))

    def is_disk_low(self) -> bool:
        """Whether copies are to be avoided where a hard link will do."""
        return self.free_bytes() < limits.SNAPSHOT_RESERVE_BYTES

    def limited_by(self) -> str:
        """Where `room` runs out, to end a sentence."""
        if self.cap_bytes - self._turn_bytes < self.free_bytes() - limits.RESERVE_BYTES:
            return "within the `undo_megabytes` setting"
        return "on the disk"

    def free_bytes(self) -> int:
        for folder in (self.folder, *self.folder.parents):
            with suppress(OSError):
                return shutil.disk_usage(folder).free
        return 0

    def read(self, digest: str) -> bytes | None:
        """None when the content is pruned or damaged."""
        with suppress(BlobStoreError):
            if (data := self.read_row(digest)) is not None:
                return data
            if file := self.files.open(digest):
                with file:
                    file.seek(0)
                    return file.readall()
        return None

    def read_row(self, digest: str) -> bytes | None:
        """As `read`, for content that is in the database."""
        if not self._db.exists():
            return None
        with suppress(BlobStoreError):
            with self._db.open() as db:
                row = db.execute(_SMALL_CONTENT, (digest,)).fetchone()
            if row and isinstance(row[0], bytes) and digest_of(row[0]) == digest:
                return row[0]
            if row:
                self._drop([digest])
        return None

    def has(self, digest: str) -> bool:
        """Whether the content is there, and sound."""
        if self.read_row(digest) is not None:
            return True
        with suppress(BlobStoreError):
            if file := self.files.open(digest):
                file.close()
                return True
        return False

    def put(self, contents: Mapping[str, bytes]) -> None:
        with self._db.writing() as db:
            now = time.time_ns()
            for digest, data in contents.items():
                db.execute(UPSERT_ITEM, (digest, len(data), now))
                added = "INSERT OR IGNORE INTO contents SELECT id, ? FROM items WHERE digest = ?"
                if db.execute(added, (data, digest)).rowcount:
                    self._count(len(data) + _OVERHEAD)

    def keep_file(self, path: str, room: int, *, leaving: bool, folder: int | None = None) -> str | None:
        """`FileContents.keep`, counted against the turn. Returns the digest."""
        if not (kept := self.files.keep(path, room, leaving=leaving, folder=folder)):
            return None
        self._count(kept.copied)
        return kept.digest

    def mark_needed(self, digests: Iterable[str]) -> set[str]:
        """Put these last in line for pruning, and return those that are already gone."""
        wanted = sorted(set(digests))
        epoch = self.epoch() if wanted else ""
        ids = self._ids(wanted)
        # In the table's own order, so that each page is written once.
        for some in _runs(sorted(ids.values())):
            with self._db.writing() as db:
                db.execute(f"UPDATE items SET needed = ? WHERE id IN {_marks(some)}", (time.time_ns(), *some))
        if wanted and epoch != self.epoch():
            ids = self._ids(wanted)
        return set(wanted) - ids.keys()

    def unneeded_since(self, moment: int) -> set[str]:
        with self._db.open() as db:
            return {row[0] for row in db.execute("SELECT digest FROM items WHERE needed <= ?", (moment,))}

    def epoch(self) -> str:
        """A token that changes whenever any content is removed."""
        return self._label("epoch")

    def index(self, name: str) -> bytes | None:
        return self.read(self.index_digest(name))

    def index_digest(self, name: str) -> str:
        return self._label(f"index {name}")

    def indexes(self) -> dict[str, str]:
        """The name of each saved snapshot, with its workspace."""
        with self._db.open() as db:
            names = [
                row[0] for row in db.execute("SELECT substr(name, 7) FROM labels WHERE name LIKE 'index %'")
            ]
        return {name: json.loads(self._label(f"workspace {name}") or '""') for name in names}

    def save_index(self, name: str, workspace: Path, data: bytes) -> None:
        """An index is content like any other, so it is checked and pruned in the same way."""
        old, new = self.index_digest(name), digest_of(data)
        self.put({new: data})
        with self._db.writing() as db:
            rows = [(f"index {name}", new), (f"workspace {name}", json.dumps(str(workspace)))]
            db.executemany("INSERT OR REPLACE INTO labels VALUES (?, ?)", rows)
        if old not in ("", new):
            self._drop([old])

    def patch(self, name: str) -> str:
        return self._label(f"patch {name}")

    def save_patch(self, name: str, text: str) -> None:
        """What has changed since an index. Unlike replacing that, it leaves the epoch alone."""
        with self._db.writing() as db:
            db.execute("INSERT OR REPLACE INTO labels VALUES (?, ?)", (f"patch {name}", text))

    def note_watched(self, root: Path, folders: Iterable[Path]) -> None:
        with self._db.writing() as db:
            rows = [(_watched(root, folder),) for folder in folders]
            db.executemany("INSERT OR IGNORE INTO labels VALUES (?, 'yes')", rows)

    def has_tracked(self, root: Path, folder: Path) -> bool:
        """Whether a session in `root` has really recorded changes here, with `folder` among its own."""
        with suppress(BlobStoreError):
            return self._db.exists() and bool(self._label(_watched(root, folder)))
        return False

    @property
    def due(self) -> bool:
        """Whether enough was added since the last pruning to look again."""
        return self._grown > self.cap_bytes // 32

    def prune(self) -> None:
        """Drop what is old, then what was least recently needed until the cap and the disk allow the rest."""
        self._grown = 0
        if not self._db.exists():
            return
        with suppress(BlobStoreError):
            expiry = time.time_ns() - limits.MAX_AGE_DAYS * _DAY_SECONDS * 10**9
            # An observer relies on content that is already here without marking it as needed.
            old = list(self.unneeded_since(expiry))
            if old:
                old = list(set(old) - pending_digests(self.folder))
            for some in _runs(old):
                self._drop(some, expiry)
            if old:
                with self._db.writing() as db:
                    db.execute(_DROP_PATCHES)
            self.files.remove_strays(_DAY_SECONDS)
            shared_since = time.time_ns() - limits.SHARED_HOURS * 3600 * 10**9
            while (excess := self._size(shared_since) - self.cap_bytes) > 0:
                # Going a tenth further spares every tracker a check after each small write.
                if not self._drop_oldest(excess + self.cap_bytes // 10, shared_since):
                    break
            # Half the reserve, so that what a turn has only just kept doesn't count as crowding the disk.
            lacking = limits.RESERVE_BYTES // 2 - self.free_bytes()
            if 0 < lacking < self._size(shared_since):
                self._drop_oldest(lacking, shared_since)

    def erase(self, digests: Iterable[str], indexes: Iterable[str], workspaces: Iterable[str]) -> None:
        """Remove contents, snapshots and the notes about workspaces, leaving no byte of them on the disk."""
        with self._db.open() as db:
            db.execute("PRAGMA secure_delete = ON")
        names = list(indexes)
        for some in _runs([*digests, *map(self.index_digest, names)]):
            self._drop(some)
        with self._db.writing() as db:
            labels = [(f"{kind} {name}",) for name in names for kind in ("index", "patch", "workspace")]
            db.executemany("DELETE FROM labels WHERE name = ?", labels)
            starts = [(f"watched ({workspace!a}, ",) for workspace in workspaces]
            db.executemany("DELETE FROM labels WHERE substr(name, 1, length(?1)) = ?1", starts)
        with self._db.open() as db:
            db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()

    def note_commits(self, commits: Iterable[str]) -> None:
        """Remember that a call of Otto's made these commits."""
        with self._db.writing() as db:
            rows = [(f"commit {commit}",) for commit in commits]
            db.executemany("INSERT OR IGNORE INTO labels VALUES (?, 'yes')", rows)

    def has_committed(self, commit: str) -> bool:
        return bool(self._label(f"commit {commit}"))

    def close(self) -> None:
        """Let go of the file. The next use opens it again."""
        self._db.close()

    def _ids(self, digests: list[str]) -> dict[str, int]:
        ids: dict[str, int] = {}
        for some in _runs(digests):
            with self._db.open() as db:
                ids.update(db.execute(f"SELECT digest, id FROM items WHERE digest IN {_marks(some)}", some))
        return ids

    def _count(self, added: int) -> None:
        self._grown += added
        self._turn_bytes += added

    def _size(self, shared_since: int) -> int:
        """The room taken, without the links and clones that were needed after `shared_since`."""
        with self._db.open() as db:
            query = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
            files = f"SELECT total(size) FROM files CROSS JOIN items USING (id) WHERE {_NOT_SHARED_SINCE}"
            return int(db.execute(query).fetchone()[0] + db.execute(files, (shared_since,)).fetchone()[0])

    def _drop_oldest(self, amount: int, shared_since: int) -> bool:
        began = self._turn_began or time.time_ns()
        doomed: list[str] = []
        with self._db.open() as db:
            query = f"SELECT digest, size FROM items LEFT JOIN files USING (id) WHERE {_NOT_SHARED_SINCE}"
            rows = db.execute(f"{query} AND needed <= ? ORDER BY needed", (shared_since, began)).fetchall()
        unlogged = pending_digests(self.folder)
        for digest, size in rows:
            if amount <= 0:
                break
            if digest in unlogged:
                continue
            doomed.append(digest)
            amount -= size + _OVERHEAD
        dropped = sum(self._drop(some, began) for some in _runs(doomed))
        with self._db.open() as db:
            db.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()
        return bool(dropped)

    def _drop(self, digests: list[str], unless_needed_after: int = 2**63 - 1) -> int:
        among = f"FROM items WHERE needed <= ? AND digest IN {_marks(digests)}"
        values = (unless_needed_after, *digests)
        with self._db.writing() as db:
            in_files = f"SELECT digest {among} AND id IN (SELECT id FROM files)"
            for (digest,) in db.execute(in_files, values).fetchall():
                self.files.remove(digest)
                db.execute("DELETE FROM aliases WHERE digest = ?", (digest,))
            for table in ("contents", "files"):
                db.execute(f"DELETE FROM {table} WHERE id IN (SELECT id {among})", values)
            db.execute("UPDATE labels SET value = hex(randomblob(8)) WHERE name = 'epoch'")
            return db.execute(f"DELETE {among}", values).rowcount

    def _label(self, name: str) -> str:
        with self._db.open() as db:
            row = db.execute("SELECT value FROM labels WHERE name = ?", (name,)).fetchone()
        return str(row[0]) if row else ""


def _watched(root: Path, folder: Path) -> str:
    return f"watched {(str(root), str(folder))!a}"


def _runs(values: list[T]) -> Iterator[list[T]]:
    return (values[at : at + _ROWS] for at in range(0, len(values), _ROWS))


def _marks(values: list[T]) -> str:
    return f"({','.join('?' * len(values))})"
