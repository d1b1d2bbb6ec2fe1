"""Each test saves a marker word in a session, deletes the session, and finds the word in no file."""

import base64
import json
import os
import random
import subprocess
import sys
import tempfile
from contextlib import closing

import psutil
import pytest

from otto.config.home import Home
from otto.core.errors import StoreError
from otto.runtime.deleting import delete_session
from otto.sessions import removal, reserve
from otto.sessions.saved_outputs import RUN_RESULTS_FOLDER
from tests.extensions.mcp.helpers import configure_servers, misbehaving_server
from tests.servers.acp.editor import open_editor
from tests.sessions.helpers import add_turn, open_store, prompts_of, query, restore_fixture, save_session
from tests.sessions.next_schema import NEXT_SCHEMA
from tests.support.vendor import Call, Say
from tests.support.waiting import until
from tests.tui.test_session_browser import open_browser, send_keys

MARK = "xylophonist"
# What the stemmed index makes of it is no longer the whole word.
TRACE = b"lophon"
LONG = f"{MARK} and more\n" * 20_000

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs sh and links")


def files_containing(*folders, trace=TRACE):
    files = [file for folder in folders for file in folder.rglob("*") if file.is_file()]
    return [file for file in files if trace in file.read_bytes()]


def home_of(world):
    return Home.locate(world.env)


def plant_marker(world, *flags):
    """Runs a turn that saves the marker in every place that a turn can. Returns the session's id."""
    (temp := world.home.with_name("temp")).mkdir()
    world.env |= {"TMPDIR": str(temp), "OTTO_EMBEDDER": "off"}
    with open_store(world.home) as store:
        save_session(store, "another session")
    image = {"type": "image", "mimeType": "image/png", "data": base64.b64encode(MARK.encode()).decode()}
    configure_servers(world, odd=misbehaving_server())
    (world.workspace / "old.py").write_text(f"def {MARK}(): pass\n")
    (temp / "otto-paste-abcd_123.png").write_text(MARK)
    in_temp = f'mkdir -p "$TMPDIR/a/b" && echo {MARK} > "$TMPDIR/a/b/c" && chmod -R a-w "$TMPDIR/a"'
    # Outside the sandbox that is the person's own temp folder, where a command's files are theirs.
    sandboxed = "full" not in flags
    calls = [
        Call("code_map", {"action": "define", "name": MARK}),
        Call("rag", {"query": MARK}),
        Call("mcp__odd__give", {"content": [image]}),
        Call("write_file", {"path": "new.txt", "content": MARK}),
        Call(
            "execute_bash",
            {"command": f"{in_temp if sandboxed else 'true'}; rm old.py new.txt; yes {MARK} | head -30000"},
        ),
    ]
    world.connect().vendor.script(*(Say(calls=[call]) for call in calls), Say(f"Done, {MARK}."))
    done = world.run("run", "--json", *flags, f"{MARK}, see {temp}/otto-paste-abcd_123.png", input=LONG)
    session = json.loads(done.stdout.splitlines()[-1])["session"]
    with open_store(world.home) as store, closing(store.open(session)) as log:
        log.save_draft("unsent", MARK)
    found = {file.relative_to(world.home).parts[0] for file in files_containing(world.home)}
    assert found >= {"otto.db", "outputs", "cache", "snapshots"}, done.stdout
    assert ("temp" in found) == sandboxed
    kinds = {file.name.partition("-")[0] for file in files_containing(world.home / "outputs")}
    assert len(kinds) == 3 and kinds > {"stdin", "mcp"}
    return session


def assert_no_trace(world, session):
    assert files_containing(world.home, world.home.with_name("temp")) == []
    assert list(world.home.rglob(f"*{session[-12:]}*")) == []


@posix_only
@pytest.mark.slow
@pytest.mark.parametrize("permissions", ["auto", "full"])
def test_deleting_leaves_no_byte(world, permissions):
    session = plant_marker(world, "--permissions", permissions)
    assert world.run("sessions", "--delete", session).returncode == 0
    assert_no_trace(world, session)
    assert "another session" in world.run("sessions", "--search", "another").stdout


