"""Removes the files that deleted sessions saved: long results, piped input, attachments and images.

Each session saves in a folder that is named by its id. A fork can go on using the files of the session that
it was copied from.
"""

import json
import re
import sqlite3
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from otto.sessions.entry_rows import BODY_SQL
from otto.sessions.spans import OrphanedEntry
from otto.storage.folders import remove_tree

# The folder, within a session's own, that has the results of Otto's runs of checks.
RUN_RESULTS_FOLDER = "runs"


def remove_outputs(
    db: sqlite3.Connection, outputs: Path, deleted: Collection[str], orphans: Sequence[OrphanedEntry]
) -> list[OSError]:
    """Remove the files under `outputs` that no remaining entry uses. Returns the errors that it met."""
    removed_ids = {entry.id for entry in orphans}
    failures = []
    for session in {*deleted, *(entry.writer for entry in orphans)}:
        try:
            if (outputs / session).is_dir():
                _remove_unused_files(db, outputs / session, removed_ids)
        except OSError as error:
            failures.append(error)
    return failures


def _remove_unused_files(db: sqlite3.Connection, folder: Path, removed_ids: set[int]) -> None:
    session = folder.name
    # Both sets hold file names and entry ids, as a call's output is named after its entry: 12-refused.txt.
    needed: set[str] = set()
    released: set[str] = set()
    query = f"SELECT id, coalesce({BODY_SQL}, '') FROM entries WHERE session = ?"
    for entry_id, stored in db.execute(query, (session,)):
        names = released if entry_id in removed_ids else needed
        names.update([str(entry_id), *_file_names_in(stored, session)])
    session_exists = db.execute("SELECT 1 FROM sessions WHERE id = ?", (session,)).fetchone()
    if not needed and not session_exists:
        remove_tree(folder)
        return
    # Nothing says which turn a result is from, and a missing one only means that its check runs again.
    if (folder / RUN_RESULTS_FOLDER).is_dir():
        remove_tree(folder / RUN_RESULTS_FOLDER)
    for file in list(folder.iterdir()):
        names = {file.name, file.stem.partition("-")[0]}
        # A session that still exists may be saving a file whose entry isn't written yet.
        may_be_new = session_exists and names.isdisjoint(released)
        if names.isdisjoint(needed) and not may_be_new and not file.is_dir():
            file.unlink(missing_ok=True)


def _file_names_in(stored: str, session: str) -> Iterator[str]:
    """The file names that follow the session's folder in an entry's stored JSON."""
    for name in re.findall(rf"{session}(?:/|\\\\)((?:[\w.-]|\\u[0-9a-f]{{4}})+)", stored):
        with suppress(ValueError):
            yield json.loads(f'"{name}"').rstrip(".")
