"""The `spans` table, which lists each session's entries as ranges of ids.

With it, a search or a delete doesn't have to follow the link from each entry to its parent, the entry before
it. A span is all the entries that one session, the `writer`, wrote from id `first` to id `last`. A fork
starts with a copy of its original's spans, so the two sessions share those entries.
"""

import sqlite3
from collections.abc import Iterable
from typing import NamedTuple

# Joins each span to its entries, which it names `e`.
SPAN_ENTRIES_SQL = "spans CROSS JOIN entries AS e ON e.session = writer AND e.id BETWEEN first AND last"
_DELETED_PREFIX = "deleted:"


class OrphanedEntry(NamedTuple):
    """An entry that belongs only to deleted sessions. `size` is the length of its body."""

    id: int
    writer: str
    blob: str | None
    size: int


def add(db: sqlite3.Connection, session: str, first: int, last: int) -> None:
    """Give a session a span of entries that it wrote itself."""
    db.execute("INSERT INTO spans VALUES (?1, ?2, ?3, ?1)", (session, first, last))


def extend(db: sqlite3.Connection, session: str, parent_id: int | None, entry_id: int) -> None:
    """Add a new entry to the session's last span, or start another span.

    A rewind takes a session back to an earlier entry. The span that ends at `parent_id` then can't grow,
    because it would include the entries that the rewind took back.
    """
    grown = db.execute(
        "UPDATE spans SET last = ?3 WHERE session = ?1 AND writer = ?1 AND last = ?2"
        " AND ?2 = (SELECT max(id) FROM entries WHERE session = ?1 AND id < ?3)",
        (session, parent_id, entry_id),
    )
    if not grown.rowcount:
        add(db, session, entry_id, entry_id)


def cut_after(db: sqlite3.Connection, session: str, head: int | None) -> None:
    """Take every entry after `head` out of the session's spans."""
    db.execute("DELETE FROM spans WHERE session = ? AND first > ?", (session, head or 0))
    db.execute("UPDATE spans SET last = ?2 WHERE session = ?1 AND last > ?2", (session, head))


def copy(db: sqlite3.Connection, source: str, target: str) -> None:
    """Give the session `target` the same spans as the session `source`."""
    db.execute(
        "INSERT INTO spans SELECT ?, first, last, writer FROM spans WHERE session = ?", (target, source)
    )


def entry_ids(db: sqlite3.Connection, session: str) -> list[int]:
    """The ids of a session's entries, oldest first."""
    rows = db.execute(f"SELECT e.id FROM {SPAN_ENTRIES_SQL} WHERE spans.session = ?", (session,))
    return sorted(entry_id for (entry_id,) in rows)


def mark_deleted(db: sqlite3.Connection, session: str) -> None:
    """Rename the session's spans to `deleted:ID`. From then on they only list what may be removed."""
    # The empty span makes sure that a session with no entries is listed too.
    add(db, session, 0, 0)
    db.execute(
        "UPDATE OR REPLACE spans SET session = ?1 || ?2 WHERE session = ?2", (_DELETED_PREFIX, session)
    )


def deleted_sessions(db: sqlite3.Connection) -> list[str]:
    """The ids of the sessions that are marked as deleted, and not yet fully removed."""
    rows = db.execute("SELECT DISTINCT session FROM spans WHERE session GLOB ?", (f"{_DELETED_PREFIX}*",))
    return [session.removeprefix(_DELETED_PREFIX) for (session,) in rows]


def orphaned_entries(db: sqlite3.Connection) -> list[OrphanedEntry]:
    """The entries of deleted sessions that no other session shares, oldest first."""
    rows = db.execute(
        "SELECT DISTINCT e.id, e.session, e.blob,"
        " coalesce(length(e.body), (SELECT length(data) FROM blobs WHERE sha256 = e.blob), 0)"
        f" FROM {SPAN_ENTRIES_SQL} WHERE spans.session GLOB ?1 AND NOT EXISTS ("
        " SELECT 1 FROM spans AS other WHERE other.writer = e.session AND other.session NOT GLOB ?1"
        " AND e.id BETWEEN other.first AND other.last) ORDER BY e.id",
        (f"{_DELETED_PREFIX}*",),
    )
    return [OrphanedEntry(*row) for row in rows]


def drop_deleted(db: sqlite3.Connection, sessions: Iterable[str]) -> None:
    """Remove the marked spans of these sessions, once their entries are gone."""
    db.executemany(
        "DELETE FROM spans WHERE session = ?", [(_DELETED_PREFIX + session,) for session in sessions]
    )
