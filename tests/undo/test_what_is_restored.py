"""Undo restores whatever a command can change without the user's approval."""

import os

import pytest

from otto.presentation.receipts import as_lines
from otto.runtime.undo import preview_undo
from otto.snapshots import limits
from tests.support.asking import attended, outcomes
from tests.support.asking import bash as call
from tests.support.proof import bash, write
from tests.support.undoing import file_texts, restore, run_turn, sh, shell_wait_for, tree_state
from tests.support.waiting import until
from tests.undo.helpers import MAKE_PROJECT, MAKE_REPOSITORY, PYTHON, assert_undo_and_redo

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    "command",
    [
        "git clean -fdx",
        "cp .env.example .env",
        "sed -i s/old/new/ local.cfg",
        "mv data/users.db .",
        "mv data elsewhere; ln -s elsewhere data",
        "chmod 600 .env; echo B=2 >> .env",
        "ln .env copy; echo B=2 >> copy",
        "ln -s .env link; echo B=2 > link; rm link",
        "exec 3< .env; echo B=2 > /proc/self/fd/3",
        f"{PYTHON} -c \"import shutil, os; os.truncate('app.db', 1); shutil.rmtree('data')\"",
        "cd data && tar cf ../all.tar . && rm users.db && tar xf ../all.tar -C ..",
    ],
)
async def test_ignored_files_come_back(any_mode, command):
    sh(any_mode, MAKE_PROJECT)
    await assert_undo_and_redo(any_mode, command)


async def test_the_latest_turn_is_undone_though_it_only_removed_an_ignored_file(any_mode):
    sh(any_mode, MAKE_PROJECT)
    async with any_mode.session() as session:
        await run_turn(any_mode, session, write("notes", "kept"))
        end = (await run_turn(any_mode, session, "rm .env")).end
        assert (await restore(session))["turns"] == [2]
    assert [(file["path"], file["change"]) for file in end["files"]] == [(".env", "deleted")]
    assert {"notes": "kept", ".env": "A=1"}.items() <= _texts_outside_git(any_mode).items()


def _texts_outside_git(world):
    return {path.name: path.read_text().strip() for path in world.workspace.iterdir() if path.is_file()}


@pytest.mark.parametrize(
    "command", ["rm big", "mv big moved", "echo more >> big", "mv big b; echo more >> b"]
)
async def test_a_large_file_comes_back(any_mode, command):
    (any_mode.workspace / "big").write_bytes(os.urandom(9 * limits.MB))
    await assert_undo_and_redo(any_mode, command)


@pytest.mark.parametrize("command", ["rm huge", "mv huge moved", "git clean -fdq"])
async def test_a_huge_file_is_moved_or_deleted_with_no_copy_even_past_the_cap(any_mode, command):
    any_mode.env["OTTO_UNDO_MEGABYTES"] = "16"
    sh(any_mode, "git init -q; echo start > huge; truncate -s 40G huge; echo end >> huge")
    huge = any_mode.workspace / "huge"
    was = huge.stat()
    async with any_mode.session() as session:
        end = (await run_turn(any_mode, session, command)).end
        assert not huge.exists() and "not_undoable" not in end
        await run_turn(any_mode, session, "echo 1 > small")
        for action in ("undo", "undo", "redo", "undo"):
            assert (await restore(session, action))["skipped"] == []
    assert {path.name for path in any_mode.workspace.iterdir()} == {".git", "huge"}
    assert (huge.stat().st_ino, huge.stat().st_mtime_ns) == (was.st_ino, was.st_mtime_ns)


async def test_a_deep_repository_survives_in_the_sandbox_and_its_files_come_back(sandboxed):
    sh(sandboxed, f"for n in $(seq 210); do mkdir a$n; done; {MAKE_REPOSITORY.format('tools/x/y/lib')}")
    events = await assert_undo_and_redo(sandboxed, "rm -rf tools; git -C tools/x/y/lib log --oneline")
    assert " one\n" in events.of("tool_result")[0]["text"]


@pytest.mark.parametrize("command", ["rm -rf tools", "mv tools gone", "rm -rf .git; git init -q"])
async def test_a_repository_that_was_destroyed_or_moved_in_full_comes_back(full, command):
    sh(full, f"{MAKE_PROJECT}\n{MAKE_REPOSITORY.format('tools/lib')}")
    await assert_undo_and_redo(full, command)


async def test_a_new_repository_goes_with_its_turn_unless_it_has_been_used_since(any_mode):
    await assert_undo_and_redo(any_mode, MAKE_REPOSITORY.format("new"))
    async with any_mode.session() as session:
        await run_turn(any_mode, session, MAKE_REPOSITORY.format("new"))
        sh(any_mode, "cd new; echo 2 > g; git add g; git commit -qm two")
        repository = tree_state(any_mode.workspace / "new/.git")
        await restore(session, conflicts="overwrite")
    assert tree_state(any_mode.workspace / "new/.git") == repository


