"""A SQLite file for data that can be computed again. A damaged file is deleted and rebuilt."""

import asyncio
import hashlib
import os
import sqlite3
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from otto.storage.sqlite import enable_wal, is_busy, open_database, remove_wal_files

# When a cache is opened, cache files are deleted to keep within these limits: the size of one file, the size
# of them all, and the time since a file was last opened.
MAX_FILE_BYTES = 512 * 1024**2
MAX_FOLDER_BYTES = 1024**3
MAX_AGE_DAYS = 30

_SECONDS_PER_DAY = 24 * 60 * 60
# How long a statement waits for another process's lock.
_BUSY_SECONDS = 5.0
# After this many failures in a row, a database in memory is used instead.
_ATTEMPTS_ON_DISK = 2

T = TypeVar("T")


def short_digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


class CacheDatabase:
    """One cache file, used on a thread of its own.

    `name` includes the version of the format, and `key` identifies the workspace. `resets` counts the
    errors after which the cache was opened again, so a caller can tell that it may have been emptied.
    """

    def __init__(self, folder: Path, name: str, key: str, schema: str) -> None:
        self.resets = 0
        self._file = folder / "code" / f"{name}-{short_digest(key.encode(errors='surrogatepass'))}.db"
        self._schema = schema
        self._db: sqlite3.Connection | None = None
        self._thread = ThreadPoolExecutor(1, "otto-code")

    async def run(self, job: Callable[[sqlite3.Connection], T]) -> T:
        """Run `job` in a transaction. After an error it is run again, possibly on an empty database."""
        return await asyncio.wrap_future(self._thread.submit(self._run, job))

    async def close(self) -> None:
        closed = self._thread.submit(self._close)
        self._thread.shutdown(wait=False)
        await asyncio.wrap_future(closed)

    def _run(self, job: Callable[[sqlite3.Connection], T]) -> T:
        for _ in range(_ATTEMPTS_ON_DISK):
            try:
                with self._db or self._open() as db:
                    return job(db)
            except (sqlite3.Error, OSError) as error:
                self._close()
                self.resets += 1
                # A file that another process has locked is not damaged.
                if not is_busy(error):
                    _remove(self._file)
        with self._connect(":memory:") as db:
            return job(db)

    def _open(self) -> sqlite3.Connection:
        self._file.parent.mkdir(0o700, parents=True, exist_ok=True)
        _prune_folder(self._file)
        db = self._connect(self._file)
        os.utime(self._file)
        return db

    def _connect(self, file: Path | str) -> sqlite3.Connection:
        self._db = open_database(file, self._prepare, busy_seconds=_BUSY_SECONDS, isolation_level="IMMEDIATE")
        return self._db

    def _prepare(self, db: sqlite3.Connection) -> None:
        # A cache works in either journal mode, so it doesn't wait for another process that is switching the
        # mode.
        with suppress(sqlite3.OperationalError):
            enable_wal(db, wait_seconds=0)
        db.executescript(f"PRAGMA synchronous = NORMAL; BEGIN IMMEDIATE; {self._schema}; COMMIT")

    def _close(self) -> None:
        if self._db:
            self._db.close()
            self._db = None


def _prune_folder(current: Path) -> None:
    """Delete the caches beside `current` that are too old or don't fit, least recently used first.

    `current` itself is deleted only if it is over the limit for one file.
    """
    statuses: dict[Path, os.stat_result] = {}
    for file in current.parent.glob("*.db"):
        with suppress(OSError):
            statuses[file] = file.stat()
    total = 0
    for file in sorted(statuses, key=lambda file: (file == current, statuses[file].st_mtime), reverse=True):
        size = statuses[file].st_size
        is_expired = time.time() - statuses[file].st_mtime > MAX_AGE_DAYS * _SECONDS_PER_DAY
        is_surplus = file != current and (is_expired or total + size > MAX_FOLDER_BYTES)
        if size > MAX_FILE_BYTES or is_surplus:
            _remove(file)
        else:
            total += size


def _remove(file: Path) -> None:
    with suppress(OSError):
        file.unlink()
    remove_wal_files(file)
