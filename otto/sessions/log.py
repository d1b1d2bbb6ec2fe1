"""An open session: the path from its root to its head."""

import sqlite3
import time
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

from otto.core.entries import Entry, Kind, entry_writer
from otto.core.errors import ConfigError
from otto.core.messages import Json
from otto.core.text import one_line, well_formed
from otto.masking.masker import mask, mask_entry
from otto.sessions import spans
from otto.sessions.database import BUSY_SECONDS, Database
from otto.sessions.entry_rows import read_branch, write_entry
from otto.sessions.lock import SessionLock
from otto.sessions.session_rows import (
    AUTO_TITLE_CHARS,
    MAX_TITLE_CHARS,
    SessionGone,
    copy_session,
    recompute_totals,
    update_totals,
)

BRIEF_SECONDS = 0.02

_RECENT_PIECES = 100
_KEPT = "Before rewind: "
_ADVANCE = """
INSERT INTO sessions (id, title, workspace, head, turns, created_at, updated_at)
VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?6)
ON CONFLICT (id) DO UPDATE SET workspace = ?3, head = ?4, turns = ?5, updated_at = max(?6, created_at),
    title = iif(turns = 0 AND NOT named AND ?2 <> '', ?2, title)
"""


class SessionLog:
    """A new session touches nothing on disk until its first entry. Nothing is saved with `secrets` in it."""

    def __init__(
        self, database: Database, locks: Path, session: str, secrets: Callable[[], Collection[str]]
    ) -> None:
        self._secrets = secrets
        self._database = database
        self._locks = locks
        self._id = session
        self._entries: list[Entry] = []
        self._lock: SessionLock | None = None
        # The pieces of each draft before masking, as a secret can be split between two.
        self._draft_pieces: dict[str, list[str]] = {}
        self.title = ""
        self.workspace: str | None = None

    @property
    def id(self) -> str:
        return self._id

    @property
    def entries(self) -> Sequence[Entry]:
        return self._entries

    def load(self) -> None:
        self._lock = SessionLock(self._locks, self._id)
        with self._database.reading() as db:
            about = db.execute("SELECT title, workspace, head FROM sessions WHERE id = ?", (self._id,))
            if (row := about.fetchone()) is None:
                self._lock.discard()
                raise SessionGone(self._id)
            self.title, self.workspace, head = row
            try:
                self._entries = read_branch(db, head)
            except (ValueError, KeyError) as error:
                raise self._database.damaged() from error

    @entry_writer
    def append(
        self, kind: Kind, body: Json, clears_drafts: Sequence[str] = (), *, at: float | None = None
    ) -> Entry:
        self._lock = self._lock or SessionLock(self._locks, self._id)
        body = mask_entry(body, self._secrets())
        parent = self._entries[-1] if self._entries else None
        # A command that the person ran can be a session's first entry.
        ran = kind == "note" and "command" in body
        title = one_line(body["name" if ran else "text"], AUTO_TITLE_CHARS) if ran or kind == "prompt" else ""
        workspace = body["workspace"] if ran or kind in ("prompt", "context") else self.workspace
        with self._database.writing() as db:
            entry = write_entry(db, self._id, parent, kind, body, time.time() if at is None else at)
            spans.extend(db, self._id, parent.id if parent else None, entry.id)
            folder = workspace and well_formed(workspace)
            db.execute(_ADVANCE, (self._id, title, folder, entry.id, entry.turn, entry.at))
            update_totals(db, self._id, kind, body)
            for slot in clears_drafts:
                self._drop_draft(db, slot)
            title = self._saved_title(db)
        self.title, self.workspace = title, workspace
        self._entries.append(entry)
        for slot in clears_drafts:
            self._draft_pieces.pop(slot, None)
        return entry

    def rewind(self, position: int) -> str:
        """Go back to just before the prompt at `position`. Returns the session that keeps the old branch."""
        if not 0 <= position < len(self._entries) or self._entries[position].kind != "prompt":
            raise ConfigError(f"Entry #{position + 1} is not one of your messages. Rewind to one that is.")
        self._lock = self._lock or SessionLock(self._locks, self._id)
        entries, now = self._entries[:position], time.time()
        head, turns = (entries[-1].id, entries[-1].turn) if entries else (None, 0)
        with self._database.writing() as db:
            kept = copy_session(db, self._id)
            db.execute(
                "UPDATE sessions SET title = ?, named = 1, updated_at = min(updated_at, ?) WHERE id = ?",
                # Older than this session even on a coarse clock, so that it isn't `last`.
                (one_line(_KEPT + self._saved_title(db), MAX_TITLE_CHARS), now - 0.001, kept),
            )
            db.execute(
                "UPDATE sessions SET head = ?, turns = ?, updated_at = ? WHERE id = ?",
                (head, turns, now, self._id),
            )
            spans.cut(db, self._id, head)
            recompute_totals(db, self._id, entries)
            db.execute("DELETE FROM drafts WHERE session = ?", (self._id,))
        self._entries = entries
        self._draft_pieces.clear()
        return kept

    def save_draft(self, slot: str, text: str, *, extend: bool = False, wait_for_lock: bool = True) -> None:
        secrets, text = self._secrets(), well_formed(text)
        earlier = self._draft_pieces.get(slot, []) if extend else []
        saved = mask(text, secrets)
        recent = "".join(earlier[-_RECENT_PIECES:])
        if recent and mask(recent + text, secrets) != mask(recent, secrets) + saved:
            extend, saved = False, mask("".join(earlier) + text, secrets)
        with self._database.writing(BUSY_SECONDS if wait_for_lock else BRIEF_SECONDS) as db:
            if not extend:
                self._drop_draft(db, slot)
            if saved:
                db.execute(
                    "INSERT INTO drafts (session, slot, text) VALUES (?, ?, ?)", (self._id, slot, saved)
                )
        earlier.append(text)
        self._draft_pieces[slot] = earlier

    def drafts(self) -> dict[str, str]:
        parts: dict[str, list[str]] = {}
        with self._database.reading() as db:
            query = "SELECT slot, text FROM drafts WHERE session = ? ORDER BY id"
            for slot, text in db.execute(query, (self._id,)):
                parts.setdefault(slot, []).append(text)
        return {slot: "".join(texts) for slot, texts in parts.items()}

    def close(self) -> None:
        if self._lock:
            self._lock.release()
            self._lock = None

    def _saved_title(self, db: sqlite3.Connection) -> str:
        return str(db.execute("SELECT title FROM sessions WHERE id = ?", (self._id,)).fetchone()[0])

    def _drop_draft(self, db: sqlite3.Connection, slot: str) -> None:
        db.execute("DELETE FROM drafts WHERE session = ? AND slot = ?", (self._id, slot))
