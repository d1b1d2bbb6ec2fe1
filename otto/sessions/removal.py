"""Deletes sessions, with everything that only they use, so that none of their text stays on the disk.

A session first loses its row, and its spans (the ranges of entry ids that belong to it) are marked as
deleted. Those spans list what is left to remove, so the work can go in small transactions, and if a delete is
interrupted, the next delete finishes its work.
"""

import errno
import json
import sqlite3
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from itertools import islice
from pathlib import Path

from otto.core.errors import SessionBusy, StoreError
from otto.sessions import reserve, spans
from otto.sessions.backup import backups_of
from otto.sessions.database import BUSY_SECONDS, Database
from otto.sessions.entry_rows import remove_entry
from otto.sessions.leftovers import Leftovers, find_leftovers
from otto.sessions.lock import SessionLock
from otto.sessions.saved_outputs import remove_outputs
from otto.sessions.spans import OrphanedEntry

# Each session in a batch needs an open lock file, and every other writer waits for the batch.
SESSIONS_PER_BATCH = 50
# A larger database is not rewritten with VACUUM after a delete.
MAX_REBUILD_BYTES = 512 * 1024 * 1024

_BYTES_PER_TRANSACTION = 8 * 1024 * 1024
# How many pages of a full-text index are merged in one transaction.
_PAGES_PER_MERGE = 2000
# On a full disk, each transaction is this many times smaller, so that it fits in the space that `reserve`
# frees.
_LOW_DISK_DIVISOR = 50
# Removing an entry rewrites about this much of the indexes, besides its body.
_INDEX_BYTES_PER_ENTRY = 2000
_MAX_IN_MEMORY_REBUILD_BYTES = 64 * 1024 * 1024
# The pause between transactions. SQLite has no queue of writers, so another process gets the lock only if it
# tries during a pause.
_PAUSE_SECONDS = 0.03
_SEARCH_TABLES = ("passages", "words")
_DELETE_UNUSED_BLOB = (
    "DELETE FROM blobs WHERE sha256 = ?1 AND NOT EXISTS (SELECT 1 FROM entries WHERE blob = ?1)"
)

# A function that removes what sessions saved outside the log and the outputs folder. It may raise `OSError`.
Cleaner = Callable[[Leftovers], None]


