"""A whole session apart from any database: what is exported, and what an import adds."""

import json
import re
import sqlite3
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from otto.config.project_secrets import ProjectSecrets
from otto.core.entries import Entry, stored_form
from otto.core.text import one_line
from otto.masking.known_secrets import KnownSecrets, with_more_secrets
from otto.masking.masker import mask, mask_entry
from otto.sessions import spans
from otto.sessions.entry_rows import read_branch, write_entry
from otto.sessions.session_rows import (
    AUTO_TITLE_CHARS,
    SessionSummary,
    new_session_id,
    read_summary,
    recompute_totals,
)

FORMAT = "otto-session"
VERSION = 2
MAX_BYTES = 256 * 1024 * 1024

# An id names files, so one from outside is used only if Otto could have made it.
_ID = re.compile("[0-9a-f]{32}")


@dataclass(frozen=True)
class SessionArchive:
    session: SessionSummary
    entries: Sequence[Entry]

    def masked(self, secrets: Collection[str]) -> "SessionArchive":
        """An entry can hold a value that Otto didn't know for a secret when it was stored."""
        if workspace := self.session.workspace:
            secrets = with_more_secrets(secrets, self._known_in(Path(workspace)))
        path = [_masked_entry(entry, secrets) for entry in self.entries]
        return SessionArchive(replace(self.session, title=self._masked_title(path, secrets)), path)

    def _known_in(self, workspace: Path) -> KnownSecrets:
        """The secrets that the session's workspace holds now."""
        project = ProjectSecrets(lambda: [workspace])
        project.refresh(thorough=True)
        results = (json.loads(entry.stored)["text"] for entry in self.entries if entry.kind == "tool_result")
        project.look_for_keys_in("\n".join(results))
        return project.known

    def _masked_title(self, masked_path: Sequence[Entry], secrets: Collection[str]) -> str:
        """A title that was cut from the first message can end in the middle of a secret."""
        title = self.session.title
        for entry, masked in zip(self.entries, masked_path, strict=True):
            if entry.kind == "prompt":
                if title == one_line(entry.body["text"], AUTO_TITLE_CHARS):
                    return one_line(masked.body["text"], AUTO_TITLE_CHARS)
                break
        return mask(title, secrets)


def _masked_entry(entry: Entry, secrets: Collection[str]) -> Entry:
    # `entry.body` would keep every parsed body in memory.
    body = json.loads(entry.stored)
    masked = mask_entry(body, secrets)
    return entry if masked == body else replace(entry, stored=stored_form(masked))


def read_archive(db: sqlite3.Connection, session: str) -> SessionArchive:
    summary = read_summary(db, session)
    (head,) = db.execute("SELECT head FROM sessions WHERE id = ?", (session,)).fetchone()
    return SessionArchive(summary, read_branch(db, head))


def write_archive(db: sqlite3.Connection, archive: SessionArchive) -> str:
    """Returns the session's id: a new one if its own is taken."""
    about, head, first = archive.session, None, 0
    session = about.id
    if not _ID.fullmatch(session) or db.execute("SELECT 1 FROM sessions WHERE id = ?", (session,)).fetchone():
        session = new_session_id()
    for entry in archive.entries:
        head = write_entry(db, session, head, entry.kind, entry.body, entry.at)
        first = first or head.id
    if head:
        spans.add(db, session, first, head.id, session)
    # A date in the future would make it `last` until then.
    times = (about.created_at, min(about.updated_at, time.time()))
    db.execute(
        "INSERT INTO sessions (id, title, workspace, head, turns, created_at, updated_at, named)"
        " VALUES (?, ?, ?, ?, ?, ?, ?, 1)",
        (session, about.title, about.workspace, head and head.id, head.turn if head else 0, *times),
    )
    recompute_totals(db, session, archive.entries)
    return session
