"""Less usual ways in which a file could be lost, or someone else's work reverted."""

import asyncio
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from shlex import quote

import psutil
import pytest

from otto.runtime.undo import preview_undo
from otto.snapshots import rebuilt
from tests.support.needs import program
from tests.support.proof import bash, write
from tests.support.undoing import file_texts, restore, run_turn, sh, tree_state
from tests.support.vendor import Call, Say
from tests.undo.helpers import (
    MAKE_PROJECT,
    MAKE_REPOSITORY,
    PYTHON,
    assert_undo_and_redo,
    run_later_states,
    run_turn_while,
    user_runs,
)

pytestmark = pytest.mark.slow


def sql(world, statement):
    with closing(sqlite3.connect(world.workspace / "app.db")) as db, db:
        return db.execute(statement).fetchall()


async def test_the_users_write_to_a_database_that_the_sandbox_has_open_is_not_reverted(auto):
    sql(auto, "CREATE TABLE t (x)")
    code = "import sqlite3; c = sqlite3.connect('app.db'); c.execute('SELECT * FROM t').fetchall()"
    async with auto.session() as session:
        await run_turn(auto, session, Say(calls=[Call("execute_python", {"code": code})]))
        sql(auto, "INSERT INTO t VALUES (1)")
    assert auto.run("undo", "--yes").returncode == 3 and sql(auto, "SELECT * FROM t") == [(1,)]


async def test_the_users_write_just_before_the_session_closes_is_noticed_by_a_busy_observer(auto):
    sql(auto, "CREATE TABLE t (x)")
    code = "import sqlite3; c = sqlite3.connect('app.db'); c.execute('SELECT * FROM t').fetchall()"
    async with auto.session() as session:
        await run_turn(auto, session, Say(calls=[Call("execute_python", {"code": code})]))
        children = psutil.Process().children()
        (observer,) = [child for child in children if "observer/launch.py" in " ".join(child.cmdline())]
        observer.suspend()
        asyncio.get_running_loop().call_later(1, observer.resume)
        sql(auto, "INSERT INTO t VALUES (1)")
    assert auto.run("undo", "--yes").returncode == 3 and sql(auto, "SELECT * FROM t") == [(1,)]


@pytest.mark.parametrize("save", ["echo mine >> notes", "sed -i s/1/mine/ notes"])
async def test_the_users_save_of_a_file_that_a_job_has_open_is_not_reverted(auto, save):
    sh(auto, "echo 1 > notes")
    async with auto.session() as session:
        await run_turn(auto, session, bash("exec 3>> notes; echo up; sleep 600", background=True))
        sh(auto, save)
        await restore(session)
    assert "mine" in file_texts(auto.workspace)["notes"]


async def test_a_job_that_writes_all_the_time_makes_no_conflict(auto):
    job = bash(
        "echo up; while :; do echo line; done | while read x; do echo $x; sleep .001; done >> log",
        background=True,
    )
    async with auto.session() as session:
        await run_turn(auto, session, job, "touch a", "touch b", bash("stop", job=1))
        assert (await restore(session))["skipped"] == []
    assert file_texts(auto.workspace) == {}


async def test_a_database_that_a_program_has_open_is_left_until_it_is_closed(auto):
    sql(auto, "PRAGMA journal_mode = WAL"), sql(auto, "CREATE TABLE t AS SELECT 1")
    connect = "import sqlite3; c = sqlite3.connect('app.db')"
    holder = f"{connect}; c.execute('SELECT * FROM t'); print(flush=True); input()"
    change = f"{connect}; c.execute('DELETE FROM t'); c.commit()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-c", holder], cwd=auto.workspace, **pipes) as app:
        app.stdout.readline()
        await run_turn(auto, None, f"{PYTHON} -c {quote(change)}")
        refused = auto.run("undo", "--yes")
    assert refused.returncode == 3 and "has this database open" in refused.stdout


