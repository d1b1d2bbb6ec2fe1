"""A SQLite file for what can be computed again. Damage costs time, and never an answer."""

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

FILE_BYTES = 512 * 1024**2
FOLDER_BYTES = 1024**3
KEPT_DAYS = 30

_BUSY_SECONDS = 5.0

T = TypeVar("T")


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


class CacheDatabase:
    """`name` carries the format's version, and `key` says whose it is. `resets` counts fresh starts."""

    def __init__(self, folder: Path, name: str, key: str, schema: str) -> None:
        self.resets = 0
        self._file = folder / "code" / f"{name}-{digest(key.encode(errors='surrogatepass'))}.db"
        self._schema = schema
        self._db: sqlite3.Connection | None = None
        self._thread = ThreadPoolExecutor(1, "otto-code")

    async def run(self, job: Callable[[sqlite3.Connection], T]) -> T:
        """The job may be run again, on an empty database."""
        return await asyncio.wrap_future(self._thread.submit(self._run, job))

    async def close(self) -> None:
        closed = self._thread.submit(self._close)
        self._thread.shutdown(wait=False)
        await asyncio.wrap_future(closed)

    def _run(self, job: Callable[[sqlite3.Connection], T]) -> T:
        for _ in range(2):
            try:
                with self._db or self._open() as db:
                    return job(db)
            except (sqlite3.Error, OSError) as error:
                self._close()
                self.resets += 1
                # A file that another process holds is sound.
                if getattr(error, "sqlite_errorcode", 0) & 0xFF != sqlite3.SQLITE_BUSY:
                    _remove(self._file)
        with self._connect(":memory:") as db:
            return job(db)

    def _open(self) -> sqlite3.Connection:
        self._file.parent.mkdir(0o700, parents=True, exist_ok=True)
        _prune(self._file)
        db = self._connect(self._file)
        os.utime(self._file)
        return db

    def _connect(self, file: Path | str) -> sqlite3.Connection:
        self._db = sqlite3.connect(file, timeout=_BUSY_SECONDS, isolation_level="IMMEDIATE")
        # SQLite doesn't wait for another process that is changing the mode too, and either will do.
        with suppress(sqlite3.OperationalError):
            self._db.execute("PRAGMA journal_mode = WAL")
        self._db.executescript(f"PRAGMA synchronous = NORMAL; BEGIN IMMEDIATE; {self._schema}; COMMIT")
        return self._db

    def _close(self) -> None:
        if self._db:
            self._db.close()
            self._db = None


def _prune(own: Path) -> None:
    """The files used longest ago go first."""
    found = []
    for file in own.parent.glob("*.db"):
        with suppress(OSError):
            status = file.stat()
            found.append((file == own, status.st_mtime, status.st_size, file))
    total = 0
    for is_own, used, size, file in sorted(found, reverse=True):
        spare = total + size > FOLDER_BYTES or time.time() - used > KEPT_DAYS * 86400
        if size > FILE_BYTES or (spare and not is_own):
            _remove(file)
        else:
            total += size


def _remove(file: Path) -> None:
    for end in ("", "-wal", "-shm"):
        with suppress(OSError):
            file.with_name(file.name + end).unlink()
