"""A whole session in memory, apart from any database. It is what is exported and imported."""

import json
import re
import sqlite3
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from otto.config.project_secrets import ProjectSecrets
from otto.core.entries import Entry, make_entry, stored_form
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

# The `format` and `version` fields of an export, and the size of the largest one that can be imported.
FORMAT = "otto-session"
VERSION = 3
MAX_BYTES = 256 * 1024 * 1024

# A session's id becomes part of file names, so an imported id is kept only if Otto could have made it.
_SESSION_ID = re.compile("[0-9a-f]{32}")


@dataclass(frozen=True)
class SessionArchive:
    """A session's row in the `sessions` table, and all of its entries."""

    session: SessionSummary
    entries: Sequence[Entry]

    def masked(self, secrets: Collection[str]) -> "SessionArchive":
        """A copy with secrets masked again.

        Otto may have learned of a secret only after an entry was stored.
        """
        if workspace := self.session.workspace:
            secrets = with_more_secrets(secrets, self._workspace_secrets(Path(workspace)))
        entries = [_masked_entry(entry, secrets) for entry in self.entries]
        return SessionArchive(replace(self.session, title=self._masked_title(entries, secrets)), entries)

    def _workspace_secrets(self, workspace: Path) -> KnownSecrets:
        """The secrets that are in the workspace's files now."""
        project = ProjectSecrets(lambda: [workspace])
        project.refresh(thorough=True)
        outputs = (json.loads(entry.stored)["text"] for entry in self.entries if entry.kind == "tool_result")
        project.look_for_keys_in("\n".join(outputs))
        return project.known

    def _masked_title(self, masked_entries: Sequence[Entry], secrets: Collection[str]) -> str:
        """The title with secrets masked.

        A title that was cut from the first prompt can end inside a secret, so it is cut again from the masked
        prompt.
        """
        title = self.session.title
        for entry, masked in zip(self.entries, masked_entries, strict=True):
            if entry.kind == "prompt" and masked.kind == "prompt":
                if title == one_line(entry.body["text"], AUTO_TITLE_CHARS):
                    return one_line(masked.body["text"], AUTO_TITLE_CHARS)
                break
        return mask(title, secrets)


def _masked_entry(entry: Entry, secrets: Collection[str]) -> Entry:
    # Reading `entry.body` would keep every parsed body in memory.
    body = json.loads(entry.stored)
    masked = mask_entry(body, secrets)
    if masked == body:
        return entry
    return make_entry(entry.id, entry.turn, entry.kind, stored_form(masked), entry.at)


def read_archive(db: sqlite3.Connection, session: str) -> SessionArchive:
    summary = read_summary(db, session)
    (head,) = db.execute("SELECT head FROM sessions WHERE id = ?", (session,)).fetchone()
    return SessionArchive(summary, read_branch(db, head))


def write_archive(db: sqlite3.Connection, archive: SessionArchive) -> str:
    """Add the session, and return its id. It gets a new id if its own is taken or malformed."""
    summary = archive.session
    session = summary.id if _is_usable_id(db, summary.id) else new_session_id()
    head: Entry | None = None
    first_id = 0
    for entry in archive.entries:
        head = write_entry(db, session, parent=head, kind=entry.kind, body=entry.body, at=entry.at)
        first_id = first_id or head.id
    if head:
        spans.add(db, session, first_id, head.id)
    db.execute(
        "INSERT INTO sessions (id, title, workspace, head, turns, created_at, updated_at, named)"
        " VALUES (:id, :title, :workspace, :head, :turns, :created_at, :updated_at, 1)",
        {
            "id": session,
            "title": summary.title,
            "workspace": summary.workspace,
            "head": head.id if head else None,
            "turns": head.turn if head else 0,
            "created_at": summary.created_at,
            # With a date in the future, `--resume last` would choose this session until that date.
            "updated_at": min(summary.updated_at, time.time()),
        },
    )
    recompute_totals(db, session, archive.entries)
    return session


def _is_usable_id(db: sqlite3.Connection, session: str) -> bool:
    if not _SESSION_ID.fullmatch(session):
        return False
    return db.execute("SELECT 1 FROM sessions WHERE id = ?", (session,)).fetchone() is None