class SessionRemoval:
    """One delete, of one session or of many. `locks` and `outputs` are folders in Otto's home."""

    def __init__(self, database: Database, locks: Path, outputs: Path | None, clean: Cleaner | None) -> None:
        self._database = database
        self._locks = locks
        self._outputs = outputs
        self._clean = clean
        self._is_disk_low = reserve.is_disk_low(database.file)
        self._divisor = _LOW_DISK_DIVISOR if self._is_disk_low else 1
        self._failures: list[OSError] = []

    def remove(self, last_used_by_session: Mapping[str, float]) -> list[str]:
        """Delete the sessions, and return the ids of those deleted.

        A session is skipped if it is open, or if it has been used since the time given for it.
        """
        removed: list[str] = []
        waiting = iter(last_used_by_session.items())
        batch_size = max(1, SESSIONS_PER_BATCH // self._divisor)
        with reserve.released_if_disk_is_low(self._database.file):
            while batch := dict(islice(waiting, batch_size)):
                if removed:
                    self._let_other_writers_in()
                removed += self._mark_deleted(batch)
            if removed:
                try:
                    self._remove_marked_sessions()
                except StoreError as error:
                    raise StoreError(
                        f"Deleted, but some of it stays on the disk until the next delete. {error}"
                    ) from error
        if self._failures:
            first = self._failures[0]
            raise StoreError(
                f"Deleted, but {first.filename} still holds some of it ({first.strerror}). Remove that too."
            )
        return removed

    def _mark_deleted(self, last_used_by_session: Mapping[str, float]) -> list[str]:
        locks: dict[str, SessionLock] = {}
        marked = []
        with ExitStack() as stack:
            for session in last_used_by_session:
                with suppress(SessionBusy):
                    locks[session] = SessionLock(self._locks, session)
                    stack.callback(locks[session].release)
            with self._transaction() as db:
                for session in locks:
                    query = "DELETE FROM sessions WHERE id = ? AND updated_at <= ?"
                    if db.execute(query, (session, last_used_by_session[session])).rowcount:
                        spans.mark_deleted(db, session)
                        marked.append(session)
            for session in marked:
                locks[session].discard()
        return marked

    def _remove_marked_sessions(self) -> None:
        # The files are removed first, because only the entries say which files they are.
        with self._database.snapshot() as db:
            sessions = spans.deleted_sessions(db)
            orphans = spans.orphaned_entries(db)
            entry_ids = [entry.id for entry in orphans]
            leftovers = find_leftovers(db, sessions, entry_ids)
            if self._outputs:
                self._failures += remove_outputs(db, self._outputs, sessions, orphans)
        try:
            if self._clean:
                self._clean(leftovers)
        except OSError as error:
            self._failures.append(error)
        for backup in backups_of(self._database.file):
            try:
                _remove_from_backup(backup, sessions, entry_ids)
            except sqlite3.Error as error:
                self._failures.append(OSError(errno.EIO, str(error), str(backup)))
        self._remove_entries(orphans)
        with self._transaction() as db:
            db.executemany("DELETE FROM drafts WHERE session = ?", [(name,) for name in leftovers.sessions])
            spans.drop_deleted(db, sessions)
        self._merge_search_indexes()
        self._rebuild_file()
        self._wait_for_empty_wal()

    def _remove_entries(self, orphans: Sequence[OrphanedEntry]) -> None:
        for index, batch in enumerate(_batches(orphans, _BYTES_PER_TRANSACTION // self._divisor)):
            if index > 0:
                self._let_other_writers_in()
            with self._transaction() as db:
                for entry in batch:
                    remove_entry(db, entry.id)
                db.executemany(_DELETE_UNUSED_BLOB, [(entry.blob,) for entry in batch if entry.blob])

    def _merge_search_indexes(self) -> None:
        """Merge each full-text index into one segment.

        SQLite's FTS5 keeps deleted words in an index until its segments are merged.
        """
        pages = _PAGES_PER_MERGE // self._divisor
        for table in _SEARCH_TABLES:
            # A negative count starts a merge of every segment, and a positive one continues it.
            if self._merge_pages(table, -pages):
                while self._merge_pages(table, pages):
                    self._let_other_writers_in()

    def _merge_pages(self, table: str, pages: int) -> bool:
        """Run one step of a merge. Returns whether there was anything to merge."""
        with self._transaction() as db:
            changes_before = db.total_changes
            db.execute(f"INSERT INTO {table} ({table}, rank) VALUES ('merge', ?)", (pages,))
            return db.total_changes - changes_before > 1

    def _rebuild_file(self) -> None:
        """Rewrite the database, if it is small enough and the disk has room for a second copy.

        SQLite zeroes a deleted row, but not the copies that were left when the row moved between pages.
        Rewriting drops those, and gives the space back. Other writers wait for it.
        """
        self._let_other_writers_in()
        with self._database.reading() as db:
            (size,) = db.execute(
                "SELECT (page_count - freelist_count) * page_size"
                " FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
            ).fetchone()
            if size <= MAX_REBUILD_BYTES and reserve.has_room(self._database.file, size):
                temp_store = "MEMORY" if size <= _MAX_IN_MEMORY_REBUILD_BYTES else "DEFAULT"
                db.execute(f"PRAGMA temp_store = {temp_store}")
                db.execute("VACUUM")

    def _wait_for_empty_wal(self) -> None:
        # SQLite doesn't wait for a checkpoint that another process has begun, so this tries again.
        deadline = time.monotonic() + BUSY_SECONDS
        while not self._empty_wal():
            if time.monotonic() > deadline:
                raise StoreError(f"Another program is reading {self._database.file}.")
            time.sleep(_PAUSE_SECONDS)

    def _empty_wal(self) -> bool:
        """Empty the write-ahead log, which keeps old pages. Returns False if a reader still needs them."""
        with self._database.reading() as db:
            is_busy = db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
        return not is_busy

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with self._database.writing() as db:
            yield db
        if self._is_disk_low:
            self._empty_wal()

    def _let_other_writers_in(self) -> None:
        time.sleep(_PAUSE_SECONDS / self._divisor)


def _batches(entries: Sequence[OrphanedEntry], max_bytes: int) -> Iterator[list[OrphanedEntry]]:
    """Split the entries into batches, each of which rewrites about `max_bytes` when it is removed."""
    batch: list[OrphanedEntry] = []
    size = 0
    for entry in entries:
        if batch and size + entry.size > max_bytes:
            yield batch
            batch = []
            size = 0
        batch.append(entry)
        size += entry.size + _INDEX_BYTES_PER_ENTRY
    if batch:
        yield batch


def _remove_from_backup(backup: Path, sessions: Sequence[str], entry_ids: Sequence[int]) -> None:
    """Take deleted sessions out of the backup that an upgrade made. They have the same ids there."""
    in_list = "IN (SELECT value FROM json_each(?))"
    session_list = (json.dumps(sessions),)
    with closing(sqlite3.connect(backup)) as db:
        db.execute("PRAGMA secure_delete = ON")
        with db:
            db.execute(f"DELETE FROM sessions WHERE id {in_list}", session_list)
            db.execute(f"DELETE FROM drafts WHERE session {in_list}", session_list)
            db.execute(f"DELETE FROM spans WHERE session {in_list}", session_list)
            for entry_id in entry_ids:
                remove_entry(db, entry_id)
            if not db.total_changes:
                return
            db.execute("DELETE FROM blobs WHERE sha256 NOT IN (SELECT blob FROM entries WHERE blob NOT NULL)")
            for table in _SEARCH_TABLES:
                db.execute(f"INSERT INTO {table} ({table}) VALUES ('optimize')")
        db.execute("VACUUM")
