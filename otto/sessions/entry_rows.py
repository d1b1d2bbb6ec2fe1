"""The `entries` table: writing an entry with its search index, reading entries back, and removing one.

An entry's body is its JSON content. For searching, its text is split into short passages (see
`text_index.py`).
"""

import hashlib
import json
import sqlite3
from collections.abc import Mapping, Sequence
from typing import Any

from otto.core.entries import Entry, Kind, make_entry, stored_form
from otto.sessions.text_index import PASSAGE_BITS, index_entry

# A larger body goes in the `blobs` table, where equal bodies are stored once.
MAX_INLINE_BYTES = 4096
# An entry's body, from whichever table holds it.
BODY_SQL = "coalesce(body, (SELECT data FROM blobs WHERE sha256 = blob))"

# A body that is missing, or is not JSON, is selected as NULL.
_SELECT_ENTRIES = f"""
SELECT id, parent, turn, kind, iif(json_valid(text), text, NULL), at FROM (
    SELECT *, {BODY_SQL} AS text FROM entries WHERE {{}}
)
"""
_SELECT_SAME_WRITER = _SELECT_ENTRIES.format(
    "session = (SELECT session FROM entries WHERE id = ?1) AND id <= ?1"
)
_SELECT_BY_IDS = _SELECT_ENTRIES.format("id IN (SELECT value FROM json_each(?))") + "ORDER BY id"
_SELECT_PASSAGES = "SELECT rowid, text FROM passages WHERE rowid BETWEEN ? AND ?"


def passage_range(first: int, last: int) -> tuple[int, int]:
    """The lowest and highest rowid that the passages of the entries `first` to `last` can have."""
    return first << PASSAGE_BITS, ((last + 1) << PASSAGE_BITS) - 1


def write_entry(
    db: sqlite3.Connection,
    session: str,
    *,
    parent: Entry | None,
    kind: Kind,
    body: Mapping[str, object],
    at: float,
) -> Entry:
    """Insert an entry after `parent`, and add it to the search index. A prompt starts a new turn."""
    turn = parent.turn if parent else 0
    if kind == "prompt":
        turn += 1
    stored = stored_form(body)
    entry_id = db.execute(
        "INSERT INTO entries (parent, session, turn, kind, at, body, blob) VALUES (?, ?, ?, ?, ?, ?, ?)",
        (parent.id if parent else None, session, turn, kind, at, *_body_columns(db, stored)),
    ).lastrowid
    assert entry_id is not None
    entry = make_entry(entry_id, turn, kind, stored, at)
    index_entry(db, entry)
    # The rows are copied through Python because INSERT ... SELECT opens a savepoint. At each savepoint,
    # SQLite's full-text index (FTS5) writes a new segment, so an import would write a segment for every
    # entry.
    passages = db.execute(_SELECT_PASSAGES, passage_range(entry_id, entry_id))
    db.executemany("INSERT INTO words (rowid, text) VALUES (?, ?)", passages)
    return entry


def remove_entry(db: sqlite3.Connection, entry_id: int) -> None:
    """Delete an entry, with its rows in the search indexes. Its blob stays, as other entries may share it."""
    rowids = passage_range(entry_id, entry_id)
    passages = db.execute(_SELECT_PASSAGES, rowids).fetchall()
    db.executemany("INSERT INTO words (words, rowid, text) VALUES ('delete', ?, ?)", passages)
    db.executemany("DELETE FROM passages WHERE rowid = ?", [(rowid,) for rowid, _ in passages])
    db.execute("DELETE FROM vectors WHERE passage BETWEEN ? AND ?", rowids)
    db.execute("DELETE FROM entries WHERE id = ?", (entry_id,))


def read_branch(db: sqlite3.Connection, head: int | None) -> list[Entry]:
    """The entry `head` and all its ancestors, oldest first. Raises `ValueError` or `KeyError` on damage.

    Each query fetches all the rows that one session wrote, which takes half as long as a recursive query.
    """
    rows_by_id: dict[int, Any] = {}
    entries = []
    next_id = head
    while next_id is not None:
        if next_id not in rows_by_id:
            rows_by_id = {row[0]: row for row in db.execute(_SELECT_SAME_WRITER, (next_id,))}
        entry_id, parent_id, turn, kind, stored, at = rows_by_id.pop(next_id)
        if stored is None or (parent_id is not None and parent_id >= entry_id):
            raise ValueError("an entry has no body, or is older than its parent")
        entries.append(make_entry(entry_id, turn, kind, stored, at))
        next_id = parent_id
    entries.reverse()
    return entries


def read_entries(db: sqlite3.Connection, ids: Sequence[int]) -> list[Entry]:
    """The entries with these ids, oldest first. Raises `ValueError` if one is damaged."""
    entries = []
    for entry_id, _, turn, kind, stored, at in db.execute(_SELECT_BY_IDS, (json.dumps(ids),)).fetchall():
        if stored is None:
            raise ValueError("an entry has no body")
        entries.append(make_entry(entry_id, turn, kind, stored, at))
    return entries


def _body_columns(db: sqlite3.Connection, stored: str) -> tuple[str | None, str | None]:
    """The values of the columns `body` and `blob`. A large body is saved as a blob first."""
    if len(stored) <= MAX_INLINE_BYTES:
        return stored, None
    digest = hashlib.sha256(stored.encode()).hexdigest()
    db.execute("INSERT OR IGNORE INTO blobs VALUES (?, ?)", (digest, stored))
    return None, digest
