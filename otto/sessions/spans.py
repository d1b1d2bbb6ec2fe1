"""Which entries each session holds, so that searching and deleting never walk a path."""

import sqlite3
from collections.abc import Iterable
from typing import NamedTuple

# Joins `spans` to its entries, as `e`.
SPAN_ENTRIES_SQL = "spans CROSS JOIN entries AS e ON e.session = writer AND e.id BETWEEN first AND last"
_DELETED = "deleted:"


class OrphanedEntry(NamedTuple):
    """An entry that no session holds. `size` is the length of its body."""

    id: int
    writer: str
    blob: str | None
    size: int


def add(db: sqlite3.Connection, session: str, first: int, last: int, writer: str) -> None:
    db.execute("INSERT INTO spans VALUES (?, ?, ?, ?)", (session, first, last, writer))


def extend(db: sqlite3.Connection, session: str, parent: int | None, entry: int) -> None:
    """A span grows only if its writer wrote nothing in between, as it has after a rewind."""
    grown = db.execute(
        "UPDATE spans SET last = ?3 WHERE session = ?1 AND writer = ?1 AND last = ?2"
        " AND ?2 = (SELECT max(id) FROM entries WHERE session = ?1 AND id < ?3)",
        (session, parent, entry),
    )
    if not grown.rowcount:
        add(db, session, entry, entry, session)


def cut(db: sqlite3.Connection, session: str, head: int | None) -> None:
    db.execute("DELETE FROM spans WHERE session = ? AND first > ?", (session, head or 0))
    db.execute("UPDATE spans SET last = ?2 WHERE session = ?1 AND last > ?2", (session, head))


def copy(db: sqlite3.Connection, session: str, to: str) -> None:
    db.execute("INSERT INTO spans SELECT ?, first, last, writer FROM spans WHERE session = ?", (to, session))


def entry_ids(db: sqlite3.Connection, session: str) -> list[int]:
    """From the root to the head."""
    return sorted(
        entry
        for (entry,) in db.execute(f"SELECT e.id FROM {SPAN_ENTRIES_SQL} WHERE spans.session = ?", (session,))
    )


def mark_deleted(db: sqlite3.Connection, session: str) -> None:
    """From now on the session's spans hold nothing, and only list what may be removed."""
    # An empty span, so that a session with no entries is listed too.
    add(db, session, 0, 0, session)
    db.execute("UPDATE OR REPLACE spans SET session = ?1 || ?2 WHERE session = ?2", (_DELETED, session))


def deleted_sessions(db: sqlite3.Connection) -> list[str]:
    marked = db.execute("SELECT DISTINCT session FROM spans WHERE session GLOB ?", (f"{_DELETED}*",))
    return [session.removeprefix(_DELETED) for (session,) in marked]


def orphaned_entries(db: sqlite3.Connection) -> list[OrphanedEntry]:
    """The entries of deleted sessions that no other session holds, oldest first."""
    rows = db.execute(
        "SELECT DISTINCT e.id, e.session, e.blob,"
        " coalesce(length(e.body), (SELECT length(data) FROM blobs WHERE sha256 = e.blob), 0)"
        f" FROM {SPAN_ENTRIES_SQL} WHERE spans.session GLOB ?1 AND NOT EXISTS ("
        " SELECT 1 FROM spans AS other WHERE other.writer = e.session AND other.session NOT GLOB ?1"
        " AND e.id BETWEEN other.first AND other.last) ORDER BY e.id",
        (f"{_DELETED}*",),
    )
    return [OrphanedEntry(*row) for row in rows]


def drop_deleted(db: sqlite3.Connection, sessions: Iterable[str]) -> None:
    db.executemany("DELETE FROM spans WHERE session = ?", [(_DELETED + session,) for session in sessions])
