"""Exclusive locks that work between processes and between threads."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from otto.core.errors import ConfigError

# How long `file_lock` waits for another holder to release the lock.
WAIT_SECONDS = 15.0


class LockBusy(Exception):
    """Another process or thread holds the lock."""


class LockUnusable(Exception):
    """The lock's file can't be created or opened. The message is the cause."""


class ExclusiveLock:
    """A lock that is held from construction until `release`. Raises `LockBusy` or `LockUnusable`.

    It is an exclusive transaction on an empty SQLite file. That works the same way on every operating system
    and between threads, and the lock is released when its process ends, even by a kill.
    """

    def __init__(self, file: Path, wait_seconds: float, *, any_thread: bool = False) -> None:
        """With `any_thread`, another thread may release the lock."""
        # The TUI imports this module before its first frame, which must not wait for sqlite3 to load.
        import sqlite3

        from otto.storage.sqlite import is_busy, open_database

        def acquire(db: sqlite3.Connection) -> None:
            db.execute("PRAGMA journal_mode = OFF")
            db.execute("BEGIN EXCLUSIVE")

        try:
            self._connection = open_database(file, acquire, busy_seconds=wait_seconds, any_thread=any_thread)
        except sqlite3.Error as error:
            if is_busy(error):
                raise LockBusy from error
            raise LockUnusable(str(error)) from error

    def release(self) -> None:
        self._connection.close()


@contextmanager
def file_lock(path: Path) -> Iterator[None]:
    """Keep other Otto processes out while the caller reads, changes and saves `path`.

    The lock is a separate file beside `path`, because saving replaces `path` itself. Raises `ConfigError`.
    """
    target = Path(os.path.realpath(path))
    lock_file = target.with_name(f".{target.name}.lock")
    try:
        lock_file.parent.mkdir(0o700, parents=True, exist_ok=True)
        lock = ExclusiveLock(lock_file, WAIT_SECONDS)
    except LockBusy:
        raise ConfigError(f"{path}: another Otto is changing it. Try again.") from None
    except (OSError, LockUnusable) as error:
        raise ConfigError(
            f"{path}: can't be saved, as {lock_file.name} can't be used ({error}). "
            "Check the folder's permissions and free space."
        ) from None
    try:
        yield
    finally:
        lock.release()
