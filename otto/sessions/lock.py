"""One writer per session."""

import sqlite3
from contextlib import suppress
from pathlib import Path

from otto.core.errors import SessionBusy, StoreError
from otto.sessions.database import primary_code
from otto.storage.disk_space import disk_space_advice, is_full


class SessionLock:
    """An exclusive transaction on an empty SQLite file.

    That works alike on every system and between threads, and ends with its process however it dies.
    """

    def __init__(self, folder: Path, session: str) -> None:
        self._file = folder / session
        try:
            folder.mkdir(exist_ok=True)
            self._connection = sqlite3.connect(self._file, timeout=0, isolation_level=None)
        except (OSError, sqlite3.Error) as error:
            raise _unusable(folder) from error
        try:
            self._connection.execute("PRAGMA journal_mode = OFF")
            self._connection.execute("BEGIN EXCLUSIVE")
        except sqlite3.Error as error:
            self.release()
            busy = primary_code(error) == sqlite3.SQLITE_BUSY
            raise (SessionBusy(session) if busy else _unusable(folder)) from error

    def release(self) -> None:
        self._connection.close()

    def discard(self) -> None:
        """Only for a session that is gone: a live one's next two openers could lock different files."""
        self.release()
        with suppress(OSError):
            self._file.unlink()


def _unusable(folder: Path) -> StoreError:
    if is_full(folder.parent):
        return StoreError(
            f"Otto can't write in {folder}: the disk is full. {disk_space_advice(folder.parent)}"
        )
    return StoreError(f"Otto can't write in {folder}. Check its permissions and the disk's free space.")
