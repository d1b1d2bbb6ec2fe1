"""The copy that is made before a database is upgraded."""

import errno
import itertools
import json
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from otto.core.errors import StoreError
from otto.storage.disk_space import DISK_FULL_ERRNOS, disk_space_advice


@contextmanager
def backed_up(file: Path, version: int) -> Iterator[None]:
    """Hold the write lock around this. A failed upgrade rolls back, so its copy is dropped."""
    names = (f"{file.name}.v{version}{f'-{n}' if n > 1 else ''}.bak" for n in itertools.count(1))
    backup = next(path for path in map(file.with_name, names) if not path.exists())
    _copy(file, backup)
    try:
        yield
    except Exception:
        with suppress(OSError):
            backup.unlink()
        raise


def remove_sessions(file: Path, sessions: Sequence[str], entries: Sequence[int]) -> list[OSError]:
    """Take deleted sessions out of every backup, where they have the same ids. Returns what went wrong."""
    failures = []
    for backup in file.parent.glob(f"{file.name}.v*.bak"):
        try:
            with closing(sqlite3.connect(backup)) as db:
                _remove_rows(db, json.dumps(sessions), json.dumps(entries))
        except sqlite3.Error as error:
            failures.append(OSError(errno.EIO, str(error), str(backup)))
    return failures


def _remove_rows(db: sqlite3.Connection, sessions: str, entries: str) -> None:
    chosen = "IN (SELECT value FROM json_each(?))"
    db.execute("PRAGMA secure_delete = ON")
    with db:
        db.execute(f"DELETE FROM sessions WHERE id {chosen}", (sessions,))
        db.execute(f"DELETE FROM drafts WHERE session {chosen}", (sessions,))
        db.execute(f"DELETE FROM entries WHERE id {chosen}", (entries,))
        if not db.total_changes:
            return
        db.execute("DELETE FROM blobs WHERE sha256 NOT IN (SELECT blob FROM entries WHERE blob NOT NULL)")
        # Some version 1 files have a search index. The upgrade builds it again.
        for (table,) in db.execute(
            "SELECT name FROM sqlite_master WHERE name IN ('passages', 'vectors')"
        ).fetchall():
            db.execute(f"DELETE FROM {table}")
            if table == "passages":
                db.execute("INSERT INTO passages (passages) VALUES ('rebuild')")
    db.execute("VACUUM")


def _copy(file: Path, backup: Path) -> None:
    partial = file.with_name(f"{file.name}.partial")
    try:
        partial.unlink(missing_ok=True)
        partial.touch(0o600)
        # A connection that is in a write transaction can't be a backup's source.
        with closing(sqlite3.connect(file)) as source, closing(sqlite3.connect(partial)) as target:
            target.execute("PRAGMA journal_mode = OFF")
            source.backup(target)
        partial.replace(backup)
    except OSError as error:
        fix = (
            disk_space_advice(file.parent)
            if error.errno in DISK_FULL_ERRNOS
            else "Check its folder's permissions."
        )
        raise StoreError(
            f"{file} needs upgrading, and can't be backed up first ({error.strerror}). "
            f"It was left as it is. {fix}"
        ) from error
    finally:
        with suppress(OSError):
            partial.unlink()