@pytest.mark.parametrize(
    "commands",
    [
        ["mv ../a.csv . && sed -i 1iheader a.csv"],
        ["mv ../*.csv . && touch a.csv"],
        ["mv ../a.csv . && gzip a.csv"],
        ["mv ../a.csv .", "gzip a.csv"],
    ],
)
async def test_a_file_that_was_moved_in_and_then_changed_stays(full, commands):
    sh(full, "echo only > ../a.csv")
    await run_turn(full, None, *commands)
    assert full.run("undo", "--yes", "--force").returncode == 3
    assert len(list(full.workspace.glob("a.csv*"))) == 1


@pytest.mark.parametrize(
    "back", ["mv /tmp/a.bak a.db && echo more >> a.db", "cp /tmp/a.bak a.db && rm /tmp/a.bak"]
)
async def test_a_file_that_comes_back_from_the_temp_folder_in_any_way_stays(auto, back):
    sh(auto, "echo rows > a.db")
    async with auto.session() as session:
        await run_turn(auto, session, "mv a.db /tmp/a.bak")
        await run_turn(auto, session, back)
        await restore(session)
    assert file_texts(auto.workspace)["a.db"].startswith("rows")


@pytest.mark.parametrize(
    "command",
    [
        "tar xf pkg.tar --no-same-owner && mv pkg vendor",
        "d=$(mktemp -d); tar xf pkg.tar --no-same-owner -C $d && cp -a $d/pkg vendor && rm -rf $d",
    ],
)
async def test_unpacked_files_are_not_taken_for_only_copies(any_mode, command):
    sh(any_mode, "mkdir pkg; echo 1 > pkg/a; touch -t 202001010000 pkg/a; tar cf pkg.tar pkg; rm -r pkg")
    await assert_undo_and_redo(any_mode, command)


@pytest.mark.parametrize(
    "again",
    ["git clone -q --no-local ../up c", "git init -q c; cd c; git commit -qm x --allow-empty; git gc -q"],
)
async def test_a_repository_that_was_deleted_and_made_again_has_its_history_back(full, again):
    sh(
        full,
        f"{MAKE_REPOSITORY.format('../up')}; git clone -q ../up c; cd c\n"
        "git switch -qc mine; git commit -qm unpushed --allow-empty",
    )
    async with full.session() as session:
        await run_turn(full, session, f"rm -rf c; {again}")
        await restore(session)
    sh(
        full,
        'cd c; git fsck 2> /dev/null; git log --oneline mine | grep -q unpushed; test -z "$(git status -s)"',
    )


@pytest.mark.parametrize(
    "command",
    [
        "rm -rf vendor .git/modules/vendor",
        "rm -rf .git/objects",
        "echo > .git/info/exclude; git config user.name other",
        "rm -rf .git/hooks; ln -s ../data .git/hooks",
    ],
)
async def test_deleted_parts_and_changed_settings_of_a_repository_come_back(full, command):
    submodule = "git -c protocol.file.allow=always submodule -q add ../up vendor"
    sh(full, f"{MAKE_PROJECT}\n{MAKE_REPOSITORY.format('../up')}; {submodule}")
    await assert_undo_and_redo(full, command)


async def test_undoing_git_gc_and_git_prune_loses_no_commit(full):
    sh(full, MAKE_PROJECT + "echo loose | git hash-object -w --stdin")
    async with full.session() as session:
        await run_turn(full, session, "git commit -qm second --allow-empty; git prune", "git gc -q")
        await restore(session)
    sh(full, "git fsck; git log --oneline | grep -q second")


@pytest.mark.parametrize("folder", ["test/fixtures/node_modules", "build"])
async def test_what_git_tracks_is_never_taken_for_rebuilt(any_mode, folder):
    sh(
        any_mode,
        f"git init -q; mkdir -p {folder} node_modules; touch build.gradle node_modules/x\n"
        f"echo 1 > {folder}/f; git add {folder}; echo 2 > {folder}/f",
    )
    events = await assert_undo_and_redo(any_mode, f"rm -rf {folder}")
    assert "rebuilt" not in events.end


