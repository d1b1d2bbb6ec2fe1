"""Kills in an import, an undo and a migration. Each moment is a share of the work, not of the time."""

import asyncio
import json
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress

from benchmarks.kill.checks import Victim, check_files, check_resumes, logged
from otto.sessions.schema import SCHEMA
from tests.sessions import next_schema
from tests.sessions.helpers import FIXTURES, open_store, query, restore_fixture, save_session
from tests.support.vendor import Call, Say

# More than SQLite's page cache holds, so that its log grows while the transaction is open.
_PROMPTS, _WORDS, _FILES = 1500, 500, 150


def _size(file):
    with suppress(FileNotFoundError):
        return file.stat().st_size
    return 0


def _prompts(rng):
    words = [rng.randbytes(3).hex() for _ in range(2000)]
    return [{"text": " ".join(rng.choices(words, k=_WORDS)), "workspace": None} for _ in range(_PROMPTS)]


def _when_written(world, rng):
    goal = rng.randint(100_000, _PROMPTS * _WORDS * 4)
    return lambda: _size(world.home / "otto.db-wal") > goal


def importing(world, rng, number):
    with open_store(world.home) as store:
        save_session(store, "Keep me.", workspace=world.workspace)
    before = logged(world.home)
    export = json.loads((FIXTURES / "export-2.json").read_text("utf-8"))
    export["entries"] = [{"kind": "prompt", "at": 1, "body": body} for body in _prompts(rng)]
    (file := world.home.with_name("export.json")).write_text(json.dumps(export))
    Victim(world, "sessions", "--import", str(file)).kill_when(_when_written(world, rng))
    added = len(logged(world.home, before)) - len(before)
    assert added in (0, _PROMPTS), "it was half imported"
    assert query(world.home, "SELECT count(*) FROM entries") == [(len(before) + added,)], "rows were left"
    check_resumes(world, query(world.home, "SELECT session FROM entries WHERE id = 1")[0][0])
    return "", not added


def migration(world, rng, number):
    """No release needs an upgrade yet, so this kills the made-up one in tests/sessions/next_schema.py."""
    restore_fixture(world.home, SCHEMA.version)
    [(session,)] = query(world.home, "SELECT id FROM sessions")
    with closing(sqlite3.connect(world.home / "otto.db")) as db, db:
        rows = [(100 + n, 99 + n if n else None, n + 1, json.dumps(b)) for n, b in enumerate(_prompts(rng))]
        db.executemany("INSERT INTO entries VALUES (?, ?, 'long', ?, 'prompt', 1, ?, NULL)", rows)
        columns = "id, title, head, turns, created_at, updated_at"
        db.execute(
            f"INSERT INTO sessions ({columns}) VALUES ('long', 'Long', ?, ?, 1, 1)", (rows[-1][0], _PROMPTS)
        )
        db.execute("INSERT INTO spans VALUES ('long', 100, ?, 'long')", (rows[-1][0],))
    entries = "SELECT id, parent, session, kind, body, blob FROM entries"
    before = query(world.home, entries)
    written, copying = _when_written(world, rng), number % 3 == 0
    partial = world.home / "otto.db.partial"
    upgrade = [sys.executable, next_schema.__file__, world.home / "otto.db"]
    process = subprocess.Popen(upgrade, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    Victim(world, process=process).kill_when(lambda: written() or (copying and _size(partial)))
    inside = query(world.home, "PRAGMA user_version") == [(SCHEMA.version,)]
    subprocess.run(upgrade, check=True)
    # The made-up step only adds a table, so with its old number the file is one that Otto can open.
    query(world.home, f"PRAGMA user_version = {SCHEMA.version}")
    assert len(logged(world.home)) == len(before) and query(world.home, entries) == before
    backups = list(world.home.glob("*.bak"))
    assert backups and not partial.exists(), "there is no whole backup"
    for backup in backups:
        with closing(sqlite3.connect(backup)) as db:
            assert db.execute(entries).fetchall() == before, f"{backup.name} is half written"
        backup.unlink()
    check_resumes(world, session)
    return "in the backup" * copying, inside


def undo(world, rng, number):
    versions = {f"f{n:03}": (f"old {n}\n" * 500, f"new {n}\n" * 500) for n in range(_FILES)}
    for name, (old, _) in versions.items():
        (world.workspace / name).write_text(old)
    change = Call("execute_bash", {"command": "sed -i s/old/new/ f*; echo made > made"})
    world.connect().vendor.script(Say(calls=[change]), Say("Done."))
    announced = asyncio.run(world.turn())
    assert announced.end["files_changed"] == _FILES + 1
    watched = rng.choice(list(versions))
    otto = Victim(world, "undo", "--yes")
    otto.kill_when(lambda: (world.workspace / watched).read_text().startswith("old"), rng.random() / 1000)
    stages = [event["stage"] for event in logged(world.home) if event["type"] == "undo"]
    check_files(world, versions | {"made": (None, "made\n")})
    check_resumes(world)
    # Either way out must work: to finish the undo, or to take it back.
    redo = number % 2
    again = world.run("undo", "--yes", *["--redo"] * redo)
    assert again.returncode == 0, again.stdout + again.stderr
    check_files(world, {name: [both[redo]] for name, both in (versions | {"made": (None, "made\n")}).items()})
    return "then redo" * redo, stages == ["begun"]
