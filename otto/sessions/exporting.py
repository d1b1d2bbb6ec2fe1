"""Writes a session as a JSON export, which `otto.sessions.importing` can read again."""

import json
from collections.abc import Iterator

from otto.sessions.archive import FORMAT, VERSION, SessionArchive

_SESSION_FIELDS = ("id", "title", "workspace", "created_at", "updated_at")


def to_json(archive: SessionArchive) -> Iterator[str]:
    """The export's text, in pieces. Each entry has a line of its own, with its body exactly as stored."""
    session = json.dumps({name: getattr(archive.session, name) for name in _SESSION_FIELDS})
    yield f'{{"format": "{FORMAT}", "version": {VERSION},\n"session": {session},\n"entries": ['
    for index, entry in enumerate(archive.entries):
        yield ",\n" if index else "\n"
        yield f'{{"kind": "{entry.kind}", "at": {entry.at!r}, "body": {entry.stored}}}'
    yield "\n]}\n"
