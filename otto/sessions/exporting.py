"""Writing a session to a file: whole as JSON, or for reading as Markdown."""

import json
from collections.abc import Iterator
from pathlib import Path

from otto.sessions.archive import FORMAT, VERSION, Archive
from otto.sessions.markdown import to_markdown
from otto.storage.exports import save_export

_OPENING = f'{{"format": "{FORMAT}"'
_MARKDOWN = (".md", ".markdown")


def to_json(archive: Archive) -> Iterator[str]:
    """One entry a line, each body exactly as it is stored."""
    names = ("id", "title", "workspace", "created_at", "updated_at")
    about = json.dumps({name: getattr(archive.session, name) for name in names})
    yield f'{_OPENING}, "version": {VERSION},\n"session": {about},\n"entries": ['
    for place, entry in enumerate(archive.entries):
        yield ",\n" if place else "\n"
        yield f'{{"kind": "{entry.kind}", "at": {entry.at!r}, "body": {entry.stored}}}'
    yield "\n]}\n"


def write_export(archive: Archive, file: Path) -> None:
    """The extension chooses the format."""
    render = to_markdown if file.suffix.lower() in _MARKDOWN else to_json
    save_export(file, FORMAT, "a session export", render(archive))
