"""Opening session logs of other schema versions. `next_schema` stands in for a real upgrade."""

import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from otto.core.errors import StoreError
from otto.sessions.database import Database
from otto.sessions.schema import SCHEMA
from tests.sessions import next_schema
from tests.sessions.helpers import (
    add_turn,
    open_store,
    prompts_of,
    query,
    restore_fixture,
    save_session,
    search_session_ids,
)
from tests.sessions.next_schema import NEXT_SCHEMA, add_a_copy_of_the_entries, with_upgrade

UPGRADE = [sys.executable, next_schema.__file__]
TABLE_DEFINITIONS = "SELECT type, name, sql FROM sqlite_master ORDER BY name"


def dump(file):
    """Every table's definition and rows, and the version. A full-text index is in its own plain tables."""
    with closing(sqlite3.connect(file)) as db:
        tables = db.execute("SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage > 0").fetchall()
        rows = {table: db.execute(f"SELECT * FROM {table}").fetchall() for (table,) in tables}
        return db.execute(TABLE_DEFINITIONS).fetchall(), rows, db.execute("PRAGMA user_version").fetchone()


@pytest.mark.parametrize("version", range(SCHEMA.oldest_version, SCHEMA.version + 1))
def test_the_fixture_of_every_version_opens_as_the_current_schema(store, tmp_path, version):
    home = tmp_path / "old"
    home.mkdir()
    restore_fixture(home, version)
    assert query(home, "PRAGMA user_version") == [(version,)]
    with open_store(home) as old:
        (session,) = old.recent(None)
        assert (session.cost, session.cost_partial, session.outcome) == (0.006214, True, "answered")
        assert (
            search_session_ids(old, "gatew")
            == search_session_ids(old, "9499")
            == search_session_ids(old, "漢字")
            == [session.id]
        )
        with closing(old.open(session.id)) as log:
            add_turn(log, "more")
        assert prompts_of(old, session.id)[1:] == ["Leave vendor/ alone", "more"]
        old.delete(session.id)
    assert query(home, TABLE_DEFINITIONS) == query(tmp_path, TABLE_DEFINITIONS)
    assert query(home, "SELECT id FROM entries UNION SELECT sha256 FROM blobs") == []


def test_processes_that_start_together_upgrade_once_after_one_backup(tmp_path):
    restore_fixture(tmp_path, SCHEMA.version)
    before = dump(tmp_path / "otto.db")
    starting = [subprocess.Popen([*UPGRADE, tmp_path / "otto.db"]) for _ in range(3)]
    assert [process.wait() for process in starting] == [0, 0, 0]
    assert [dump(file) for file in tmp_path.glob("*.bak")] == [before]


def test_a_kill_during_an_upgrade_changes_nothing(tmp_path):
    restore_fixture(tmp_path, SCHEMA.version)
    before = dump(tmp_path / "otto.db")
    assert subprocess.run([*UPGRADE, tmp_path / "otto.db", "--die"]).returncode == 9
    assert dump(tmp_path / "otto.db") == before
    with open_store(tmp_path) as store:
        assert len(search_session_ids(store, "gateway")) == 1


def test_a_full_disk_during_an_upgrade_changes_nothing(tmp_path):
    restore_fixture(tmp_path, SCHEMA.version)
    before = dump(tmp_path / "otto.db")

    def upgrade_with_no_room(db):
        db.execute("PRAGMA max_page_count = 1")
        add_a_copy_of_the_entries(db)

    with pytest.raises(StoreError, match="disk is full"):
        Database(tmp_path / "otto.db", with_upgrade(upgrade_with_no_room))
    assert dump(tmp_path / "otto.db") == before and list(tmp_path.glob("*.bak")) == []


def test_nothing_is_upgraded_without_a_backup(tmp_path):
    restore_fixture(tmp_path, SCHEMA.version)
    (tmp_path / "otto.db.partial").mkdir()
    with pytest.raises(StoreError, match="can't be backed up"):
        Database(tmp_path / "otto.db", NEXT_SCHEMA)
    assert query(tmp_path, "PRAGMA user_version") == [(SCHEMA.version,)]


def test_an_upgrade_runs_its_step_and_keeps_the_sessions(tmp_path, monkeypatch):
    restore_fixture(tmp_path, SCHEMA.version)
    monkeypatch.setattr("otto.sessions.store.SCHEMA", NEXT_SCHEMA)
    with open_store(tmp_path) as store:
        assert len(search_session_ids(store, "gateway")) == 1
    assert query(tmp_path, "PRAGMA user_version") == [(NEXT_SCHEMA.version,)]
    assert query(tmp_path, "SELECT count(id) FROM copied_entries") == [(12,)]


def test_a_file_too_old_to_upgrade_is_refused_and_left_untouched(tmp_path):
    restore_fixture(tmp_path, SCHEMA.version)
    query(tmp_path, "PRAGMA user_version = 1")
    before = {file: file.read_bytes() for file in tmp_path.glob("otto.db*")}
    with pytest.raises(StoreError, match=r"development version of Otto \(schema 1\).*left as it is; move it"):
        open_store(tmp_path)
    assert {file: file.read_bytes() for file in tmp_path.glob("otto.db*")} == before


def test_a_file_upgraded_by_a_newer_otto_meanwhile_is_no_longer_written(store, tmp_path):
    query(tmp_path, "PRAGMA user_version = 99")
    with pytest.raises(StoreError, match="newer Otto"):
        save_session(store, "x")
    assert store.count() == 0