async def test_a_commit_in_full_is_named_and_is_not_taken_apart(full):
    sh(full, MAKE_PROJECT)
    async with full.session() as session:
        await run_turn(full, session, write("notes", "kept"))
        end = (await run_turn(full, session, "git add notes; git commit -qm second")).end
        before = tree_state(full.workspace)
        assert (await restore(session))["turns"] == [2]
    assert tree_state(full.workspace) == before and "commits, branches" in end["not_undoable"][0]


async def test_in_a_home_folder_or_a_huge_tree_a_command_is_undoable(any_mode, monkeypatch):
    sh(any_mode, "mkdir -p Documents/old; echo cv > Documents/cv; echo tax > Documents/old/tax")
    sh(any_mode, "touch $(seq 20)")
    monkeypatch.setattr(limits, "MAX_ENTRIES", 20)
    await assert_undo_and_redo(any_mode, "rm -rf Documents")
    any_mode.env["HOME"] = str(any_mode.workspace)
    monkeypatch.setenv("HOME", str(any_mode.workspace))
    sh(any_mode, "mkdir -p .cache/otto-sandbox")
    await assert_undo_and_redo(any_mode, "rm -rf Documents")
    await assert_undo_and_redo(any_mode, "mv Documents Papers")


async def test_the_sandbox_reads_nothing_of_the_tree_before_the_first_command(auto):
    sh(auto, "echo unrelated-content > other; echo 1 > a")
    await run_turn(auto, None, "rm a")
    stored = b"".join(path.read_bytes() for path in (auto.home / "snapshots").rglob("*") if path.is_file())
    assert b"unrelated-content" not in stored


async def test_without_an_observer_a_command_in_a_home_folder_needs_approval(unobserved, monkeypatch):
    sh(unobserved, "mkdir Documents; echo cv > Documents/cv")
    assert outcomes(await attended(unobserved, [call("touch a")])) == ["ok"]
    monkeypatch.setenv("HOME", str(unobserved.workspace))
    events = await attended(unobserved, [call("ls"), call("rm -rf Documents")])
    assert outcomes(events) == ["ok", "denied"] and "home folder" in events.of("approval_request")[0]["why"]
    assert file_texts(unobserved.workspace)["Documents/cv"] == "cv"


async def test_in_full_the_user_is_warned_about_a_home_folder_before_any_call(full, monkeypatch):
    monkeypatch.setenv("HOME", str(full.workspace))
    events = await run_turn(full, None)
    assert "Undo covers only the files that a command names" in events.of("notice")[0]["text"]


async def test_a_background_jobs_change_between_calls_comes_back(any_mode):
    sh(any_mode, "echo 1 > a")
    go = any_mode.workspace / "node_modules"
    async with any_mode.session() as session:
        await run_turn(any_mode, session, bash(f"echo up; {shell_wait_for(go)}; rm a", background=True))
        go.mkdir()
        await until(lambda: not (any_mode.workspace / "a").exists())
        assert (await restore(session))["skipped"] == []
    assert file_texts(any_mode.workspace) == {"a": "1"}


async def test_a_jobs_change_after_the_last_turn_is_logged_when_the_session_closes(any_mode):
    sh(any_mode, "echo 1 > a")
    go = any_mode.workspace / "node_modules"
    async with any_mode.session() as session:
        await run_turn(any_mode, session, f"({shell_wait_for(go)}; rm a) &")
        go.mkdir()
        await until(lambda: not (any_mode.workspace / "a").exists())
    assert any_mode.run("undo", "--yes").returncode == 0
    assert file_texts(any_mode.workspace) == {"a": "1"}


async def test_a_write_through_a_file_that_a_job_opened_in_an_earlier_turn_comes_back(sandboxed):
    sh(sandboxed, "echo 1 > db")
    job = f"exec 3>> db; echo 2 >&3; echo up; {shell_wait_for('go')}; echo 3 >&3; echo > done; sleep 600"
    async with sandboxed.session() as session:
        await run_turn(sandboxed, session, bash(job, background=True))
        await run_turn(sandboxed, session, f"touch go; {shell_wait_for('done')}")
        assert (await restore(session))["skipped"] == []
        assert file_texts(sandboxed.workspace) == {"db": "1\n2"}


async def test_the_temp_folder_lasts_as_long_as_the_session(sandboxed):
    sh(sandboxed, "echo rows > a.db")
    temp = "/tmp" if sandboxed.env["OTTO_SANDBOX"] == "bubblewrap" else "$TMPDIR"
    await run_turn(sandboxed, None, f"mv a.db {temp}/a.bak")
    await run_turn(sandboxed, "last", f"mv {temp}/a.bak a.db")
    assert file_texts(sandboxed.workspace) == {"a.db": "rows"}


