"""Deleting sessions, with all that only they use.

A session first loses its row, and its spans are marked as deleted. Those spans list what is left to remove,
so the work can go in small transactions, and the next delete finishes one that was cut short.
"""

import sqlite3
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import islice
from pathlib import Path

from otto.core.errors import SessionBusy, StoreError
from otto.sessions import backup, reserve, spans
from otto.sessions.database import BUSY_SECONDS, Database
from otto.sessions.entry_rows import remove_entry
from otto.sessions.leftovers import Leftovers, find_leftovers
from otto.sessions.lock import SessionLock
from otto.sessions.saved_outputs import remove_outputs

# Each session in a batch holds an open file, and the batch holds up every other writer.
SESSIONS_PER_BATCH = 50
MAX_REBUILD_BYTES = 512 * 1024 * 1024

_STEP_BYTES = 8 * 1024 * 1024
_MERGE_PAGES = 2000
# On a full disk every transaction must fit in the room that the reserve gave back.
_SHRINK = 50
# Besides its body, removing an entry rewrites pages of the indexes.
_ENTRY_BYTES = 2000
_IN_MEMORY_BYTES = 64 * 1024 * 1024
# SQLite has no queue of writers: one that is waiting gets in only if it wakes during a pause.
_PAUSE_SECONDS = 0.03
_DROP_BLOB = "DELETE FROM blobs WHERE sha256 = ?1 AND NOT EXISTS (SELECT 1 FROM entries WHERE blob = ?1)"

Cleaner = Callable[[Leftovers], None]


class SessionRemoval:
    """One delete. `clean` removes what was saved outside the log and `outputs`, and may raise `OSError`."""

    def __init__(self, database: Database, locks: Path, outputs: Path | None, clean: Cleaner | None) -> None:
        self._database, self._locks, self._outputs, self._clean = database, locks, outputs, clean
        self._shrink = _SHRINK if reserve.is_disk_low(database.file) else 1
        self._failures: list[OSError] = []

    def remove(self, sessions: Mapping[str, float]) -> list[str]:
        """Returns those deleted: all that aren't open, and weren't used after the time given for them."""
        removed: list[str] = []
        waiting = iter(sessions.items())
        with reserve.released_if_disk_is_low(self._database.file):
            while batch := dict(islice(waiting, max(1, SESSIONS_PER_BATCH // self._shrink))):
                self._pause(after_work=bool(removed))
                removed += self._mark(batch)
            if removed:
                try:
                    self._finish()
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

    def _mark(self, batch: Mapping[str, float]) -> list[str]:
        held: dict[str, SessionLock] = {}
        with ExitStack() as stack:
            for session in batch:
                with suppress(SessionBusy):
                    held[session] = SessionLock(self._locks, session)
                    stack.callback(held[session].release)
            with self._step() as db:
                removed = [session for session in held if _mark_deleted(db, session, batch[session])]
            for session in removed:
                held[session].discard()
        return removed

    def _finish(self) -> None:
        # The files go first, as the entries say which they are.
        with self._database.snapshot() as db:
            deleted, unheld = spans.deleted_sessions(db), spans.orphaned_entries(db)
            entries = [entry.id for entry in unheld]
            leftovers = find_leftovers(db, deleted, entries)
            if self._outputs:
                self._failures += remove_outputs(db, self._outputs, deleted, unheld)
        try:
            if self._clean:
                self._clean(leftovers)
        except OSError as error:
            self._failures.append(error)
        self._failures += backup.remove_sessions(self._database.file, deleted, entries)
        for number, step in enumerate(_steps(unheld, _STEP_BYTES // self._shrink)):
            self._pause(after_work=number > 0)
            with self._step() as db:
                for entry in step:
                    remove_entry(db, entry.id)
                db.executemany(_DROP_BLOB, [(entry.blob,) for entry in step if entry.blob])
        with self._step() as db:
            db.executemany("DELETE FROM drafts WHERE session = ?", [(one,) for one in leftovers.sessions])
            spans.drop_deleted(db, deleted)
        self._merge_indexes()
        self._rebuild()
        # SQLite doesn't wait for a checkpoint that another process has begun.
        deadline = time.monotonic() + BUSY_SECONDS
        while not self._empty_wal():
            if time.monotonic() > deadline:
                raise StoreError(f"Another program is reading {self._database.file}.")
            time.sleep(_PAUSE_SECONDS)

    def _merge_indexes(self) -> None:
        """FTS5 keeps deleted words until its segments merge."""
        for table in ("passages", "words"):
            # A negative count starts a merge of every segment, and a positive one goes on with it.
            pages = -_MERGE_PAGES // self._shrink
            while self._merge(table, pages):
                self._pause(after_work=pages > 0)
                pages = abs(pages)

    def _merge(self, table: str, pages: int) -> bool:
        with self._step() as db:
            before = db.total_changes
            db.execute(f"INSERT INTO {table} ({table}, rank) VALUES ('merge', ?)", (pages,))
            return db.total_changes - before > 1

    def _rebuild(self) -> None:
        """SQLite zeroes a deleted row, but not the copies left when it moved between pages. This drops them.

        It also gives the space back. It needs room for a second copy, and other writers wait for it.
        """
        self._pause(after_work=True)
        with self._database.reading() as db:
            (size,) = db.execute(
                "SELECT (page_count - freelist_count) * page_size"
                " FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
            ).fetchone()
            if size <= MAX_REBUILD_BYTES and reserve.has_room(self._database.file, size):
                db.execute(f"PRAGMA temp_store = {'MEMORY' if size <= _IN_MEMORY_BYTES else 'DEFAULT'}")
                db.execute("VACUUM")

    @contextmanager
    def _step(self) -> Iterator[sqlite3.Connection]:
        with self._database.writing() as db:
            yield db
        if self._shrink > 1:
            self._empty_wal()

    def _empty_wal(self) -> bool:
        """The WAL keeps old pages. False if a reader still needs them."""
        with self._database.reading() as db:
            return not db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]

    def _pause(self, *, after_work: bool) -> None:
        if after_work:
            time.sleep(_PAUSE_SECONDS / self._shrink)


def _mark_deleted(db: sqlite3.Connection, session: str, latest: float) -> bool:
    if not db.execute("DELETE FROM sessions WHERE id = ? AND updated_at <= ?", (session, latest)).rowcount:
        return False
    spans.mark_deleted(db, session)
    return True


def _steps(entries: Sequence[spans.OrphanedEntry], most_bytes: int) -> Iterator[list[spans.OrphanedEntry]]:
    step: list[spans.OrphanedEntry] = []
    size = 0
    for entry in entries:
        if step and size + entry.size > most_bytes:
            yield step
            step, size = [], 0
        step.append(entry)
        size += entry.size + _ENTRY_BYTES
    if step:
        yield step
