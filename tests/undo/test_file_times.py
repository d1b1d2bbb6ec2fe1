"""Undo tells a new file from one that was moved in by when it was made."""

import time

import psutil
import pytest

from otto.snapshots.file_clock import file_time_now, wait_for_file_clock
from otto.snapshots.system_calls import created_ns
from tests.support.proof import bash
from tests.support.undoing import file_texts, restore, run_turn, sh, shell_wait_for
from tests.support.waiting import until


def test_a_new_files_time_is_never_before_the_file_clock(tmp_path):
    for number in range(200):
        reading, path = file_time_now(), tmp_path / str(number)
        path.touch()
        assert created_ns(str(path)) >= reading


def test_after_the_wait_a_new_files_time_is_never_before_the_moment(tmp_path):
    for number in range(20):
        moment, path = time.time_ns(), tmp_path / str(number)
        wait_for_file_clock(moment)
        path.touch()
        assert created_ns(str(path)) >= moment


def test_a_clock_that_was_set_back_is_not_waited_for():
    tomorrow = time.time_ns() + 86400 * 10**9
    wait_for_file_clock(tomorrow)
    assert file_time_now() < tomorrow


@pytest.mark.slow
async def test_a_file_that_a_job_made_between_turns_is_removed_with_the_first(any_mode):
    go = any_mode.workspace / "node_modules"
    async with any_mode.session() as session:
        await run_turn(
            any_mode, session, bash(f"echo up; {shell_wait_for(go)}; echo 1 > new", background=True)
        )
        go.mkdir()
        await until(lambda: file_texts(any_mode.workspace) == {"new": "1"})
        await run_turn(any_mode, session)
        assert (await restore(session, conflicts="overwrite"))["skipped"] == []
    assert file_texts(any_mode.workspace) == {}


@pytest.mark.slow
async def test_after_a_kill_a_new_file_is_removed_and_one_that_was_moved_in_stays(full):
    sh(full, "echo 1 > a; echo only > ../report")
    await run_turn(full, None, "echo 2 > a")
    full.vendor.script(bash("echo 3 > new; mv ../report .; sleep 600"))
    with full.start("run", "--permissions", "full", "--resume", "last", "go") as otto:
        await until((full.workspace / "report").exists)
        family = psutil.Process(otto.pid).children(recursive=True)
        otto.kill()
        await until(lambda: all(not p.is_running() or p.status() == "zombie" for p in family))
    full.run("undo", "--yes", "--uncertain")
    assert file_texts(full.workspace) == {"a": "2", "report": "only"}
