"""The session log's schema, and how each earlier version becomes the next."""

import json
import sqlite3
from contextlib import suppress
from itertools import groupby
from pathlib import Path

from otto.sessions import spans
from otto.sessions.database import Schema, run_script
from otto.sessions.entry_rows import BODY_SQL, index_words, read_entries
from otto.sessions.session_rows import recompute_totals
from otto.sessions.text_index import index_entry

_HERE = Path(__file__).parent
# One damaged entry must not keep every other session shut.
_UNREADABLE = (ValueError, KeyError, TypeError, AttributeError)
_ANCESTORS = """
WITH RECURSIVE path (id, parent, session) AS (
    SELECT id, parent, session FROM entries WHERE id = ?
    UNION ALL
    SELECT e.id, e.parent, e.session FROM path JOIN entries AS e ON e.id = path.parent AND e.id < path.id
)
SELECT session, id FROM path ORDER BY id
"""


def _to_version_2(db: sqlite3.Connection) -> None:
    run_script(db, _HERE / "upgrade-2.sql")
    entry = 0
    for entry, kind, stored in db.execute(f"SELECT id, kind, {BODY_SQL} FROM entries ORDER BY id"):
        with suppress(*_UNREADABLE):
            index_entry(db, entry, kind, json.loads(stored))
    index_words(db, 0, entry)
    for session, head in db.execute("SELECT id, head FROM sessions").fetchall():
        # Version 1 has no rewind, so each writer's entries are one unbroken run.
        for writer, run in groupby(db.execute(_ANCESTORS, (head,)).fetchall(), key=lambda row: row[0]):
            ids = [row[1] for row in run]
            spans.add(db, session, ids[0], ids[-1], writer)
        with suppress(*_UNREADABLE):
            recompute_totals(db, session, read_entries(db, spans.entry_ids(db, session)))


SCHEMA = Schema("The session log", _HERE / "schema.sql", version=2, upgrades={2: _to_version_2})
