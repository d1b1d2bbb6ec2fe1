"""Removing the saved output of deleted sessions: long results, piped input, attachments and images."""

import json
import re
import sqlite3
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from otto.sessions.entry_rows import BODY_SQL
from otto.sessions.spans import OrphanedEntry
from otto.storage.folders import remove_tree


def remove_outputs(
    db: sqlite3.Connection, outputs: Path, deleted: Collection[str], unheld: Sequence[OrphanedEntry]
) -> list[OSError]:
    """Each session saves in a folder of its own. A file stays if an entry that stays has a use for it."""
    going, failures = {entry.id for entry in unheld}, []
    for writer in {*deleted, *(entry.writer for entry in unheld)}:
        try:
            if (outputs / writer).is_dir():
                _thin(db, outputs / writer, going)
        except OSError as error:
            failures.append(error)
    return failures


def _thin(db: sqlite3.Connection, folder: Path, going: set[int]) -> None:
    needed: set[str] = set()
    released: set[str] = set()
    query = f"SELECT id, coalesce({BODY_SQL}, '') FROM entries WHERE session = ?"
    for entry, stored in db.execute(query, (folder.name,)):
        (released if entry in going else needed).update([str(entry), *_files_named(stored, folder.name)])
    # A session that still exists may be saving a file whose entry isn't written yet.
    exists = db.execute("SELECT 1 FROM sessions WHERE id = ?", (folder.name,)).fetchone()
    if not (needed or exists):
        remove_tree(folder)
        return
    for file in list(folder.iterdir()):
        # A call's output is named after the call's entry, as 12.txt or 12-refused.txt.
        names = {file.name, file.stem.partition("-")[0]}
        if names.isdisjoint(needed) and not (exists and names.isdisjoint(released)) and not file.is_dir():
            file.unlink(missing_ok=True)


def _files_named(stored: str, writer: str) -> Iterable[str]:
    """The names that follow the writer's folder in an entry's stored JSON."""
    for name in re.findall(rf"{writer}(?:/|\\\\)((?:[\w.-]|\\u[0-9a-f]{{4}})+)", stored):
        with suppress(ValueError):
            yield json.loads(f'"{name}"').rstrip(".")
