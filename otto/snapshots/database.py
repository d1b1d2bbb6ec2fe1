"""The shelf's SQLite file: opened when first needed, and again if it is deleted or damaged."""

import os
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

# A version that only adds tables keeps the file's name, as an older Otto can go on using it.
FILE_NAME = "shelf-1.db"
VERSION = 2
# Given a digest, a size and the time, it adds the item or puts it last in line for pruning.
NEEDED_NOW = "INSERT INTO items VALUES (NULL, ?1, ?2, ?3) ON CONFLICT (digest) DO UPDATE SET needed = ?3"

_BUSY_SECONDS = 10.0
# `files` marks the items whose content is a file, and `aliases` gives copies of huge files their digest.
_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS items (id INTEGER PRIMARY KEY, digest TEXT UNIQUE, size INTEGER, needed INTEGER);
CREATE TABLE IF NOT EXISTS contents (id INTEGER PRIMARY KEY, data BLOB);
CREATE TABLE IF NOT EXISTS labels (name TEXT PRIMARY KEY, value TEXT);
CREATE TABLE IF NOT EXISTS files (id INTEGER PRIMARY KEY, shared INTEGER);
CREATE TABLE IF NOT EXISTS aliases (identity TEXT PRIMARY KEY, digest TEXT);
INSERT OR IGNORE INTO labels VALUES ('epoch', hex(randomblob(8)));
PRAGMA user_version = {VERSION};
COMMIT;
"""


class BlobStoreError(Exception):
    """The store can't be used just now."""


class BlobDatabase:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._file = folder / FILE_NAME
        self._lock = threading.RLock()
        self._db: sqlite3.Connection | None = None
        self._inode = 0

    def exists(self) -> bool:
        return os.path.exists(self._file)  # noqa: PTH110 (Path raises without permission)

    def create_folder(self, folder: Path) -> None:
        """Make a folder of the store, and those above it, closed to other users."""
        for each in dict.fromkeys((self._folder.parent, self._folder, folder)):
            each.mkdir(0o700, parents=True, exist_ok=True)

    def close(self) -> None:
        with self._lock:
            if self._db:
                self._db.close()
                self._db = None

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        with self.open() as db, db:
            db.execute("BEGIN IMMEDIATE")
            yield db

    @contextmanager
    def open(self) -> Iterator[sqlite3.Connection]:
        with self._lock:
            try:
                yield self._connection()
            except OSError as error:
                raise BlobStoreError(error.strerror or str(error)) from error
            except sqlite3.Error as error:
                if getattr(error, "sqlite_errorcode", 0) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                    self.close()
                    with suppress(OSError):
                        self._file.replace(self._file.with_suffix(".damaged"))
                        for suffix in (".db-wal", ".db-shm"):
                            self._file.with_suffix(suffix).unlink(missing_ok=True)
                raise BlobStoreError(str(error)) from error

    def _connection(self) -> sqlite3.Connection:
        # An open connection would go on writing to a file that the person has deleted.
        with suppress(FileNotFoundError):
            if self._db and self._file.stat().st_ino == self._inode:
                return self._db
        self.close()
        self.create_folder(self._folder)
        # Closing any descriptor of a file drops this process's locks on it, so an existing one isn't opened.
        with suppress(FileExistsError):
            self._file.touch(0o600, exist_ok=False)
        db = sqlite3.connect(self._file, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False)
        try:
            _prepare(db)
            self._inode = self._file.stat().st_ino
        except BaseException:
            db.close()
            raise
        self._db = db
        return db


def _prepare(db: sqlite3.Connection) -> None:
    db.executescript(
        "PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = 8388608; PRAGMA cache_size = -16384;"
        "PRAGMA secure_delete = FAST"
    )
    deadline = time.monotonic() + _BUSY_SECONDS
    while db.execute("PRAGMA user_version").fetchone()[0] < VERSION:
        try:
            db.executescript(f"PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = WAL; {_SCHEMA}")
        except sqlite3.OperationalError as error:
            # Changing the journal mode doesn't wait for another process.
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            db.rollback()
            time.sleep(0.005)
