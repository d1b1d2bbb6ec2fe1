"""Finds what deleted sessions had saved outside the log, by searching the JSON of their entries."""

import json
import re
import sqlite3
from collections.abc import Collection
from dataclasses import dataclass, field

from otto.sessions.entry_rows import BODY_SQL

# These are matched in an entry's stored JSON. Quotes inside a text are escaped there, so only fields match.
_DIGEST = re.compile(r'"digest": ?"([0-9a-f]{64})"')
_WORKSPACE = re.compile(r'"workspace": ?("(?:[^"\\]|\\.)*")')
_PASTED_IMAGE = re.compile(r"otto-paste-[a-z0-9_]+\.png")

_IN_LIST = "IN (SELECT value FROM json_each(?))"


@dataclass(frozen=True)
class Leftovers:
    """What deleted sessions used and no remaining session does."""

    sessions: set[str]
    workspaces: set[str]
    # The hashes of the copies of files that undo keeps: the copies that can be deleted, and those that
    # remaining sessions still need.
    digests: set[str]
    kept_digests: set[str]
    # The names of files in the system's temp folder.
    pasted_images: set[str]


@dataclass
class _EntryReferences:
    """The things outside the log that some entries refer to."""

    workspaces: set[str] = field(default_factory=set)
    digests: set[str] = field(default_factory=set)
    pasted_images: set[str] = field(default_factory=set)


def find_leftovers(db: sqlite3.Connection, deleted: Collection[str], entry_ids: list[int]) -> Leftovers:
    """Find what only the `deleted` sessions used.

    `entry_ids` are the entries that are about to be removed.
    """
    removed = _find_references(db, _IN_LIST, entry_ids)
    kept = _find_references(db, f"NOT {_IN_LIST}", entry_ids)
    # A deleted session's export may have been imported again under the same id.
    sessions = set(deleted) - {session for (session,) in db.execute("SELECT id FROM sessions")}
    for session, draft in db.execute("SELECT session, text FROM drafts"):
        references = removed if session in sessions else kept
        references.pasted_images.update(_PASTED_IMAGE.findall(draft))
    return Leftovers(
        sessions=sessions,
        workspaces=removed.workspaces - kept.workspaces,
        digests=removed.digests - kept.digests,
        kept_digests=kept.digests,
        pasted_images=removed.pasted_images - kept.pasted_images,
    )


def digests_in(stored: str) -> list[str]:
    """Every file hash (`digest` field) in an entry's stored JSON."""
    return _DIGEST.findall(stored)


def _find_references(db: sqlite3.Connection, id_condition: str, entry_ids: list[int]) -> _EntryReferences:
    query = f"SELECT kind, coalesce({BODY_SQL}, '') FROM entries WHERE id {id_condition} AND kind <> 'reply'"
    references = _EntryReferences()
    workspaces_as_json = set()
    for kind, stored in db.execute(query, (json.dumps(entry_ids),)):
        references.digests.update(digests_in(stored))
        if kind in ("prompt", "context", "note"):
            workspaces_as_json.update(_WORKSPACE.findall(stored))
            references.pasted_images.update(_PASTED_IMAGE.findall(stored))
    references.workspaces.update(map(json.loads, workspaces_as_json))
    return references
