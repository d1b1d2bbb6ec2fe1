"""Copies a database to a backup file, such as otto.db.v2.bak, before it is upgraded."""

import itertools
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from otto.core.errors import StoreError
from otto.storage.disk_space import DISK_FULL_ERRNOS, disk_space_advice


@contextmanager
def backed_up(file: Path, version: int) -> Iterator[None]:
    """Make a backup, and then run the block that upgrades the file. The caller must hold the write lock.

    A failed upgrade rolls back, so its backup is not needed and is deleted.
    """
    backup = _unused_backup_path(file, version)
    _copy_database(file, backup)
    try:
        yield
    except Exception:
        with suppress(OSError):
            backup.unlink()
        raise


def backups_of(file: Path) -> list[Path]:
    """Every backup that an upgrade of this database has left."""
    return list(file.parent.glob(f"{file.name}.v*.bak"))


def _unused_backup_path(file: Path, version: int) -> Path:
    suffixes = itertools.chain([""], (f"-{number}" for number in itertools.count(2)))
    paths = (file.with_name(f"{file.name}.v{version}{suffix}.bak") for suffix in suffixes)
    return next(path for path in paths if not path.exists())


def _copy_database(file: Path, backup: Path) -> None:
    """Copy under a temporary name first, so that a backup is never half written."""
    partial = file.with_name(f"{file.name}.partial")
    try:
        partial.unlink(missing_ok=True)
        partial.touch(0o600)
        # The caller's connection is in a write transaction, and so can't be the source of a backup.
        with closing(sqlite3.connect(file)) as source, closing(sqlite3.connect(partial)) as target:
            target.execute("PRAGMA journal_mode = OFF")
            source.backup(target)
        partial.replace(backup)
    except OSError as error:
        fix = "Check its folder's permissions."
        if error.errno in DISK_FULL_ERRNOS:
            fix = disk_space_advice(file.parent)
        raise StoreError(
            f"{file} needs upgrading, and can't be backed up first ({error.strerror}). "
            f"It was left as it is. {fix}"
        ) from error
    finally:
        with suppress(OSError):
            partial.unlink()
