import sqlite3
import subprocess
import sys
from contextlib import closing
from dataclasses import replace

import pytest

from otto.core.errors import StoreError
from otto.sessions.database import Database
from otto.sessions.schema import SCHEMA
from tests.sessions.building import found, open_store, prompts, query, restore, saved, turn

OPEN = """
import os, sys
from dataclasses import replace
from pathlib import Path
from otto.sessions.database import Database
from otto.sessions.schema import SCHEMA

dying = replace(SCHEMA, upgrades={2: lambda db: (SCHEMA.upgrades[2](db), os._exit(9))})
Database(Path(sys.argv[1]), dying if sys.argv[2:] else SCHEMA).close()
"""
SHAPE = "SELECT type, name, sql FROM sqlite_master ORDER BY name"


def dump(file):
    with closing(sqlite3.connect(file)) as db:
        return [*db.iterdump(), db.execute("PRAGMA user_version").fetchone()]


@pytest.mark.parametrize("version", range(1, SCHEMA.version + 1))
def test_the_fixture_of_every_version_opens_as_the_current_schema(store, tmp_path, version):
    home = tmp_path / "old"
    home.mkdir()
    restore(home, version)
    assert query(home, "PRAGMA user_version") == [(version,)]
    with open_store(home) as old:
        (session,) = old.recent(None)
        assert (session.cost, session.cost_partial, session.outcome) == (0.006214, True, "answered")
        assert found(old, "gatew") == found(old, "9499") == found(old, "漢字") == [session.id]
        with closing(old.open(session.id)) as log:
            turn(log, "more")
        assert prompts(old, session.id)[1:] == ["Leave vendor/ alone", "more"]
        old.delete(session.id)
    assert query(home, SHAPE) == query(tmp_path, SHAPE)
    assert query(home, "SELECT id FROM entries UNION SELECT sha256 FROM blobs") == []


def test_processes_that_start_together_upgrade_once_after_one_backup(tmp_path):
    restore(tmp_path, 1)
    before = dump(tmp_path / "otto.db")
    starting = [subprocess.Popen([sys.executable, "-c", OPEN, tmp_path / "otto.db"]) for _ in range(3)]
    assert [process.wait() for process in starting] == [0, 0, 0]
    assert [dump(file) for file in tmp_path.glob("*.bak")] == [before]


def test_a_kill_during_an_upgrade_changes_nothing(tmp_path):
    restore(tmp_path, 1)
    before = dump(tmp_path / "otto.db")
    assert subprocess.run([sys.executable, "-c", OPEN, tmp_path / "otto.db", "die"]).returncode == 9
    assert dump(tmp_path / "otto.db") == before
    with open_store(tmp_path) as store:
        assert len(found(store, "gateway")) == 1


def test_a_full_disk_during_an_upgrade_changes_nothing(tmp_path):
    restore(tmp_path, 1)
    before = dump(tmp_path / "otto.db")

    def cramped(db):
        db.execute("PRAGMA max_page_count = 25")
        SCHEMA.upgrades[2](db)

    with pytest.raises(StoreError, match="disk is full"):
        Database(tmp_path / "otto.db", replace(SCHEMA, upgrades={2: cramped}))
    assert dump(tmp_path / "otto.db") == before and list(tmp_path.glob("*.bak")) == []


def test_nothing_is_upgraded_without_a_backup(tmp_path):
    restore(tmp_path, 1)
    (tmp_path / "otto.db.partial").mkdir()
    with pytest.raises(StoreError, match="can't be backed up"):
        open_store(tmp_path)
    assert query(tmp_path, "PRAGMA user_version") == [(1,)]


def test_an_upgrade_keeps_forks_and_survives_a_damaged_entry(tmp_path):
    restore(tmp_path, 1)
    query(tmp_path, "INSERT INTO sessions VALUES ('fork', 't', NULL, 8, 1, 0, 0)")
    query(tmp_path, "UPDATE entries SET body = '{' WHERE id = 11")
    with open_store(tmp_path) as store:
        assert len(found(store, "8443")) == 2
        store.delete(*found(store, "vendor"))
        assert len(store.open("fork").entries) == 8 == len(query(tmp_path, "SELECT id FROM entries"))


def test_a_file_upgraded_by_a_newer_otto_meanwhile_is_no_longer_written(store, tmp_path):
    query(tmp_path, "PRAGMA user_version = 99")
    with pytest.raises(StoreError, match="newer Otto"):
        saved(store, "x")
    assert store.count() == 0
