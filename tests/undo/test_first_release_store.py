"""Turns and an undo that the first release stored: version 1 of the store, and version 2 of a session."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.undoing import file_texts, sh

FIXTURES = Path(__file__).parent / "fixtures"


@pytest.mark.slow
def test_turns_stored_by_the_first_release_can_be_redone_and_undone(world, tmp_path):
    def here(name):
        return (FIXTURES / name).read_text().replace("/project", str(world.workspace))

    (world.home / "snapshots").mkdir()
    with closing(sqlite3.connect(world.home / "snapshots/shelf-1.db")) as db:
        db.executescript(here("shelf-1.sql"))
    (tmp_path / "session.json").write_text(here("session-2.json"))
    assert world.run("sessions", "--import", str(tmp_path / "session.json")).returncode == 0
    sh(
        world,
        "umask 022; mkdir lib; echo ONE > lib/a.py; chmod 755 lib/a.py; ln -s src link; echo A=2 > .env",
    )

    assert world.run("undo", "--redo", "--yes").returncode == 0
    assert file_texts(world.workspace) == {"lib/a.py": "ONE", ".env": "A=2", "c.txt": "three"}
    for _ in range(3):
        assert world.run("undo", "--yes").returncode == 0
    assert file_texts(world.workspace) == {"src/a.py": "one", "b.txt": "two", ".env": "A=1"}
    assert not (world.workspace / "link").is_symlink()
