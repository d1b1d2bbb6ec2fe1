"""One home's sessions: finding, opening, copying and deleting them."""

import json
import math
import time
from bisect import bisect_left
from collections.abc import Callable, Collection, Iterable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

from otto.core.entries import Entry
from otto.core.errors import ConfigError, OttoError
from otto.core.text import one_line, well_formed
from otto.sessions import reserve, spans
from otto.sessions.database import Database
from otto.sessions.entry_rows import BODY_SQL, read_entries
from otto.sessions.log import SessionLog
from otto.sessions.schema import SCHEMA
from otto.sessions.session_rows import (
    MAX_TITLE_CHARS,
    WORKSPACE_FIRST_SQL,
    SessionGone,
    SessionSummary,
    copy_session,
    new_session_id,
    read_summary,
    select_summaries,
    workspace_column,
)

if TYPE_CHECKING:
    from otto.sessions.archive import SessionArchive
    from otto.sessions.removal import Cleaner
    from otto.sessions.search import SessionMatch


_CANDIDATES = 10


class SessionStore:
    """Without `outputs`, deleting a session leaves its saved output files."""

    def __init__(
        self,
        file: Path,
        locks: Path,
        outputs: Path | None = None,
        secrets: Callable[[], Collection[str]] = tuple,
    ) -> None:
        self._secrets = secrets
        self._database = Database(file, SCHEMA, partial(reserve.grow_reserve, file))
        self._locks = locks
        self._outputs = outputs
        self._logs: WeakValueDictionary[str, SessionLog] = WeakValueDictionary()

    def close(self) -> None:
        self._database.close()

    def create(self) -> SessionLog:
        log = SessionLog(self._database, self._locks, new_session_id(), self._secrets)
        self._logs[log.id] = log
        return log

    def open(self, session: str) -> SessionLog:
        log = SessionLog(self._database, self._locks, session, self._secrets)
        try:
            log.load()
        except OttoError:
            log.close()
            raise
        self._logs[session] = log
        return log

    def fork(self, session: str) -> str:
        """Add a session that shares everything up to this one's head."""
        with self._database.writing() as db:
            fork = copy_session(db, session)
            db.execute(
                "UPDATE sessions SET created_at = ?1, updated_at = ?1 WHERE id = ?2", (time.time(), fork)
            )
        return fork

    def rename(self, session: str, title: str) -> str:
        """Returns the title as saved: one printable line."""
        if not (title := one_line(title, MAX_TITLE_CHARS)):
            raise ConfigError("The title is empty. Give one with some text in it.")
        with self._database.writing() as db:
            query = "UPDATE sessions SET title = ?, named = 1 WHERE id = ?"
            if not db.execute(query, (title, session)).rowcount:
                raise SessionGone(session)
        if log := self._logs.get(session):
            log.title = title
        return title

    def delete(self, session: str, clean: "Cleaner | None" = None) -> None:
        """`clean` removes what the session saved elsewhere. `runtime.deleting` supplies it."""
        if not self._remove({session: math.inf}, clean):
            self.summary(session)
            raise ConfigError(
                f"Session {session[:8]} is open in another Otto. Close it there, then delete it."
            )

    def prunable(self, older_than: float | None = None) -> list[SessionSummary]:
        """Sessions unused for so many seconds or, with None, the empty ones. Oldest first."""
        if older_than is None:
            unsent = "SELECT 1 FROM drafts WHERE session = sessions.id"
            return self._select(f"WHERE head IS NULL AND NOT EXISTS ({unsent}) ORDER BY updated_at")
        return self._select("WHERE updated_at < ? ORDER BY updated_at", time.time() - older_than)

    def prune(self, sessions: Iterable[SessionSummary], clean: "Cleaner | None" = None) -> list[str]:
        """Delete these, bar any that are open or have been used since. Returns the ids deleted."""
        return self._remove({session.id: session.updated_at for session in sessions}, clean)

    def find(self, reference: str, workspace: Path | None) -> str:
        """The id that `last`, an id or a prefix names."""
        wanted = well_formed(reference).strip().lower()
        if wanted == "last":
            found = self._select(
                "WHERE workspace IS ? ORDER BY updated_at DESC LIMIT 1", workspace_column(workspace)
            )
            if found and found[0].updated_at > time.time():
                # The clock has gone back, so times don't give the order. Entries are numbered as they come.
                order = "ORDER BY head DESC, updated_at DESC LIMIT 1"
                found = self._select(f"WHERE workspace IS ? {order}", workspace_column(workspace))
            if not found:
                where = f"in {workspace}" if workspace else "without a workspace"
                raise ConfigError(f"There is no session {where} yet. `otto sessions` lists all of them.")
            return found[0].id
        found = self._select("WHERE id >= ? AND id < ? ORDER BY updated_at DESC", wanted, f"{wanted}~")
        if not wanted or not found:
            raise ConfigError(
                f"No session starts with '{one_line(reference, 40)}'. `otto sessions` lists them."
            )
        if len(found) > 1:
            candidates = "".join(f"\n  {session.id}  {session.title}" for session in found[:_CANDIDATES])
            more = f"\n  and {len(found) - _CANDIDATES:,} more" if found[_CANDIDATES:] else ""
            raise ConfigError(
                f"Several sessions start with '{wanted}'. Give more of the id:{candidates}{more}"
            )
        return found[0].id

    def summary(self, session: str) -> SessionSummary:
        with self._database.reading() as db:
            return read_summary(db, session)

    def count(self) -> int:
        with self._database.reading() as db:
            return int(db.execute("SELECT count(*) FROM sessions").fetchone()[0])

    def recent(self, workspace: Path | None, limit: int = -1, offset: int = 0) -> list[SessionSummary]:
        """This workspace's sessions and then the others, each newest first."""
        return self._select(
            f"{WORKSPACE_FIRST_SQL} LIMIT ? OFFSET ?", workspace_column(workspace), limit, offset
        )

    def search(
        self, text: str, workspace: Path | None, limit: int = -1, offset: int = 0
    ) -> "list[SessionMatch]":
        """The sessions that hold every word, in the order of `recent`. The last word may be half typed."""
        from otto.sessions.search import SessionMatch, search

        if not text.strip():
            return [SessionMatch(session) for session in self.recent(workspace, limit, offset)]
        with self._database.snapshot() as db:
            return search(db, text, workspace_column(workspace), limit, offset)

    def preview_entries(self, session: str, limit: int, around: int | None = None) -> list[Entry]:
        """The last entries, or those around one. It takes no lock."""
        with self._database.snapshot() as db:
            ids = spans.entry_ids(db, session)
            end = len(ids) if around is None else min(len(ids), bisect_left(ids, around) + limit // 2)
            try:
                return read_entries(db, ids[max(0, end - limit) : end])
            except ValueError as error:
                raise self._database.damaged() from error

    def archive(self, session: str) -> "SessionArchive":
        """The whole session. It takes no lock."""
        from otto.sessions import archive

        with self._database.snapshot() as db:
            try:
                return archive.read_archive(db, session).masked(self._secrets())
            except (ValueError, KeyError) as error:
                raise self._database.damaged() from error

    def add(self, whole: "SessionArchive") -> str:
        """Add all of it or nothing. Returns its id, which is new if its own is taken."""
        from otto.sessions import archive

        with self._database.writing() as db:
            return archive.write_archive(db, whole.masked(self._secrets()))

    def recent_prompts(self, limit: int) -> list[str]:
        """Oldest first, from every session."""
        with self._database.reading() as db:
            query = f"SELECT {BODY_SQL} FROM entries WHERE kind = 'prompt' ORDER BY id DESC LIMIT ?"
            rows = db.execute(query, (limit,)).fetchall()
        try:
            return [json.loads(body)["text"] for (body,) in reversed(rows)]
        except (TypeError, ValueError, KeyError) as error:
            raise self._database.damaged() from error

    def pending_drafts(self, workspace: Path | None) -> SessionLog:
        """Holds the drafts of a workspace's session that has no first prompt yet."""
        return SessionLog(self._database, self._locks, f"new:{workspace_column(workspace)}", self._secrets)

    def _remove(self, sessions: dict[str, float], clean: "Cleaner | None") -> list[str]:
        from otto.sessions.removal import SessionRemoval

        return SessionRemoval(self._database, self._locks, self._outputs, clean).remove(sessions)

    def _select(self, clause: str, *values: object) -> list[SessionSummary]:
        with self._database.reading() as db:
            return select_summaries(db, clause, *values)
