"""The `sessions` table. Each session has a row, so that sessions can be listed without reading any entry."""

import os
import sqlite3
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from otto.core.entries import Entry
from otto.core.errors import ConfigError
from otto.core.text import well_formed
from otto.sessions import spans

# The length of a title that Otto takes from the first message.
AUTO_TITLE_CHARS = 72
MAX_TITLE_CHARS = 200
# This clause puts one workspace's sessions first. That workspace is its SQL parameter.
WORKSPACE_FIRST_SQL = "ORDER BY workspace IS NOT ?, updated_at DESC"
HOW_TO_LIST = "To list the sessions, use /resume in the chat, or `otto sessions`."

_COLUMNS = "title, workspace, turns, created_at, updated_at, cost, outcome, cost_partial"
_SECONDS_BY_UNIT = {"y": 365 * 86400, "w": 7 * 86400, "d": 86400, "h": 3600, "m": 60}


class SessionGone(ConfigError):
    """The session is no longer in the database."""

    def __init__(self, session: str) -> None:
        super().__init__(f"Session {session[:8]} has been deleted. {HOW_TO_LIST}")


@dataclass(frozen=True)
class SessionSummary:
    """A session's row. Its field names are public, as they are the JSON of `otto sessions --json`."""

    id: str
    title: str
    workspace: str | None
    turns: int
    created_at: float
    updated_at: float
    # The cost in dollars, or None if no turn had a known price.
    cost: float | None = None
    # The last turn's status, once that turn has ended.
    outcome: str | None = None
    # Whether the true cost may be higher.
    cost_partial: bool = False

    @property
    def state(self) -> str:
        """The outcome in words for a list, or "unfinished" or "empty"."""
        if self.outcome:
            return self.outcome.replace("_", " ")
        return "unfinished" if self.turns else "empty"

    def age(self, now: float) -> str:
        """The time since it was last used, such as "3d"."""
        seconds = now - self.updated_at
        for unit, unit_seconds in _SECONDS_BY_UNIT.items():
            if seconds >= unit_seconds:
                return f"{seconds // unit_seconds:.0f}{unit}"
        return "now"


def new_session_id() -> str:
    return os.urandom(16).hex()


def workspace_column(workspace: Path | None) -> str | None:
    """A workspace as the `workspace` column holds it."""
    return well_formed(str(workspace)) if workspace else None


def select_summaries(db: sqlite3.Connection, clause: str, *parameters: object) -> list[SessionSummary]:
    """The sessions that `clause` selects. It is the SQL that follows `FROM sessions`."""
    summaries = []
    for *fields, cost_partial in db.execute(f"SELECT id, {_COLUMNS} FROM sessions {clause}", parameters):
        fields.append(bool(cost_partial))
        summaries.append(SessionSummary(*fields))
    return summaries


def read_summary(db: sqlite3.Connection, session: str) -> SessionSummary:
    if found := select_summaries(db, "WHERE id = ?", session):
        return found[0]
    raise SessionGone(session)


def copy_session(db: sqlite3.Connection, session: str) -> str:
    """Add a session that shares this one's entries, and return its id."""
    copy_id = new_session_id()
    columns = f"{_COLUMNS}, head, named"
    query = f"INSERT INTO sessions (id, {columns}) SELECT ?, {columns} FROM sessions WHERE id = ?"
    if not db.execute(query, (copy_id, session)).rowcount:
        raise SessionGone(session)
    spans.copy(db, session, copy_id)
    return copy_id


def update_totals(db: sqlite3.Connection, session: str, entry: Entry) -> None:
    """Bring the session's outcome and cost up to date with its newest entry."""
    if entry.kind == "prompt":
        db.execute("UPDATE sessions SET outcome = NULL WHERE id = ?", (session,))
    elif entry.kind == "receipt":
        # A `receipt` entry belongs to an earlier turn that was judged late, so the last turn's outcome stays.
        # Only the late cost is added, because that turn's `turn_end` entry counted the rest.
        db.execute(
            "UPDATE sessions SET cost = coalesce(round(cost + ?1, 9), cost, ?1) WHERE id = ?2",
            (entry.body["late_cost"], session),
        )
    elif entry.kind == "turn_end":
        end = entry.body
        cost = end.get("cost")
        is_partial = bool(end.get("cost_partial") or (cost is None and end.get("calls")))
        db.execute(
            "UPDATE sessions SET outcome = ?1, cost = coalesce(round(cost + ?2, 9), cost, ?2),"
            " cost_partial = cost_partial OR ?3 WHERE id = ?4",
            (end.get("status"), cost, is_partial, session),
        )


def recompute_totals(db: sqlite3.Connection, session: str, entries: Iterable[Entry]) -> None:
    """Work out the session's outcome and cost again, from all of its entries."""
    db.execute("UPDATE sessions SET outcome = NULL, cost = NULL, cost_partial = 0 WHERE id = ?", (session,))
    for entry in entries:
        update_totals(db, session, entry)