@posix_only
@pytest.mark.slow
def test_pruning_leaves_no_byte(world):
    session = plant_marker(world)
    assert "Deleted 2" in world.run("sessions", "--prune", "--older-than", "0h", "--yes").stdout
    assert_no_trace(world, session)


@posix_only
@pytest.mark.slow
async def test_an_editors_delete_leaves_no_byte(world):
    session = plant_marker(world)
    async with open_editor(world) as editor:
        await editor.agent.delete_session(session_id=session)
        assert_no_trace(world, session)


@posix_only
@pytest.mark.slow
async def test_the_browsers_delete_leaves_no_byte(world, monkeypatch):
    session = plant_marker(world)
    monkeypatch.setattr(tempfile, "tempdir", world.env["TMPDIR"])
    async with open_browser(world) as ui:
        await ui.expect(f"Done, {MARK}")
        send_keys(ui, "ctrl+d")
        await ui.expect("Keep it")
        await ui.press("down", "enter")
        await ui.expect("Deleted.")
        assert_no_trace(world, session)


@posix_only
@pytest.mark.slow
def test_a_fork_keeps_what_it_shares_until_it_is_deleted_too(world):
    session = plant_marker(world)
    fork = world.run("sessions", "--fork", session).stdout.strip()
    shared = files_containing(world.home / "outputs", world.home / "snapshots", world.home.with_name("temp"))
    world.run("sessions", "--delete", session)
    assert (
        files_containing(world.home / "outputs", world.home / "snapshots", world.home.with_name("temp"))
        == shared
    )
    assert world.run("undo", "--yes").returncode == 0
    assert MARK in (world.workspace / "old.py").read_text()
    world.run("sessions", "--delete", fork)
    assert_no_trace(world, session)


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere the workspace's snapshot has them too")
@pytest.mark.slow
@pytest.mark.parametrize(("mode", "killed"), [("auto", False), ("auto", True), ("full", False)])
async def test_undos_copies_are_deleted_even_if_the_workspace_has_another_session(world, mode, killed):
    (world.workspace / "small").write_text(MARK)
    (world.workspace / "large").write_text(f"{MARK}\n" * 800_000)
    command = "rm small large; touch done" + ("; sleep 60" if killed else "")
    world.connect().vendor.script(
        Say("Hello."), Say(calls=[Call("execute_bash", {"command": command})]), Say("Done.")
    )
    world.run("run", "hello")
    with world.start("run", "--permissions", mode, "tidy up") as otto:
        await until((world.workspace / "done").exists)
        if killed:
            started = psutil.Process(otto.pid).children(recursive=True)
            otto.kill()
            psutil.wait_procs(started, 10)
        otto.communicate()
    assert files_containing(world.home / "snapshots")
    assert world.run("sessions", "--delete", "last", "--yes").returncode == 0
    assert files_containing(world.home) == []


def test_deleting_a_rewound_branch_removes_only_its_own_files(store, tmp_path):
    with closing(store.create()) as log:
        (folder := tmp_path / "outputs" / log.id).mkdir(parents=True)
        kept, dropped, unlogged = (folder / name for name in ("größe-turn-1.md", "stdin-2.txt", "mcp-3.png"))
        add_turn(log, "first", f"Saved in {kept}.")
        add_turn(log, "second", f"Saved in {dropped}, and see {kept}")
        (run_results := folder / RUN_RESULTS_FOLDER).mkdir()
        for file in (kept, dropped, unlogged, run_results / "result.json"):
            file.touch()
        store.delete(log.rewind(3))
        assert set(folder.iterdir()) == {kept, unlogged}


@posix_only
def test_deleting_removes_a_temp_folder_with_read_only_parts_but_not_the_targets_of_its_links(world):
    (mine := world.workspace / "mine.txt").write_text("mine")
    world.workspace.chmod(0o755)
    with open_store(world.home) as store:
        session = save_session(store, "x")
        (inner := home_of(world).session_temp(session) / "a" / "b").mkdir(parents=True)
        (inner / "link").symlink_to(world.workspace)
        inner.chmod(0o500)
        inner.parent.chmod(0)
    # Modes don't bind root.
    as_a_user = ["unshare", "--user", "--map-user=1000", "--map-group=1000"] if os.geteuid() == 0 else []
    subprocess.run([*as_a_user, *world.command("sessions", "--delete", session)], env=world.env, check=True)
    assert not home_of(world).session_temp(session).exists()
    assert mine.read_text() == "mine" and world.workspace.stat().st_mode & 0o777 == 0o755


