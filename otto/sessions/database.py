"""A versioned SQLite database whose content can't be rebuilt, such as the session log.

It is upgraded when it is opened. It is never deleted or repaired: every SQLite error becomes a `StoreError`
that names the cause and the fix.
"""

import sqlite3
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from otto.core.errors import StoreError
from otto.sessions.backup import backed_up
from otto.storage.disk_space import disk_space_advice, is_full
from otto.storage.sqlite import database_bytes, enable_wal, open_database, primary_code

# This is stored in the file's header, and tells Otto's databases from other programs'.
APPLICATION_ID = int.from_bytes(b"Otto")
# How long to wait for another process's write lock: normally, and when the file needs an upgrade.
BUSY_SECONDS = 10.0
UPGRADE_SECONDS = 300.0

_WRITES_BETWEEN_SIZE_REPORTS = 20
_DAMAGED = "is damaged. It was left as it is; restore it from a backup, or move it away to start afresh."
_READ_ONLY = "can't be written. Check the permissions of the file and its folder, or set OTTO_HOME."
_EXPLANATIONS = {
    sqlite3.SQLITE_IOERR: "met a disk error. Check that the disk has free space and try again.",
    sqlite3.SQLITE_BUSY: "is locked by another program. Close that program and try again.",
    sqlite3.SQLITE_CORRUPT: _DAMAGED,
    sqlite3.SQLITE_NOTADB: _DAMAGED,
    sqlite3.SQLITE_READONLY: _READ_ONLY,
    sqlite3.SQLITE_CANTOPEN: _READ_ONLY,
}


def run_script(db: sqlite3.Connection, script: Path) -> None:
    """Run the statements of an SQL file inside the current transaction."""
    # executescript() would commit the transaction that keeps other processes out.
    for statement in script.read_text("utf-8").split(";\n"):
        db.execute(statement)


@dataclass(frozen=True)
class Schema:
    """How to create a database, and how to upgrade its earlier versions.

    `title` is the database's name in errors, such as "The session log". `script` creates a new database.
    `upgrades[N]` turns version N - 1 into version N, and must not commit.
    """

    title: str
    script: Path
    version: int
    upgrades: Mapping[int, Callable[[sqlite3.Connection], None]] = field(default_factory=dict)

    @property
    def oldest_version(self) -> int:
        """The oldest version that can still be opened."""
        return self.version - len(self.upgrades)


class Database:
    """An open database, for use on one thread. `on_size` is called with its size in bytes as it grows."""

    def __init__(self, file: Path, schema: Schema, on_size: Callable[[int], None] | None = None) -> None:
        self._on_size = on_size
        self._writes = 0
        self.file = file
        self._schema = schema
        self._busy_seconds = BUSY_SECONDS
        with self._translating_errors():
            self._connection = open_database(file, self._prepare, busy_seconds=BUSY_SECONDS)
        self._report_size()

    def close(self) -> None:
        self._report_size()
        self._connection.close()

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        """The connection, for reads outside a transaction."""
        with self._translating_errors():
            yield self._connection

    @contextmanager
    def snapshot(self) -> Iterator[sqlite3.Connection]:
        """A read transaction. Its queries all see the same data, whatever other processes commit."""
        with self._translating_errors(), self._connection as db:
            db.execute("BEGIN")
            yield db

    @contextmanager
    def writing(self, wait: float = BUSY_SECONDS) -> Iterator[sqlite3.Connection]:
        """A write transaction, which waits up to `wait` seconds for the lock."""
        db = self._connection
        with self._transaction(db, wait):
            # A newer Otto may have upgraded the file since it was opened.
            self._refuse_newer(db.execute("PRAGMA user_version").fetchone()[0])
            yield db
        self._writes += 1
        if self._writes % _WRITES_BETWEEN_SIZE_REPORTS == 0:
            self._report_size()

    def damaged(self) -> StoreError:
        """The error to raise when the content of the database makes no sense."""
        return StoreError(f"{self._schema.title} {self.file} {_DAMAGED}")

    def _report_size(self) -> None:
        if self._on_size:
            with suppress(sqlite3.Error):
                self._on_size(database_bytes(self._connection))

    @contextmanager
    def _transaction(self, db: sqlite3.Connection, wait: float) -> Iterator[None]:
        with self._translating_errors(), db:
            if wait != self._busy_seconds:
                db.execute(f"PRAGMA busy_timeout = {round(wait * 1000)}")
                self._busy_seconds = wait
            db.execute("BEGIN IMMEDIATE")
            yield

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            code = primary_code(error)
            home = self.file.parent
            explanation = _EXPLANATIONS.get(code, f"can't be used: {error}.")
            # With no room for its WAL or shared memory, SQLite gives one of the vaguer codes.
            vague = code in (sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN)
            if code == sqlite3.SQLITE_FULL or (vague and is_full(home)):
                explanation = f"can't grow because the disk is full. {disk_space_advice(home)}"
            raise StoreError(f"{self._schema.title} {self.file} {explanation}") from error

    def _prepare(self, db: sqlite3.Connection) -> None:
        """Set the pragmas, then create or upgrade the tables if that is needed."""
        version = self._checked_version(db)
        enable_wal(db, BUSY_SECONDS)
        # In WAL (write-ahead log) mode, this setting loses no commit if Otto crashes, and a power loss can't
        # corrupt the file.
        db.execute("PRAGMA synchronous = NORMAL")
        db.execute("PRAGMA secure_delete = ON")
        if version == self._schema.version:
            return
        # Another process may be upgrading the file already, which takes a while if the file is large.
        with self._transaction(db, UPGRADE_SECONDS if version else BUSY_SECONDS):
            version = self._checked_version(db)
            if version == 0:
                run_script(db, self._schema.script)
                db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
                db.execute(f"PRAGMA user_version = {self._schema.version}")
            elif version < self._schema.version:
                self._upgrade(db, version)

    def _upgrade(self, db: sqlite3.Connection, version: int) -> None:
        with backed_up(self.file, version):
            for target in range(version + 1, self._schema.version + 1):
                self._schema.upgrades[target](db)
            db.execute(f"PRAGMA user_version = {self._schema.version}")

    def _checked_version(self, db: sqlite3.Connection) -> int:
        """The schema version, which is 0 for a new file. Raises `StoreError` if Otto can't use the file."""
        version, application, tables = db.execute(
            "SELECT user_version, application_id, (SELECT count(*) FROM sqlite_master)"
            " FROM pragma_user_version, pragma_application_id"
        ).fetchone()
        if tables and application != APPLICATION_ID:
            raise StoreError(
                f"{self.file} is another program's database. It was left as it is; move it or set OTTO_HOME."
            )
        if version < 0:
            raise self.damaged()
        if 0 < version < self._schema.oldest_version:
            raise StoreError(
                f"{self._schema.title} {self.file} was written by a development version of Otto "
                f"(schema {version}), and can't be upgraded. "
                "It was left as it is; move it away to start afresh."
            )
        self._refuse_newer(version)
        return int(version)

    def _refuse_newer(self, version: int) -> None:
        if version > self._schema.version:
            raise StoreError(
                f"{self._schema.title} {self.file} was written by a newer Otto "
                f"(schema {version}; this one reads {self._schema.version}). "
                "It was left as it is; upgrade Otto."
            )
