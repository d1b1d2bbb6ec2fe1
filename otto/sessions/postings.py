"""The passages that match one full-text query, fetched only as far as a session search needs them.

A passage is a short piece of an entry's text (see `text_index.py`). "Postings" is the usual name for the list
of places where a search index has a word.
"""

import json
import sqlite3
from bisect import bisect_left, bisect_right
from collections.abc import Iterator

from otto.sessions.entry_rows import passage_range
from otto.sessions.text_index import PASSAGE_BITS

# After this many misses, all the matches are fetched at once. A miss is a match that the caller doesn't use,
# or a lookup that ends with no match used.
_MAX_MISSES = 60
# With at most this many matches, the sessions that have them are listed, so that all others can be skipped.
_FEW_HITS = 4000
_SESSIONS_WITH_HITS = f"""
SELECT spans.session FROM json_each(?) CROSS JOIN entries AS e ON e.id = value >> {PASSAGE_BITS}
CROSS JOIN spans ON writer = e.session AND e.id BETWEEN first AND last
"""


class Postings:
    """The matches of one query, looked up session by session.

    That is quick for a common word. After many misses the word is taken to be rare, and all its matches are
    fetched at once. Until then the lookups use `rough`, a cheaper query that may match more.
    """

    def __init__(self, db: sqlite3.Connection, table: str, query: str, rough: str | None = None) -> None:
        self._db = db
        self._select = f"SELECT rowid AS hit FROM {table} WHERE {table} MATCH ?"
        self._query = query
        self._rough = rough or query
        self._misses = 0
        self._all: list[int] | None = None
        self._sessions_with_hits: set[str] | None = None

    def rules_out(self, session: str) -> bool:
        """Whether the session is already known to have no match."""
        return self._sessions_with_hits is not None and session not in self._sessions_with_hits

    def within(self, writer: str, first: int, last: int) -> Iterator[int]:
        """Yield the matches in the entries that the session `writer` wrote from id `first` to `last`.

        The latest comes first. A match counts as a miss if the caller goes on to ask for the next one.
        """
        low, high = passage_range(first, last)
        if self._misses < _MAX_MISSES:
            for passage in reversed(self._fetch(" AND rowid BETWEEN ? AND ?", self._rough, low, high)):
                if self._was_written_by(writer, passage):
                    yield passage
                self._misses += 1
                high = passage - 1
                if self._misses >= _MAX_MISSES:
                    break
            else:
                self._misses += 1
                return
        hits = self._all_hits()
        for passage in reversed(hits[bisect_left(hits, low) : bisect_right(hits, high)]):
            if self._was_written_by(writer, passage):
                yield passage

    def _all_hits(self) -> list[int]:
        if self._all is None:
            self._all = self._fetch("", self._query)
            if len(self._all) <= _FEW_HITS:
                self._sessions_with_hits = {
                    row[0] for row in self._db.execute(_SESSIONS_WITH_HITS, (json.dumps(self._all),))
                }
        return self._all

    def _was_written_by(self, writer: str, passage: int) -> bool:
        """Whether this session wrote the passage. Sessions that run at once have interleaved entry ids."""
        query = "SELECT 1 FROM entries WHERE id = ? AND session = ?"
        return bool(self._db.execute(query, (passage >> PASSAGE_BITS, writer)).fetchone())

    def _fetch(self, clause: str, *values: object) -> list[int]:
        query = f"SELECT json_group_array(hit) FROM ({self._select}{clause})"
        return sorted(json.loads(self._db.execute(query, values).fetchone()[0]))
