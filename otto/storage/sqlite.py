"""Opening SQLite files and classifying SQLite's errors.

Each store chooses its own pragmas, and decides for itself what to do with a damaged file.
"""

import sqlite3
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Literal

_RETRY_PAUSE_SECONDS = 0.005


def open_database(
    file: Path | str,
    prepare: Callable[[sqlite3.Connection], None],
    *,
    busy_seconds: float,
    isolation_level: Literal["IMMEDIATE"] | None = None,
    any_thread: bool = False,
) -> sqlite3.Connection:
    """Connect to `file` and call `prepare` on the connection, which is closed again if that fails.

    A statement waits up to `busy_seconds` for another process's lock. By default the caller begins its own
    transactions. With `isolation_level="IMMEDIATE"`, the first write begins one.
    """
    db = sqlite3.connect(
        file, timeout=busy_seconds, isolation_level=isolation_level, check_same_thread=not any_thread
    )
    try:
        prepare(db)
    except BaseException:
        db.close()
        raise
    return db


def enable_wal(db: sqlite3.Connection, wait_seconds: float) -> None:
    """Switch the database to write-ahead logging."""
    execute_with_retries(db, "PRAGMA journal_mode = WAL", wait_seconds)


def execute_with_retries(db: sqlite3.Connection, script: str, wait_seconds: float) -> None:
    """Run a script, and run it again for up to `wait_seconds` while the database is locked.

    SQLite doesn't wait for a lock when it changes the journal mode, and two new processes may both do that.
    """
    deadline = time.monotonic() + wait_seconds
    while True:
        try:
            db.executescript(script)
            return
        except sqlite3.OperationalError as error:
            if not is_busy(error) or time.monotonic() >= deadline:
                raise
            db.rollback()
            time.sleep(_RETRY_PAUSE_SECONDS)


def database_bytes(db: sqlite3.Connection) -> int:
    """The size of the database, including pages that are still in the write-ahead log."""
    query = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
    return int(db.execute(query).fetchone()[0])


def remove_wal_files(database: Path) -> None:
    """Delete the two files that SQLite keeps beside a database in WAL mode. Errors are ignored."""
    for suffix in ("-wal", "-shm"):
        with suppress(OSError):
            database.with_name(database.name + suffix).unlink()


def primary_code(error: BaseException) -> int:
    """SQLite's result code without its extended part, or 0 for an error that has none."""
    return int(getattr(error, "sqlite_errorcode", 0)) & 0xFF


def is_busy(error: BaseException) -> bool:
    """Whether the error means that another connection holds the lock."""
    return primary_code(error) == sqlite3.SQLITE_BUSY