async def test_an_environment_made_in_an_older_folder_does_not_hide_its_files(auto):
    sh(auto, "mkdir -p tools/bin; echo deploy > tools/bin/deploy.sh")
    time.sleep(rebuilt._MARKER_SLACK_NS / 1e9 + 0.1)
    async with auto.session() as session:
        await run_turn(auto, session, f"{PYTHON} -m venv --without-pip tools")
        await run_turn(auto, session, "rm -rf tools")
        await restore(session)
    assert (auto.workspace / "tools/bin/deploy.sh").read_text() == "deploy\n"


@pytest.mark.parametrize(
    "command",
    [
        "chmod +x g; touch -c g; rm g",
        "echo new >> node_modules/h",
        "cp -a open/. closed/",
        "mv web frontend",
        "mkdir -p $(printf 'd/%.0s' $(seq 600)); echo 1 > h; rm -r d; echo 2 > h",
    ],
)
async def test_less_usual_changes_in_the_sandbox_come_back(auto, command):
    sh(
        auto,
        "echo 1 > h; mkdir -p node_modules web/node_modules/x; ln h node_modules/h\n"
        "echo 1 | tee g web/a web/node_modules/x/i",
    )
    sh(auto, "mkdir -m 777 open; mkdir -m 700 closed")
    await assert_undo_and_redo(auto, command)


async def test_a_renamed_folder_takes_its_dependencies_back_with_it_in_full(full):
    sh(full, "mkdir -p web/node_modules/x; echo 1 | tee web/a web/node_modules/x/i")
    await assert_undo_and_redo(full, "mv web frontend")


@pytest.mark.parametrize("command", ["sed -i.bak s/1/3/ a b", "mv b b.orig; cp b.orig b"])
async def test_the_backup_of_a_file_that_came_out_the_same_is_removed(any_mode, command):
    sh(any_mode, "echo 1 > a; echo 2 > b")
    await assert_undo_and_redo(any_mode, command)


async def test_moving_a_file_into_a_folder_copies_nothing_else_in_it(sandboxed):
    sandboxed.env["OTTO_UNDO_MEGABYTES"] = "1"
    sh(sandboxed, "echo 1 > a; mkdir data; for n in 1 2 3 4; do head -c 600000 /dev/urandom > data/$n; done")
    await assert_undo_and_redo(sandboxed, "mv a data")
    assert sum(file.stat().st_size for file in (sandboxed.home / "snapshots").rglob("*")) < 600_000


@pytest.mark.parametrize("command", ["mv link two", "mv two link"])
async def test_a_move_of_or_into_a_link_to_a_folder_with_the_same_names_goes_back(any_mode, command):
    sh(any_mode, "mkdir one two; echo 1 > one/a; echo 2 > two/a; ln -s one link")
    await assert_undo_and_redo(any_mode, command)


async def test_two_folders_that_were_swapped_in_one_call_go_back(sandboxed):
    sh(sandboxed, "mkdir one two; echo 1 > one/a; echo 2 | tee two/a two/b")
    swap = "import ctypes; assert not ctypes.CDLL(None).renameat2(-100, b'one', -100, b'two', 2)"
    await assert_undo_and_redo(sandboxed, f"{PYTHON} -c {quote(swap)}")


async def test_a_file_that_was_made_a_link_to_an_equal_one_gets_its_own_mode_back(any_mode):
    sh(any_mode, "echo 1 | tee a b; chmod 750 a")
    await assert_undo_and_redo(any_mode, "ln -f a b")


async def test_a_first_test_run_changes_only_caches(auto):
    async with auto.session() as session:
        await run_turn(auto, session, write("test_a.py", "def test_a(): pass"))
        end = (
            await run_turn(auto, session, f"{PYTHON} -m pytest -q -p no:asyncio -p no:hypothesispytest")
        ).end
        assert (await preview_undo(session, "undo")).turn_changes.turns == [1]
    assert end["rebuilt"] == [".pytest_cache/", "__pycache__/"]


