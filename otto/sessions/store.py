"""The store of all sessions in one home: finding, opening, copying and deleting them."""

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
    HOW_TO_LIST,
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


_MAX_LISTED_MATCHES = 10


class SessionStore:
    """The sessions in the database `file`.

    `locks` is the folder of the sessions' lock files. `outputs` is the folder of their saved output; without
    it, deleting a session leaves those files. `secrets` returns the values to mask in whatever is saved.
    """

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
        self._open_logs: WeakValueDictionary[str, SessionLog] = WeakValueDictionary()

    def close(self) -> None:
        self._database.close()

    def create(self) -> SessionLog:
        """A new, empty session. Nothing is saved until its first entry."""
        log = SessionLog(self._database, self._locks, new_session_id(), self._secrets)
        self._open_logs[log.id] = log
        return log

    def open(self, session: str) -> SessionLog:
        """Lock and read a session. Raises `SessionBusy` if it is open elsewhere."""
        log = SessionLog(self._database, self._locks, session, self._secrets)
        try:
            log.load()
        except OttoError:
            log.close()
            raise
        self._open_logs[session] = log
        return log

    def fork(self, session: str) -> str:
        """Add a session that starts with all of this one's entries, and return its id."""
        with self._database.writing() as db:
            fork = copy_session(db, session)
            db.execute(
                "UPDATE sessions SET created_at = ?1, updated_at = ?1 WHERE id = ?2", (time.time(), fork)
            )
        return fork

    def rename(self, session: str, title: str) -> str:
        """Set a session's title. Returns it as it was saved, which is one printable line."""
        if not (title := one_line(title, MAX_TITLE_CHARS)):
            raise ConfigError("The title is empty. Give one with some text in it.")
        with self._database.writing() as db:
            query = "UPDATE sessions SET title = ?, named = 1 WHERE id = ?"
            if not db.execute(query, (title, session)).rowcount:
                raise SessionGone(session)
        if log := self._open_logs.get(session):
            log.title = title
        return title

    def delete(self, session: str, clean: "Cleaner | None" = None) -> None:
        """Delete a session. `clean` removes what it saved outside the log, such as undo's copies."""
        if not self._remove({session: math.inf}, clean):
            # This raises `SessionGone` if there is no such session. Otherwise it was skipped as it is open.
            self.summary(session)
            raise ConfigError(
                f"Session {session[:8]} is open in another Otto. Close it there, then delete it."
            )

    def prunable(self, older_than: float | None = None) -> list[SessionSummary]:
        """The sessions unused for `older_than` seconds, oldest first. With None, the empty sessions."""
        if older_than is None:
            has_draft = "SELECT 1 FROM drafts WHERE session = sessions.id"
            return self._select(f"WHERE head IS NULL AND NOT EXISTS ({has_draft}) ORDER BY updated_at")
        return self._select("WHERE updated_at < ? ORDER BY updated_at", time.time() - older_than)

    def prune(self, sessions: Iterable[SessionSummary], clean: "Cleaner | None" = None) -> list[str]:
        """Delete these sessions, except any that are open or were used after being listed.

        Returns the ids deleted.
        """
        return self._remove({session.id: session.updated_at for session in sessions}, clean)

    def find(self, reference: str, workspace: Path | None) -> str:
        """The id of the session that `reference` names: an id, the start of one, or "last"."""
        prefix = well_formed(reference).strip().lower()
        if prefix == "last":
            return self._find_last(workspace)
        # "~" sorts after every character of an id.
        matches = self._select("WHERE id >= ? AND id < ? ORDER BY updated_at DESC", prefix, f"{prefix}~")
        if not prefix or not matches:
            raise ConfigError(f"No session starts with '{one_line(reference, 40)}'. {HOW_TO_LIST}")
        if len(matches) > 1:
            lines = [f"Several sessions start with '{prefix}'. Give more of the id:"]
            lines += [f"  {session.id}  {session.title}" for session in matches[:_MAX_LISTED_MATCHES]]
            if len(matches) > _MAX_LISTED_MATCHES:
                lines.append(f"  and {len(matches) - _MAX_LISTED_MATCHES:,} more")
            raise ConfigError("\n".join(lines))
        return matches[0].id

    def _find_last(self, workspace: Path | None) -> str:
        column = workspace_column(workspace)
        newest = self._select("WHERE workspace IS ? ORDER BY updated_at DESC LIMIT 1", column)
        if newest and newest[0].updated_at > time.time():
            # The clock has gone back, so times don't give the order. Entry ids do, as they only grow.
            newest = self._select("WHERE workspace IS ? ORDER BY head DESC, updated_at DESC LIMIT 1", column)
        if not newest:
            where = f"in {workspace}" if workspace else "without a workspace"
            raise ConfigError(f"There is no session {where} yet. {HOW_TO_LIST}")
        return newest[0].id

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
        """The sessions that contain every word, in the order of `recent`. The last word may be half typed."""
        from otto.sessions.search import SessionMatch, search

        if not text.strip():
            return [SessionMatch(session) for session in self.recent(workspace, limit, offset)]
        with self._database.snapshot() as db:
            return search(db, text, workspace_column(workspace), limit, offset)

    def preview_entries(self, session: str, limit: int, around: int | None = None) -> list[Entry]:
        """A session's last `limit` entries, or those around the entry id `around`. It takes no lock."""
        with self._database.snapshot() as db:
            ids = spans.entry_ids(db, session)
            end = len(ids) if around is None else min(len(ids), bisect_left(ids, around) + limit // 2)
            try:
                return read_entries(db, ids[max(0, end - limit) : end])
            except ValueError as error:
                raise self._database.damaged() from error

    def archive(self, session: str) -> "SessionArchive":
        """The whole session, with secrets masked, for an export. It takes no lock."""
        from otto.sessions import archive

        with self._database.snapshot() as db:
            try:
                return archive.read_archive(db, session).masked(self._secrets())
            except (ValueError, KeyError) as error:
                raise self._database.damaged() from error

    def add(self, imported: "SessionArchive") -> str:
        """Add an imported session in one transaction. Returns its id, which is new if its own is taken."""
        from otto.sessions import archive

        with self._database.writing() as db:
            return archive.write_archive(db, imported.masked(self._secrets()))

    def recent_prompts(self, limit: int) -> list[str]:
        """The user's latest `limit` prompts from all sessions, oldest first."""
        with self._database.reading() as db:
            query = f"SELECT {BODY_SQL} FROM entries WHERE kind = 'prompt' ORDER BY id DESC LIMIT ?"
            rows = db.execute(query, (limit,)).fetchall()
        try:
            return [json.loads(body)["text"] for (body,) in reversed(rows)]
        except (TypeError, ValueError, KeyError) as error:
            raise self._database.damaged() from error

    def pending_drafts(self, workspace: Path | None) -> SessionLog:
        """A log that only keeps drafts, for a workspace's new session before its first prompt."""
        return SessionLog(self._database, self._locks, f"new:{workspace_column(workspace)}", self._secrets)

    def _remove(self, last_used_by_session: dict[str, float], clean: "Cleaner | None") -> list[str]:
        from otto.sessions.removal import SessionRemoval

        return SessionRemoval(self._database, self._locks, self._outputs, clean).remove(last_used_by_session)

    def _select(self, clause: str, *values: object) -> list[SessionSummary]:
        with self._database.reading() as db:
            return select_summaries(db, clause, *values)