async def test_what_tools_rebuild_is_not_kept_but_is_on_the_receipt_and_stops_an_undo(any_mode):
    sh(
        any_mode,
        f"{PYTHON} -m venv --without-pip .venv; mkdir -p node_modules/x; echo lib > node_modules/x/i.js",
    )
    async with any_mode.session() as session:
        await run_turn(any_mode, session, write("notes", "kept"))
        end = (await run_turn(any_mode, session, "echo x >> .venv/bin/activate; rm -rf node_modules")).end
        preview = await preview_undo(session, "undo")
    assert end["rebuilt"] == [".venv/bin/activate", "node_modules/"] and "files" not in end
    assert any(".venv/bin/activate" in line for line in as_lines(end))
    assert preview.turn_changes.turns == [2] and "node_modules/" in preview.warnings[0]


async def test_a_turn_that_changed_only_caches_is_skipped_with_a_warning(any_mode):
    async with any_mode.session() as session:
        await run_turn(any_mode, session, write("m.py", "x = 1"))
        end = (await run_turn(any_mode, session, f"{PYTHON} -c 'import m'")).end
        preview = await preview_undo(session, "undo")
    assert end["rebuilt"] == ["__pycache__/"]
    assert preview.turn_changes.turns == [1] and "Only caches changed in turn 2" in preview.warnings[0]


async def test_making_and_removing_an_environment_records_none_of_its_files(any_mode):
    async with any_mode.session() as session:
        for command in (f"{PYTHON} -m venv --without-pip .venv", "rm -rf .venv"):
            end = (await run_turn(any_mode, session, command)).end
            assert end["rebuilt"] == [".venv/"] and "files" not in end


async def test_a_file_that_cannot_be_kept_is_read_only_and_the_model_is_told(sandboxed):
    sandboxed.env["OTTO_UNDO_MEGABYTES"] = "1"
    (sandboxed.workspace / "big").write_bytes(content := os.urandom(2 * limits.MB))
    events = await run_turn(sandboxed, None, "echo x > big")
    assert (sandboxed.workspace / "big").read_bytes() == content and not events.of("tool_result")[0]["ok"]
    told = sandboxed.vendor.requests[-1].results[0]
    assert "big: there is no room for a copy of 2" in told and "`undo_megabytes`" in told


async def test_a_file_tool_asks_before_a_change_that_cannot_be_kept(auto):
    from tests.support.vendor import Call

    auto.env["OTTO_UNDO_MEGABYTES"] = "1"
    (auto.workspace / "big").write_text("first\n" + "line\n" * limits.MB)
    events = await attended(auto, [Call("edit_file", {"path": "big", "old": "first", "new": "1st"})])
    assert outcomes(events) == ["denied"] and "no room" in events.of("approval_request")[0]["why"]


async def test_in_full_the_receipt_names_what_was_not_kept(full):
    full.env["OTTO_UNDO_MEGABYTES"] = "1"
    (full.workspace / "big").write_bytes(os.urandom(2 * limits.MB))
    end = (await run_turn(full, None, "echo x > big")).end
    assert end["not_undoable"] == ["Undo can't bring back big: no copy could be kept."]


async def test_a_link_outside_the_workspace_that_a_command_wrote_through_goes_back_too(any_mode, tmp_path):
    sh(any_mode, "echo 1 > a; ln a b; ln a ../outside")
    await assert_undo_and_redo(any_mode, "echo 2 >> a")
    assert (tmp_path / "outside").read_text() == "1\n" and (any_mode.workspace / "a").stat().st_nlink == 3


@pytest.mark.parametrize("killed", ["otto", "the observer too"])
async def test_what_a_command_changed_before_a_kill_comes_back(auto, killed):
    import psutil

    sh(auto, "echo 1 > a; echo 2 > b")
    auto.vendor.script(bash("rm a; echo 3 > b; touch ready; sleep 600"))
    with auto.start("run", "go") as otto:
        await until((auto.workspace / "ready").exists)
        family = psutil.Process(otto.pid).children(recursive=True)
        for process in reversed(family) if killed != "otto" else ():
            process.suspend()
        otto.kill()
        for process in family if killed != "otto" else ():
            process.kill()
        await until(lambda: all(not p.is_running() or p.status() == "zombie" for p in family))
    sh(auto, "echo mine > c")
    flags = [] if killed == "otto" else ["--uncertain"]
    assert auto.run("undo", "--yes", *flags).returncode == 0
    assert file_texts(auto.workspace) == {"a": "1", "b": "2", "c": "mine"}


async def test_what_a_hook_changes_after_a_sandboxed_command_is_undone_with_it(auto):
    (auto.home / "config.toml").write_text('[[hooks]]\non = "after_tool"\ncommand = "echo 2 > b"\n')
    sh(auto, "echo 1 > b")
    await assert_undo_and_redo(auto, "echo 1 > a")


async def test_a_large_file_whose_mode_changed_first_is_still_kept_when_it_is_written(any_mode):
    (any_mode.workspace / "big").write_bytes(os.urandom(9 * limits.MB))
    await assert_undo_and_redo(any_mode, "chmod 700 big", "echo x > big", "echo y > big")


async def test_a_new_repository_is_one_line_of_the_receipt(any_mode):
    end = (await run_turn(any_mode, None, MAKE_REPOSITORY.format("new"))).end
    assert [file["path"] for file in end["files"]] == ["new/f", "new/.git"] and end["files_changed"] == 2
