"""A session's row: what a list shows without reading any entry."""

import os
import sqlite3
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from otto.core.entries import Entry, Kind
from otto.core.errors import ConfigError
from otto.core.messages import Json
from otto.core.text import well_formed
from otto.sessions import spans

AUTO_TITLE_CHARS = 72
MAX_TITLE_CHARS = 200
# Takes the workspace.
WORKSPACE_FIRST_SQL = "ORDER BY workspace IS NOT ?, updated_at DESC"

_COLUMNS = "title, workspace, turns, created_at, updated_at, cost, outcome, cost_partial"
_AGES = (("y", 365 * 86400), ("w", 7 * 86400), ("d", 86400), ("h", 3600), ("m", 60))


class SessionGone(ConfigError):
    def __init__(self, session: str) -> None:
        super().__init__(f"Session {session[:8]} has been deleted. `otto sessions` lists the others.")


@dataclass(frozen=True)
class SessionSummary:
    """`cost` is None where no turn was priced. `outcome` is the last turn's status, once it has ended."""

    id: str
    title: str
    workspace: str | None
    turns: int
    created_at: float
    updated_at: float
    cost: float | None = None
    outcome: str | None = None
    cost_partial: bool = False

    @property
    def state(self) -> str:
        return (self.outcome or ("unfinished" if self.turns else "empty")).replace("_", " ")

    def age(self, now: float) -> str:
        seconds = now - self.updated_at
        return next((f"{seconds // size:.0f}{unit}" for unit, size in _AGES if seconds >= size), "now")


def new_session_id() -> str:
    return os.urandom(16).hex()


def workspace_column(workspace: Path | None) -> str | None:
    return well_formed(str(workspace)) if workspace else None


def select_summaries(db: sqlite3.Connection, clause: str, *values: object) -> list[SessionSummary]:
    rows = db.execute(f"SELECT id, {_COLUMNS} FROM sessions {clause}", values)
    return [SessionSummary(*row[:-1], cost_partial=bool(row[-1])) for row in rows]  # type: ignore[misc]


def read_summary(db: sqlite3.Connection, session: str) -> SessionSummary:
    if found := select_summaries(db, "WHERE id = ?", session):
        return found[0]
    raise SessionGone(session)


def copy_session(db: sqlite3.Connection, session: str) -> str:
    copy, columns = new_session_id(), f"{_COLUMNS}, head, named"
    query = f"INSERT INTO sessions (id, {columns}) SELECT ?, {columns} FROM sessions WHERE id = ?"
    if not db.execute(query, (copy, session)).rowcount:
        raise SessionGone(session)
    spans.copy(db, session, copy)
    return copy


def update_totals(db: sqlite3.Connection, session: str, kind: Kind, body: Json) -> None:
    if kind == "prompt":
        db.execute("UPDATE sessions SET outcome = NULL WHERE id = ?", (session,))
    elif kind == "receipt":
        # Its turn's end has been counted, and a later turn is now the last.
        more = (body["late_cost"], session)
        db.execute("UPDATE sessions SET cost = coalesce(round(cost + ?1, 9), cost, ?1) WHERE id = ?2", more)
    elif kind == "turn_end":
        cost = body.get("cost")
        partial = bool(body.get("cost_partial") or (cost is None and body.get("calls")))
        db.execute(
            "UPDATE sessions SET outcome = ?1, cost = coalesce(round(cost + ?2, 9), cost, ?2),"
            " cost_partial = cost_partial OR ?3 WHERE id = ?4",
            (body.get("status"), cost, partial, session),
        )


def recompute_totals(db: sqlite3.Connection, session: str, entries: Iterable[Entry]) -> None:
    db.execute("UPDATE sessions SET outcome = NULL, cost = NULL, cost_partial = 0 WHERE id = ?", (session,))
    for entry in entries:
        update_totals(db, session, entry.kind, entry.body if entry.kind in ("turn_end", "receipt") else {})
