"""What deleted sessions had saved outside the log, as their entries name it."""

import json
import re
import sqlite3
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from otto.sessions.entry_rows import BODY_SQL

# These are matched in an entry's stored JSON. Quotes inside a text are escaped there, so only fields match.
_DIGEST = re.compile(r'"digest": ?"([0-9a-f]{64})"')
_WORKSPACE = re.compile(r'"workspace": ?("(?:[^"\\]|\\.)*")')
_PASTED_IMAGE = re.compile(r"otto-paste-[a-z0-9_]+\.png")

_CHOSEN = "IN (SELECT value FROM json_each(?))"


@dataclass(frozen=True)
class Leftovers:
    """What no remaining session uses.

    `digests` name copies of files in undo's store, and `kept_digests` are those that remaining sessions name.
    `pasted_images` are names of files in the system's temp folder.
    """

    sessions: set[str]
    workspaces: set[str]
    digests: set[str]
    kept_digests: set[str]
    pasted_images: set[str]


@dataclass
class _Named:
    workspaces: set[str] = field(default_factory=set)
    digests: set[str] = field(default_factory=set)
    pasted_images: set[str] = field(default_factory=set)


def find_leftovers(db: sqlite3.Connection, deleted: Collection[str], entries: list[int]) -> Leftovers:
    """`entries` are those that are about to be removed."""
    going, staying = _named(_texts(db, _CHOSEN, entries)), _named(_texts(db, f"NOT {_CHOSEN}", entries))
    # An export can have been imported again under the same id.
    sessions = set(deleted) - {session for (session,) in db.execute("SELECT id FROM sessions")}
    for session, draft in db.execute("SELECT session, text FROM drafts"):
        (going if session in sessions else staying).pasted_images.update(_PASTED_IMAGE.findall(draft))
    return Leftovers(
        sessions,
        going.workspaces - staying.workspaces,
        going.digests - staying.digests,
        staying.digests,
        going.pasted_images - staying.pasted_images,
    )


def digests_in(stored: str) -> list[str]:
    """The contents that the states of files in this JSON name."""
    return _DIGEST.findall(stored)


def _texts(db: sqlite3.Connection, which: str, entries: list[int]) -> Iterator[tuple[str, str]]:
    query = f"SELECT kind, coalesce({BODY_SQL}, '') FROM entries WHERE id {which} AND kind <> 'reply'"
    return db.execute(query, (json.dumps(entries),))


def _named(texts: Iterator[tuple[str, str]]) -> _Named:
    named, quoted = _Named(), set()
    for kind, stored in texts:
        named.digests.update(digests_in(stored))
        if kind in ("prompt", "context", "note"):
            quoted.update(_WORKSPACE.findall(stored))
            named.pasted_images.update(_PASTED_IMAGE.findall(stored))
    named.workspaces.update(map(json.loads, quoted))
    return named
