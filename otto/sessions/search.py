"""Finding the sessions that contain every word of a search, in their title or in any entry."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import islice

from otto.sessions.search_terms import SearchExcerpt, SearchTerm, folded, parse_terms
from otto.sessions.session_rows import SessionSummary, read_summary

# This query lists one workspace's sessions, and then all the others. Each half reads in the order of an
# index, so a search that finds enough sessions early never sorts the rest. Without a LIMIT, SQLite may drop a
# subquery's order.
_HALF = (
    "SELECT * FROM (SELECT id, title FROM sessions WHERE workspace {} ?1 ORDER BY updated_at DESC LIMIT -1)"
)
_IN_ORDER = f"{_HALF.format('IS')} UNION ALL {_HALF.format('IS NOT')}"


@dataclass(frozen=True)
class SessionMatch:
    """A session that matches. `hit` is the matching text, or None if only the title matches."""

    session: SessionSummary
    hit: SearchExcerpt | None = None


def search(
    db: sqlite3.Connection, text: str, workspace: str | None, limit: int, offset: int
) -> list[SessionMatch]:
    # A cursor that is left open would keep the connection from seeing later changes to the database.
    with closing(db.execute(_IN_ORDER, (workspace,))) as sessions:
        matches = islice(
            _matches(sessions, parse_terms(db, text)), offset, None if limit < 0 else offset + limit
        )
        return [SessionMatch(read_summary(db, session), hit) for session, hit in matches]


def _matches(
    sessions: Iterable[tuple[str, str]], terms: list[SearchTerm]
) -> Iterator[tuple[str, SearchExcerpt | None]]:
    # The excerpt shows the word being typed, unless that word is in the title and another word isn't.
    order = terms[::-1]
    for session, title in sessions:
        title = folded(title)
        shown = None
        for term in order:
            if term.in_title(title):
                continue
            if not (hit := term.find(session)):
                # A word that rules one session out is likely to rule out the next.
                if term is not order[0]:
                    order = [term, *(other for other in order if other is not term)]
                break
            shown = hit if shown is None or term is terms[-1] else shown
        else:
            yield session, shown or (terms[-1].find(session) if terms else None)
