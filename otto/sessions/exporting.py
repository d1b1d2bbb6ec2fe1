"""The JSON form of an exported session, which can be imported again."""

import json
from collections.abc import Iterator

from otto.sessions.archive import FORMAT, VERSION, SessionArchive

_OPENING = f'{{"format": "{FORMAT}"'


def to_json(archive: SessionArchive) -> Iterator[str]:
    """One entry a line, each body exactly as it is stored."""
    names = ("id", "title", "workspace", "created_at", "updated_at")
    about = json.dumps({name: getattr(archive.session, name) for name in names})
    yield f'{_OPENING}, "version": {VERSION},\n"session": {about},\n"entries": ['
    for place, entry in enumerate(archive.entries):
        yield ",\n" if place else "\n"
        yield f'{{"kind": "{entry.kind}", "at": {entry.at!r}, "body": {entry.stored}}}'
    yield "\n]}\n"
