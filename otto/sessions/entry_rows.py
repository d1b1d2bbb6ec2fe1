"""Entries as rows: writing one with its indexes, reading them back, and removing one."""

import hashlib
import json
import sqlite3
from collections.abc import Sequence
from typing import Any

from otto.core.entries import Entry, Kind, make_entry, stored_form
from otto.core.messages import Json
from otto.sessions.text_index import PASSAGE_BITS, index_entry

INLINE_BYTES = 4096
BODY_SQL = "coalesce(body, (SELECT data FROM blobs WHERE sha256 = blob))"

_ROWS = f"""
SELECT id, parent, turn, kind, iif(json_valid(text), text, NULL), at FROM (
    SELECT *, {BODY_SQL} AS text FROM entries WHERE {{}}
)
"""
_WRITERS_ROWS = _ROWS.format("session = (SELECT session FROM entries WHERE id = ?1) AND id <= ?1")
_CHOSEN_ROWS = _ROWS.format("id IN (SELECT value FROM json_each(?))") + "ORDER BY id"
_PASSAGES = "FROM passages WHERE rowid BETWEEN ? AND ?"


def passage_range(first: int, last: int) -> tuple[int, int]:
    """The lowest and highest rowid that the passages of these entries can have."""
    return first << PASSAGE_BITS, ((last + 1) << PASSAGE_BITS) - 1


def write_entry(
    db: sqlite3.Connection, session: str, parent: Entry | None, kind: Kind, body: Json, at: float
) -> Entry:
    turn, stored = (parent.turn if parent else 0) + (kind == "prompt"), stored_form(body)
    parent_id = parent.id if parent else None
    entry = db.execute(
        "INSERT INTO entries (parent, session, turn, kind, at, body, blob) VALUES (?, ?, ?, ?, ?, ?, ?)",
        (parent_id, session, turn, kind, at, *_inline_or_blob(db, stored)),
    ).lastrowid
    assert entry is not None
    index_entry(db, entry, kind, body)
    index_words(db, entry, entry)
    return make_entry(entry, turn, kind, stored, at)


def index_words(db: sqlite3.Connection, first: int, last: int) -> None:
    # INSERT ... SELECT opens a savepoint, at which FTS5 would write a segment for every entry of an import.
    passages = db.execute(f"SELECT rowid, text {_PASSAGES}", passage_range(first, last))
    db.executemany("INSERT INTO words (rowid, text) VALUES (?, ?)", passages)


def remove_entry(db: sqlite3.Connection, entry: int) -> None:
    rowids = passage_range(entry, entry)
    passages = db.execute(f"SELECT rowid, text {_PASSAGES}", rowids).fetchall()
    db.executemany("INSERT INTO words (words, rowid, text) VALUES ('delete', ?, ?)", passages)
    db.executemany("DELETE FROM passages WHERE rowid = ?", [passage[:1] for passage in passages])
    db.execute("DELETE FROM vectors WHERE passage BETWEEN ? AND ?", rowids)
    db.execute("DELETE FROM entries WHERE id = ?", (entry,))


def read_branch(db: sqlite3.Connection, head: int | None) -> list[Entry]:
    """Reads one writer's rows at a time, which takes half as long as a recursive query."""
    unvisited: dict[int, Any] = {}
    path = []
    while head is not None:
        if head not in unvisited:
            unvisited = {row[0]: row for row in db.execute(_WRITERS_ROWS, (head,))}
        entry_id, head, turn, kind, stored, at = unvisited.pop(head)
        if stored is None or (head is not None and head >= entry_id):
            raise ValueError("an entry has no body, or is older than its parent")
        path.append(make_entry(entry_id, turn, kind, stored, at))
    return path[::-1]


def read_entries(db: sqlite3.Connection, ids: Sequence[int]) -> list[Entry]:
    rows = db.execute(_CHOSEN_ROWS, (json.dumps(ids),)).fetchall()
    if any(row[4] is None for row in rows):
        raise ValueError("an entry has no body")
    return [make_entry(entry, turn, kind, stored, at) for entry, _, turn, kind, stored, at in rows]


def _inline_or_blob(db: sqlite3.Connection, text: str) -> tuple[str | None, str | None]:
    if len(text) <= INLINE_BYTES:
        return text, None
    digest = hashlib.sha256(text.encode()).hexdigest()
    db.execute("INSERT OR IGNORE INTO blobs VALUES (?, ?)", (digest, text))
    return None, digest
