"""An open session's log: its entries and drafts, kept in memory and saved to otto.db.

A draft is text that is on screen but is not yet an entry. Each draft has a name, called its slot. A session's
head is its newest entry.
"""

import sqlite3
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from pathlib import Path

from otto.core.entries import Entry, EntryWriter, Kind, entry_writer
from otto.core.errors import ConfigError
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

# How long `save_draft` waits for the database's write lock when `wait_for_lock` is false.
_SHORT_WAIT_SECONDS = 0.02
# How many of a draft's latest pieces are searched for the start of a secret that the new piece ends.
_RECENT_DRAFT_PIECES = 100
_REWOUND_TITLE_PREFIX = "Before rewind: "
# This SQL creates the session's row, or moves its head. The title is set only if the session has no turn yet
# and the user has not named it.
_SAVE_HEAD = """
INSERT INTO sessions (id, title, workspace, head, turns, created_at, updated_at)
VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?6)
ON CONFLICT (id) DO UPDATE SET workspace = ?3, head = ?4, turns = ?5, updated_at = max(?6, created_at),
    title = iif(turns = 0 AND NOT named AND ?2 <> '', ?2, title)
"""


class SessionLog:
    """The `Log` of a stored session. It masks the values that `secrets` returns in everything that it saves.

    A new session touches nothing on disk until its first entry. From then until `close`, it holds the
    session's lock, which is a file in the folder `locks`.
    """

    def __init__(
        self, database: Database, locks: Path, session: str, secrets: Callable[[], Collection[str]]
    ) -> None:
        self._secrets = secrets
        self._database = database
        self._locks = locks
        self._id = session
        self._entries: list[Entry] = []
        self._lock: SessionLock | None = None
        # The pieces of each draft before masking, because a secret can be split between two pieces.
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
        """Lock an existing session and read its entries."""
        self._lock = SessionLock(self._locks, self._id)
        with self._database.reading() as db:
            row = db.execute(
                "SELECT title, workspace, head FROM sessions WHERE id = ?", (self._id,)
            ).fetchone()
            if row is None:
                self._lock.discard()
                raise SessionGone(self._id)
            self.title, self.workspace, head = row
            try:
                self._entries = read_branch(db, head)
            except (ValueError, KeyError) as error:
                raise self._database.damaged() from error

    @entry_writer
    def append(
        self,
        kind: Kind,
        body: Mapping[str, object],
        clears_drafts: Sequence[str] = (),
        *,
        at: float | None = None,
    ) -> Entry:
        """Commit an entry, and drop the drafts in `clears_drafts`, in one transaction."""
        self._take_lock()
        body = mask_entry(body, self._secrets())
        parent = self._entries[-1] if self._entries else None
        with self._database.writing() as db:
            logged_at = time.time() if at is None else at
            entry = write_entry(db, self._id, parent=parent, kind=kind, body=body, at=logged_at)
            spans.extend(db, self._id, parent.id if parent else None, entry.id)
            workspace = _workspace_after(entry, self.workspace)
            saved_workspace = workspace and well_formed(workspace)
            db.execute(
                _SAVE_HEAD, (self._id, _title_from(entry), saved_workspace, entry.id, entry.turn, entry.at)
            )
            update_totals(db, self._id, entry)
            for slot in clears_drafts:
                self._delete_draft(db, slot)
            title = self._saved_title(db)
        self.title = title
        self.workspace = workspace
        self._entries.append(entry)
        for slot in clears_drafts:
            self._draft_pieces.pop(slot, None)
        return entry

    def writer_at(self, at: float) -> EntryWriter:
        """A form of `append` that dates its entries `at`, for replaying a conversation from the past."""
        append: Callable[..., Entry] = self.append
        return entry_writer(partial(append, at=at))

    def rewind(self, position: int) -> str:
        """Go back to just before the prompt at the index `position`.

        The session as it was is kept as a new session, whose id is returned.
        """
        if not 0 <= position < len(self._entries) or self._entries[position].kind != "prompt":
            raise ConfigError(f"Entry #{position + 1} is not one of your messages. Rewind to one that is.")
        self._take_lock()
        entries = self._entries[:position]
        head = entries[-1].id if entries else None
        turns = entries[-1].turn if entries else 0
        now = time.time()
        with self._database.writing() as db:
            copy_id = copy_session(db, self._id)
            copy_title = one_line(_REWOUND_TITLE_PREFIX + self._saved_title(db), MAX_TITLE_CHARS)
            # The copy must be older than this session even on a coarse clock, or `--resume last` would pick
            # the copy.
            db.execute(
                "UPDATE sessions SET title = ?, named = 1, updated_at = min(updated_at, ?) WHERE id = ?",
                (copy_title, now - 0.001, copy_id),
            )
            db.execute(
                "UPDATE sessions SET head = ?, turns = ?, updated_at = ? WHERE id = ?",
                (head, turns, now, self._id),
            )
            spans.cut_after(db, self._id, head)
            recompute_totals(db, self._id, entries)
            db.execute("DELETE FROM drafts WHERE session = ?", (self._id,))
        self._entries = entries
        self._draft_pieces.clear()
        return copy_id

    def save_draft(self, slot: str, text: str, *, extend: bool = False, wait_for_lock: bool = True) -> None:
        """Replace or extend a draft, as `Log.save_draft` describes."""
        secrets = self._secrets()
        text = well_formed(text)
        pieces = self._draft_pieces.get(slot, []) if extend else []
        masked = mask(text, secrets)
        recent = "".join(pieces[-_RECENT_DRAFT_PIECES:])
        if recent and mask(recent + text, secrets) != mask(recent, secrets) + masked:
            # A secret began in a piece that is already saved, so the whole draft is masked and saved again.
            extend = False
            masked = mask("".join(pieces) + text, secrets)
        with self._database.writing(BUSY_SECONDS if wait_for_lock else _SHORT_WAIT_SECONDS) as db:
            if not extend:
                self._delete_draft(db, slot)
            if masked:
                db.execute(
                    "INSERT INTO drafts (session, slot, text) VALUES (?, ?, ?)", (self._id, slot, masked)
                )
        pieces.append(text)
        self._draft_pieces[slot] = pieces

    def drafts(self) -> dict[str, str]:
        """The text of each saved draft, by slot."""
        pieces_by_slot: dict[str, list[str]] = {}
        with self._database.reading() as db:
            query = "SELECT slot, text FROM drafts WHERE session = ? ORDER BY id"
            for slot, text in db.execute(query, (self._id,)):
                pieces_by_slot.setdefault(slot, []).append(text)
        return {slot: "".join(pieces) for slot, pieces in pieces_by_slot.items()}

    def close(self) -> None:
        """Release the session's lock, so that another Otto can open it."""
        if self._lock:
            self._lock.release()
            self._lock = None

    def _take_lock(self) -> None:
        if not self._lock:
            self._lock = SessionLock(self._locks, self._id)

    def _saved_title(self, db: sqlite3.Connection) -> str:
        return str(db.execute("SELECT title FROM sessions WHERE id = ?", (self._id,)).fetchone()[0])

    def _delete_draft(self, db: sqlite3.Connection, slot: str) -> None:
        db.execute("DELETE FROM drafts WHERE session = ? AND slot = ?", (self._id, slot))


def _title_from(entry: Entry) -> str:
    """The title that a session would get from this entry.

    A session can start with a prompt, or with a shell command that the user typed as `!command`.
    """
    if entry.kind == "prompt":
        return one_line(entry.body["text"], AUTO_TITLE_CHARS)
    if entry.kind == "note" and "command" in entry.body:
        return one_line(entry.body["name"], AUTO_TITLE_CHARS)
    return ""


def _workspace_after(entry: Entry, workspace_before: str | None) -> str | None:
    if entry.kind == "prompt" or entry.kind == "context":
        return entry.body["workspace"]
    if entry.kind == "note" and "command" in entry.body:
        return entry.body["workspace"]
    return workspace_before
