"""Opening the SQLite file, and saying plainly what is wrong with it."""

import sqlite3
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from otto.core.errors import StoreError
from otto.sessions.backup import backed_up
from otto.storage.disk_space import disk_space_advice, is_full

APPLICATION_ID = int.from_bytes(b"Otto")
BUSY_SECONDS = 10.0
UPGRADE_SECONDS = 300.0

_WRITES_PER_SIZE = 20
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


def primary_code(error: sqlite3.Error) -> int:
    return int(getattr(error, "sqlite_errorcode", 0)) & 0xFF


def run_script(db: sqlite3.Connection, script: Path) -> None:
    # executescript() would commit the transaction that keeps other processes out.
    for statement in script.read_text("utf-8").split(";\n"):
        db.execute(statement)


@dataclass(frozen=True)
class Schema:
    """`what` names the file to a person, as the subject of a sentence.

    `script` makes a new file. `upgrades[N]` turns version N - 1 into N, and must not commit.
    """

    what: str
    script: Path
    version: int
    upgrades: Mapping[int, Callable[[sqlite3.Connection], None]] = field(default_factory=dict)


class Database:
    """One connection, for use on one thread. `on_size` is told the database's size in bytes as it grows."""

    def __init__(self, file: Path, schema: Schema, on_size: Callable[[int], None] | None = None) -> None:
        self._on_size = on_size
        self._writes = 0
        self.file = file
        self._schema = schema
        self._wait = BUSY_SECONDS
        with self._explained():
            self._connection = sqlite3.connect(file, timeout=BUSY_SECONDS, isolation_level=None)
        try:
            self._prepare()
        except StoreError:
            self._connection.close()
            raise
        self._tell_size()

    def close(self) -> None:
        self._tell_size()
        self._connection.close()

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        with self._explained():
            yield self._connection

    @contextmanager
    def snapshot(self) -> Iterator[sqlite3.Connection]:
        """Several reads that agree, whatever other processes commit meanwhile."""
        with self._explained(), self._connection as db:
            db.execute("BEGIN")
            yield db

    @contextmanager
    def writing(self, wait: float = BUSY_SECONDS) -> Iterator[sqlite3.Connection]:
        with self._transaction(wait) as db:
            # A newer Otto may have upgraded the file since it was opened.
            self._refuse_newer(db.execute("PRAGMA user_version").fetchone()[0])
            yield db
        self._writes += 1
        if self._writes % _WRITES_PER_SIZE == 0:
            self._tell_size()

    def damaged(self) -> StoreError:
        return StoreError(f"{self._schema.what} {self.file} {_DAMAGED}")

    def _tell_size(self) -> None:
        if self._on_size:
            with suppress(sqlite3.Error):
                query = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
                self._on_size(self._connection.execute(query).fetchone()[0])

    @contextmanager
    def _transaction(self, wait: float) -> Iterator[sqlite3.Connection]:
        with self._explained(), self._connection as db:
            if wait != self._wait:
                db.execute(f"PRAGMA busy_timeout = {round(wait * 1000)}")
                self._wait = wait
            db.execute("BEGIN IMMEDIATE")
            yield db

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            code, home = primary_code(error), self.file.parent
            explanation = _EXPLANATIONS.get(code, f"can't be used: {error}.")
            # With no room for its WAL or shared memory, SQLite gives one of the vaguer codes.
            vague = code in (sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN)
            if code == sqlite3.SQLITE_FULL or (vague and is_full(home)):
                explanation = f"can't grow because the disk is full. {disk_space_advice(home)}"
            raise StoreError(f"{self._schema.what} {self.file} {explanation}") from error

    def _prepare(self) -> None:
        with self.reading() as db:
            version = self._version(db)
            self._use_wal(db)
            # In WAL mode this loses no commit to a crash of Otto, and never corrupts on power loss.
            db.execute("PRAGMA synchronous = NORMAL")
            db.execute("PRAGMA secure_delete = ON")
        if version == self._schema.version:
            return
        # Another process may be at it already, and a large file takes a while.
        with self._transaction(UPGRADE_SECONDS if version else BUSY_SECONDS) as db:
            version = self._version(db)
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

    def _version(self, db: sqlite3.Connection) -> int:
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
        self._refuse_newer(version)
        return int(version)

    def _refuse_newer(self, version: int) -> None:
        if version > self._schema.version:
            raise StoreError(
                f"{self._schema.what} {self.file} was written by a newer Otto "
                f"(schema {version}; this one reads {self._schema.version}). "
                "It was left as it is; upgrade Otto."
            )

    @staticmethod
    def _use_wal(db: sqlite3.Connection) -> None:
        # SQLite doesn't wait for a lock here, and two new processes can both be switching.
        deadline = time.monotonic() + BUSY_SECONDS
        while True:
            try:
                db.execute("PRAGMA journal_mode = WAL")
                return
            except sqlite3.OperationalError as error:
                if primary_code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)