async def test_a_commands_own_late_touch_leaves_its_change_certain(auto):
    end = (await run_turn(auto, None, "echo hi > .envrc; sleep 1.5; touch -c .envrc")).end
    assert run_later_states(end) == {".envrc": "set_aside"}


async def test_moving_a_repository_does_not_make_its_commits_ottos(auto):
    sh(auto, "mkdir s; cd s; git init -q; echo x > .envrc; git add .; git commit -qm one")
    assert run_later_states((await run_turn(auto, None, "mv s t", "git clone -q t c")).end) == {}


async def test_another_ottos_edit_of_the_same_file_outlasts_the_undo(full):
    sh(full, "echo 0 > f")

    async def second_otto():
        await run_turn(full, None, "echo B >> f")

    async with full.session() as session:
        await run_turn_while(full, session, "echo A >> f", second_otto)
        await restore(session)
    assert file_texts(full.workspace)["f"].endswith("B")


@pytest.mark.parametrize("command", ["cp -r tpl/* src/", "false && rm -rf src", "cp -r tpl/. src"])
async def test_a_long_commands_undo_keeps_user_saves_that_the_command_cannot_have_made(
    full, long_commands, command
):
    sh(full, "mkdir tpl src; echo t > tpl/t; echo 0 > src/mine")
    async with full.session() as session:
        await run_turn_while(full, session, command, user_runs(full, "echo 1 | tee src/mine src/new"))
        await restore(session)
    assert {"src/mine": "1", "src/new": "1"}.items() <= file_texts(full.workspace).items()


@pytest.mark.parametrize("mode", ["auto", "full"])
@pytest.mark.parametrize(
    "command",
    [
        "echo new > shut/g",
        "chmod u+w shut; rm shut/g; chmod u-w shut",
        "echo new > f; chmod 000 f",
        "chmod -R 644 d",
    ],
)
@pytest.mark.no_verify
def test_modes_that_shut_out_an_ordinary_user_do_not_stop_an_undo(world, mode, command):
    sh(world, "mkdir -p shut d/e; echo 1 | tee shut/g f d/g d/e/h; chmod 555 shut")
    before = tree_state(world.workspace)
    first = "sed -i s/1/2/ d/g; rm d/e/h; " if mode == "auto" else ""
    world.connect().vendor.script(bash(first + command), Say("Done."))
    as_a_user = [program("unshare"), "--user", "--map-user=1000", "--map-group=1000"]
    for arguments in (("run", "--permissions", mode, "go"), ("undo", "--yes", "--uncertain")):
        assert (tree_state(world.workspace) == before) == (arguments[0] == "run")
        subprocess.run(
            [*as_a_user, *world.command(*arguments)], env=world.env, cwd=world.workspace, check=True
        )
    assert tree_state(world.workspace) == before


@pytest.mark.parametrize(
    "commands", [["mv ../a.csv.gz . && gunzip a.csv.gz"], ["mv ../a.csv.gz .", "gunzip a.csv.gz"]]
)
async def test_a_file_that_was_moved_in_and_then_unpacked_stays(full, commands):
    sh(full, "echo only | gzip > ../a.csv.gz")
    await run_turn(full, None, *commands)
    assert full.run("undo", "--yes", "--force").returncode == 3
    assert file_texts(full.workspace) == {"a.csv": "only"}


async def test_a_file_made_from_one_that_was_moved_in_and_is_still_there_is_removed(full):
    sh(full, "echo only > ../a.csv")
    await run_turn(full, None, "mv ../a.csv . && echo made > a.json")
    assert full.run("undo", "--yes", "--force").returncode == 3
    assert file_texts(full.workspace) == {"a.csv": "only"}
