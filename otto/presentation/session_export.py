"""Saving a session to a file: as JSON, which can be imported again, or as Markdown for reading."""

from pathlib import Path

from otto.presentation.session_markdown import to_markdown
from otto.sessions.archive import FORMAT, SessionArchive
from otto.sessions.exporting import to_json
from otto.storage.exports import save_export

_MARKDOWN_SUFFIXES = (".md", ".markdown")


def write_export(archive: SessionArchive, file: Path) -> None:
    """Write the session to `file`, in the format that the file's extension names."""
    render = to_markdown if file.suffix.lower() in _MARKDOWN_SUFFIXES else to_json
    save_export(file, FORMAT, "a session export", render(archive))
