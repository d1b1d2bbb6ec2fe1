"""The `otto undo` command."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from otto.snapshots.scan import tree
from tests.support.proof import bash
from tests.support.undoing import file_texts, lift_snapshot_time_limits, run_turn
from tests.support.vendor import Say
from tests.support.waiting import until


@pytest.fixture
def files(world, monkeypatch):
    lift_snapshot_time_limits(world.connect(), monkeypatch)
    for name in "ab":
        (world.workspace / name).write_text(f"{name}0")
    return lambda: file_texts(world.workspace)


@pytest.mark.slow
async def test_it_only_previews_without_yes_and_never_overwrites_without_force(world, files):
    await run_turn(world, None, "echo a1 > a; rm b; echo c > '[b]c'")
    (world.workspace / "a").write_text("mine")
    preview = world.run("undo", "--force", input="y\n").stdout
    assert files() == {"a": "mine", "[b]c": "c"}
    for text in ("remove    [b]c", "recreate  b", "conflict  a: it has been changed", "rebuild", "--yes"):
        assert text in preview
    partly = world.run("undo", "--yes")
    assert (partly.returncode, files()) == (3, {"a": "mine", "b": "b0"}) and "--force" in partly.stdout
    forced = world.run("undo", "--yes", "--force", "--json")
    assert json.loads(forced.stdout)["restored"] == [{"path": "a", "change": "restored"}]
    assert (forced.returncode, files()) == (0, {"a": "a0", "b": "b0"})
    assert world.run("undo", "--redo", "-y").returncode == 0
    assert files() == {"a": "mine", "[b]c": "c"}


@pytest.mark.slow
async def test_on_a_terminal_it_asks_and_asks_again_about_a_conflict(world, files):
    await run_turn(world, None, "echo a1 > a; rm b")
    (world.workspace / "a").write_text("mine")
    with world.terminal("undo") as terminal:
        terminal.expect("Undo turn 1?")
        terminal.send("y\r")
        terminal.expect("Overwrite the 1 conflict too?")
        terminal.send("\r")
        assert terminal.exit_code() == 0
    assert files() == {"a": "mine", "b": "b0"}
    assert "Nothing to undo" in world.run("undo").stdout


async def test_a_session_that_is_open_elsewhere_is_refused(world, files):
    async with world.session() as session:
        await run_turn(world, session, "rm a")
        refused = world.run("undo", "--yes")
    assert refused.returncode == 2 and "Use /undo there" in refused.stderr and "a" not in files()


@pytest.mark.slow
async def test_a_workspace_is_followed_only_when_it_has_moved(world, files):
    session = (await run_turn(world, None, "rm a")).end["session"]
    moved = shutil.copytree(world.workspace, world.workspace.with_name("moved"))
    assert "were made in" in world.run("undo", session, "-y", "-w", str(moved)).stderr
    shutil.rmtree(world.workspace)
    gone = world.run("undo", session, "-y", cwd=moved)
    assert gone.returncode == 2 and "is gone" in gone.stderr and not world.workspace.exists()
    assert "moved here" in world.run("undo", session, "-y", "-w", ".", cwd=moved).stdout
    assert file_texts(moved) == {"a": "a0", "b": "b0"}


@pytest.mark.slow
async def test_undo_restores_an_added_folder_but_no_folder_that_only_an_import_names(world, files, tmp_path):
    added, other = (tmp_path.resolve() / name for name in ("added", "other"))
    for folder in (added, other):
        folder.mkdir()
    (other / "made").write_text("x\n")
    world.vendor.script(bash(f"echo x > made; echo x > '{added.as_posix()}/made'"), Say("Done."))
    session = (await world.turn(extra_folders=(added,))).end["session"]
    export = world.run("sessions", "--export", session, "--to", "-").stdout
    assert world.run("undo", session, "-y", cwd=other).returncode == 0
    assert file_texts(added) == {} and "made" not in files()

    def undo_forged(old, new):
        (tmp_path / "in.json").write_text(export.replace(old, new))
        return world.run("undo", world.run("sessions", "--import", str(tmp_path / "in.json")).stdout, "-y")

    for forged in (undo_forged("/added", "/other"), undo_forged('"made"', '"../other/made"')):
        assert forged.returncode == 3 and "other/made: it is outside the workspace" in forged.stdout
    assert "recorded no changes there" in undo_forged('/work"', '/other"').stderr
    assert file_texts(other) == {"made": "x"}


@pytest.mark.slow
async def test_an_undo_is_exported_and_imported(world, files, tmp_path):
    await run_turn(world, None, "echo a1 > a; rm b")
    (world.workspace / "a").write_text("mine")
    world.run("undo", "-y", "--keep")
    for name in ("out.md", "out.json"):
        world.run("sessions", "--export", "last", "--to", str(tmp_path / name))
    markdown = (tmp_path / "out.md").read_text()
    assert "**Undid turn 1: 1 file, 1 left alone**\n\n- recreated b\n- left a:" in markdown
    assert "interrupted" not in markdown
    copy = world.run("sessions", "--import", str(tmp_path / "out.json")).stdout.strip()
    assert world.run("undo", copy, "--redo", "-y").returncode == 0 and files() == {"a": "mine"}


@pytest.mark.slow
async def test_what_a_killed_command_changed_is_offered_as_a_conflict(world, files, tmp_path):
    def saved():
        with closing(sqlite3.connect(world.home / "snapshots" / "shelf-1.db")) as db:
            patches = db.execute("SELECT value FROM labels WHERE name LIKE 'patch %'")
            return [
                name
                for (text,) in patches
                for folder in tree.apply_patch({}, text).values()
                for name in folder.names
            ]

    world.vendor.script(bash("echo c > c; echo a1 > a"), bash("rm b c; sleep 600"))
    process = world.start("run", "--permissions", "full", "go")
    try:
        await until(lambda: [path.name for path in world.workspace.iterdir()] == ["a"] and "c" in saved())
    finally:
        process.kill()
        process.communicate()
    cautious = world.run("undo", "-y")
    assert "not recorded: rm b c; sleep 600" in cautious.stdout and "b: Otto can't tell" in cautious.stdout
    assert (cautious.returncode, files()) == (3, {"a": "a0"})
    for flag, left in (("--force", {"a": "a0", "b": "b0"}), ("--redo", {"a": "a1"})):
        world.run("undo", "-y", flag)
        assert files() == left
    world.run("undo", "-y")
    assert files() == {"a": "a0", "b": "b0"}
    world.run("sessions", "--export", "last", "--to", str(tmp_path / "out.json"))
    entries = json.loads((tmp_path / "out.json").read_text())["entries"]
    (end,) = (entry["body"] for entry in entries if entry["kind"] == "turn_end")
    assert [(file["path"], file["change"]) for file in end["files"]] == [("a", "edited"), ("c", "added")]
