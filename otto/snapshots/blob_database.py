"""The SQLite file of the blob store, where undo keeps the saved content of files.

A *blob* is the saved content of one file, and its *digest* is the hash by which it is found. The database is
opened on first use, and made again if it is deleted or damaged.
"""

import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from otto.storage.sqlite import execute_with_retries, open_database, remove_wal_files

# A new schema version that only adds tables keeps the file's name, because an older Otto can go on using the
# file.
FILE_NAME = "shelf-1.db"
VERSION = 2
# Adds an item, or records that it is still needed, which delays its pruning. The parameters are a digest, a
# size and a time.
UPSERT_ITEM = "INSERT INTO items VALUES (NULL, ?1, ?2, ?3) ON CONFLICT (digest) DO UPDATE SET needed = ?3"

# How long a statement waits for another process's lock.
_BUSY_SECONDS = 10.0
# items:    every blob, with the time when it was last needed.
# contents: the bytes of the blobs that are stored in the database.
# files:    the blobs that are stored as files. `shared` is true for a hard link or a clone.
# aliases:  for a copy of a file that is too large to hash, the digest of the original.
# labels:   named values, such as the epoch and the digest of each saved snapshot.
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
    """The blob store can't be used at the moment. The message is the cause."""


class BlobDatabase:
    """A connection to the blob store's database, which threads use one at a time."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._file = folder / FILE_NAME
        self._lock = threading.RLock()
        self._db: sqlite3.Connection | None = None
        self._inode = 0

    def exists(self) -> bool:
        return os.path.exists(self._file)  # noqa: PTH110 (Path raises without permission)

    def create_folder(self, folder: Path) -> None:
        """Make a folder of the store, and the folders above it, so that other users can't read them."""
        for path in dict.fromkeys((self._folder.parent, self._folder, folder)):
            path.mkdir(0o700, parents=True, exist_ok=True)

    def close(self) -> None:
        with self._lock:
            if self._db:
                self._db.close()
                self._db = None

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """Use the connection in a write transaction. Raises `BlobStoreError`."""
        with self.open() as db, db:
            db.execute("BEGIN IMMEDIATE")
            yield db

    @contextmanager
    def open(self) -> Iterator[sqlite3.Connection]:
        """Use the connection outside a transaction. Raises `BlobStoreError`."""
        with self._lock:
            try:
                yield self._connection()
            except OSError as error:
                raise BlobStoreError(error.strerror or str(error)) from error
            except sqlite3.Error as error:
                if getattr(error, "sqlite_errorcode", 0) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                    self._move_damaged_file_away()
                raise BlobStoreError(str(error)) from error

    def _move_damaged_file_away(self) -> None:
        self.close()
        with suppress(OSError):
            self._file.replace(self._file.with_suffix(".damaged"))
            remove_wal_files(self._file)

    def _connection(self) -> sqlite3.Connection:
        # The inode is checked because an open connection would go on writing to a file that was deleted.
        with suppress(FileNotFoundError):
            if self._db and self._file.stat().st_ino == self._inode:
                return self._db
        self.close()
        self.create_folder(self._folder)
        # Closing any descriptor of a file drops this process's locks on it, so an existing one isn't opened.
        with suppress(FileExistsError):
            self._file.touch(0o600, exist_ok=False)
        self._db = open_database(self._file, self._prepare, busy_seconds=_BUSY_SECONDS, any_thread=True)
        return self._db

    def _prepare(self, db: sqlite3.Connection) -> None:
        db.executescript(
            "PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = 8388608; PRAGMA cache_size = -16384;"
            "PRAGMA secure_delete = FAST"
        )
        if db.execute("PRAGMA user_version").fetchone()[0] < VERSION:
            script = f"PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = WAL; {_SCHEMA}"
            execute_with_retries(db, script, _BUSY_SECONDS)
        self._inode = self._file.stat().st_ino
