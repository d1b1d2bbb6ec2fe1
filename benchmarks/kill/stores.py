"""Kill trials in an import, a database upgrade and an undo.

Each picks its moment by how much of the work is done, so the machine's speed doesn't matter.
"""

import asyncio
import json
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress

from benchmarks.kill.checks import check_files, check_resumes, read_checked_log
from benchmarks.kill.trial import KillableProcess, KillResult
from otto.sessions.schema import SCHEMA
from tests.sessions import next_schema
from tests.sessions.helpers import FIXTURES, open_store, query, restore_fixture, save_session
from tests.support.vendor import Call, Say

# This is more text than SQLite's page cache holds, so its write-ahead log grows during the transaction.
_PROMPTS = 1500
_WORDS_PER_PROMPT = 500
_FILES = 150


def _file_size(file):
    with suppress(FileNotFoundError):
        return file.stat().st_size
    return 0


def _random_prompts(rng):
    words = [rng.randbytes(3).hex() for _ in range(2000)]
    return [
        {"text": " ".join(rng.choices(words, k=_WORDS_PER_PROMPT)), "workspace": None}
        for _ in range(_PROMPTS)
    ]


def _write_goal_condition(world, rng):
    """A function that returns true once the write-ahead log has reached a randomly chosen size."""
    goal = rng.randint(100_000, _PROMPTS * _WORDS_PER_PROMPT * 4)
    return lambda: _file_size(world.home / "otto.db-wal") > goal


def kill_in_import(world, rng, number):
    """An import that is killed must add the whole session, or nothing."""
    with open_store(world.home) as store:
        save_session(store, "Keep me.", workspace=world.workspace)
    before = read_checked_log(world.home)
    export = json.loads((FIXTURES / "export-2.json").read_text("utf-8"))
    export["entries"] = [{"kind": "prompt", "at": 1, "body": body} for body in _random_prompts(rng)]
    file = world.home.with_name("export.json")
    file.write_text(json.dumps(export))
    otto = KillableProcess(world.start("sessions", "--import", str(file)))
    otto.kill_when(_write_goal_condition(world, rng))
    added = len(read_checked_log(world.home, before)) - len(before)
    assert added in (0, _PROMPTS), "it was half imported"
    assert query(world.home, "SELECT count(*) FROM entries") == [(len(before) + added,)], "rows were left"
    check_resumes(world, query(world.home, "SELECT session FROM entries WHERE id = 1")[0][0])
    return KillResult(inside_phase=added == 0)


def kill_in_migration(world, rng, number):
    """An upgrade that is killed must lose nothing, and must end with a whole backup once it is rerun.

    No release needs an upgrade yet, so this kills the made-up one in tests/sessions/next_schema.py.
    """
    restore_fixture(world.home, SCHEMA.version)
    [(session,)] = query(world.home, "SELECT id FROM sessions")
    with closing(sqlite3.connect(world.home / "otto.db")) as db, db:
        rows = []
        for index, body in enumerate(_random_prompts(rng)):
            entry_id = 100 + index
            parent_id = entry_id - 1 if index else None
            rows.append((entry_id, parent_id, index + 1, json.dumps(body)))
        db.executemany("INSERT INTO entries VALUES (?, ?, 'long', ?, 'prompt', 1, ?, NULL)", rows)
        columns = "id, title, head, turns, created_at, updated_at"
        db.execute(
            f"INSERT INTO sessions ({columns}) VALUES ('long', 'Long', ?, ?, 1, 1)", (rows[-1][0], _PROMPTS)
        )
        db.execute("INSERT INTO spans VALUES ('long', 100, ?, 'long')", (rows[-1][0],))
    select_entries = "SELECT id, parent, session, kind, body, blob FROM entries"
    before = query(world.home, select_entries)
    is_partly_written = _write_goal_condition(world, rng)
    aims_at_backup = number % 3 == 0
    partial = world.home / "otto.db.partial"
    upgrade = [sys.executable, next_schema.__file__, world.home / "otto.db"]
    process = subprocess.Popen(upgrade, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    KillableProcess(process).kill_when(
        lambda: is_partly_written() or (aims_at_backup and _file_size(partial))
    )
    inside = query(world.home, "PRAGMA user_version") == [(SCHEMA.version,)]
    subprocess.run(upgrade, check=True)
    # The made-up step only adds a table, so with its old number the file is one that Otto can open.
    query(world.home, f"PRAGMA user_version = {SCHEMA.version}")
    assert len(read_checked_log(world.home)) == len(before) and query(world.home, select_entries) == before
    backups = list(world.home.glob("*.bak"))
    assert backups and not partial.exists(), "there is no whole backup"
    for backup in backups:
        with closing(sqlite3.connect(backup)) as db:
            assert db.execute(select_entries).fetchall() == before, f"{backup.name} is half written"
        backup.unlink()
    check_resumes(world, session)
    return KillResult(inside_phase=inside, variant="in the backup" if aims_at_backup else "")


def kill_in_undo(world, rng, number):
    """An undo that is killed must leave every file whole."""
    versions = {f"f{n:03}": (f"old {n}\n" * 500, f"new {n}\n" * 500) for n in range(_FILES)}
    for name, (old, _) in versions.items():
        (world.workspace / name).write_text(old)
    change = Call("execute_bash", {"command": "sed -i s/old/new/ f*; echo made > made"})
    world.connect().vendor.script(Say(calls=[change]), Say("Done."))
    announced = asyncio.run(world.turn())
    assert announced.end["files_changed"] == _FILES + 1
    watched = rng.choice(list(versions))
    otto = KillableProcess(world.start("undo", "--yes"))
    otto.kill_when(lambda: (world.workspace / watched).read_text().startswith("old"), rng.random() / 1000)
    stages = [event["stage"] for event in read_checked_log(world.home) if event["type"] == "undo"]
    versions["made"] = (None, "made\n")
    check_files(world, versions)
    check_resumes(world)
    # The user must be able to finish the interrupted undo, and also to take it back.
    redo = number % 2 == 1
    if redo:
        done = world.run("undo", "--yes", "--redo")
        expected = {name: [new] for name, (_, new) in versions.items()}
    else:
        done = world.run("undo", "--yes")
        expected = {name: [old] for name, (old, _) in versions.items()}
    assert done.returncode == 0, done.stdout + done.stderr
    check_files(world, expected)
    return KillResult(inside_phase=stages == ["begun"], variant="then redo" if redo else "")