def test_a_pasted_image_stays_while_another_session_names_it(world, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    (image := tmp_path / "otto-paste-abcd1234.png").touch()
    with open_store(world.home) as store:
        first, second = save_session(store, f'@"{image}"'), save_session(store, "x")
        with closing(store.open(second)) as log:
            log.save_draft("unsent", f'@"{image}"')
        delete_session(home_of(world), store, first)
        assert image.exists()
        delete_session(home_of(world), store, second)
    assert not image.exists()


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_no_copy_of_a_row_stays_in_the_gaps_of_other_pages(store, tmp_path, seed):
    rng, logs = random.Random(seed), [store.create() for _ in range(8)]
    for step in range(500):
        word = f"qq{(owner := rng.randrange(8))}zz "
        add_turn(logs[owner], word * rng.randrange(1, 80), f"{word}w{step} " * rng.randrange(1, 200))
    for owner, log in enumerate(logs):
        log.close()
        store.delete(log.id)
        assert files_containing(tmp_path, trace=f"qq{owner}zz".encode()) == []


def test_the_backup_of_an_upgrade_loses_the_session_and_keeps_the_others(tmp_path, monkeypatch):
    restore_fixture(tmp_path, 2)
    query(tmp_path, "INSERT INTO sessions VALUES ('0a', 'First turn', NULL, 8, 1, 1, 1, NULL, 0, NULL, 0)")
    query(tmp_path, "INSERT INTO spans SELECT '0a', first, 8, writer FROM spans")
    monkeypatch.setattr("otto.sessions.store.SCHEMA", NEXT_SCHEMA)
    with open_store(tmp_path) as store:
        before = {one.id: prompts_of(store, one.id) for one in store.recent(None)}
        (gone,) = [found.session.id for found in store.search("vendor", None)]
        assert tmp_path / "otto.db.v2.bak" in files_containing(tmp_path, trace=b"vendor")
        store.delete(gone)
    assert files_containing(tmp_path, trace=b"vendor") == []
    (tmp_path / "otto.db.v2.bak").replace(tmp_path / "otto.db")
    del before[gone]
    with open_store(tmp_path) as store:
        assert before and {one.id: prompts_of(store, one.id) for one in store.recent(None)} == before
        assert [match.session.id for match in store.search("gateway", None)] == ["0a"]


def test_a_damaged_backup_is_reported_and_everything_else_is_still_deleted(store, tmp_path):
    (tmp_path / "otto.db.v2.bak").write_text("not a database " * 100)
    with pytest.raises(StoreError, match=r"Deleted, but .*otto\.db\.v2\.bak still holds"):
        store.delete(save_session(store, MARK))
    assert files_containing(tmp_path) == []


def test_the_next_delete_finishes_one_that_was_cut_short(store, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    first, second = save_session(store, MARK), save_session(store, "x")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(removal, "remove_entry", interrupt)
        store.delete(first)
    assert [one.id for one in store.recent(None)] == [second] and files_containing(tmp_path)
    store.delete(second)
    assert files_containing(tmp_path) == [] and query(tmp_path, "SELECT * FROM spans") == []


def test_a_log_too_large_to_rebuild_still_loses_its_rows(store, tmp_path, monkeypatch):
    monkeypatch.setattr(removal, "MAX_REBUILD_BYTES", 0)
    store.delete(save_session(store, MARK, LONG))
    assert files_containing(tmp_path) == [] and query(tmp_path, "PRAGMA freelist_count") != [(0,)]


def test_the_reserve_grows_with_the_log_up_to_its_limit(store, tmp_path, monkeypatch):
    monkeypatch.setattr(reserve, "MAX_BYTES", 2**20)
    spare = tmp_path / "otto.db.reserve"
    assert 2**19 < spare.stat().st_size < 2**20
    for number in range(20):
        save_session(store, "x", f"{number} " * 30_000)
    assert 2**20 - 2**16 < spare.stat().st_size <= 2**20
