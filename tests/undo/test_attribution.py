"""Undo takes back only Otto's work."""

import asyncio
import time

import pytest

from otto.runtime.undo import preview_undo, workspace_warnings
from otto.snapshots.observer.other_writers import SETTLE_SECONDS
from tests.support.proof import bash, write
from tests.support.undoing import file_texts, restore, run_turn, sh
from tests.undo.helpers import run_turn_while, user_runs

pytestmark = pytest.mark.slow


async def test_what_the_user_saves_while_a_command_runs_is_not_ottos(sandboxed):
    sh(sandboxed, "echo 0 > a; echo 0 > mine")
    async with sandboxed.session() as session:
        command = "name=a; echo 1 > $name"
        end = (
            await run_turn_while(sandboxed, session, command, user_runs(sandboxed, "echo 1 | tee mine new"))
        ).end
        assert (await restore(session))["skipped"] == []
    assert [file["path"] for file in end["files"]] == ["a"]
    assert file_texts(sandboxed.workspace) == {"a": "0", "mine": "1", "new": "1"}


async def test_a_save_to_a_file_that_the_command_has_finished_with_is_not_reverted(auto):
    async def save_later():
        await asyncio.to_thread(time.sleep, 6 * SETTLE_SECONDS)
        sh(auto, "echo mine >> a")

    async with auto.session() as session:
        await run_turn_while(auto, session, "echo 1 > a", save_later)
        assert (await restore(session))["open"]
    assert file_texts(auto.workspace) == {"a": "1\nmine"}


async def test_unnamed_changes_of_a_long_command_are_listed_and_are_one_choice(full, long_commands):
    sh(full, "mkdir d; for name in a b c d/e mine edited; do echo 0 > $name; done")
    command = "sed -i s/0/1/ a; cd d && rm e && cd ..; for name in b c edited; do echo 1 > $name; done"
    async with full.session() as session:
        end = (await run_turn_while(full, session, command, user_runs(full, "echo 1 > mine"))).end
        sh(full, "echo 2 > edited")
        assert [file["path"] for file in end["files"] if file.get("uncertain")] == [
            "b",
            "c",
            "edited",
            "mine",
        ]
        assert [step.path for step in (await preview_undo(session, "undo")).uncertain] == ["b", "c", "mine"]
        assert (await restore(session))["open"]
        assert file_texts(full.workspace) == {
            "a": "0",
            "d/e": "0",
            "b": "1",
            "c": "1",
            "mine": "1",
            "edited": "2",
        }
    assert full.run("undo", "--yes", "--uncertain").returncode == 0
    assert file_texts(full.workspace) == {
        "a": "0",
        "d/e": "0",
        "b": "0",
        "c": "0",
        "mine": "0",
        "edited": "2",
    }


@pytest.mark.parametrize(
    "other", [write("theirs", "1"), bash("echo 1 > theirs"), bash("n=theirs; echo 1 > $n")]
)
async def test_another_ottos_work_is_in_neither_the_receipt_nor_the_undo(any_mode, other):
    async def second_otto():
        events = await run_turn(any_mode, None, other)
        assert any("Another Otto is at work" in notice["text"] for notice in events.of("notice"))
        assert [file["path"] for file in events.end["files"]] == ["theirs"]

    async with any_mode.session() as session:
        end = (await run_turn_while(any_mode, session, "echo 1 > ours", second_otto)).end
        assert (await restore(session))["skipped"] == []
    assert [file["path"] for file in end["files"]] == ["ours"]
    assert file_texts(any_mode.workspace) == {"theirs": "1"}


async def test_an_otto_that_opens_says_once_that_another_is_there(full):
    async with full.session() as first:
        await run_turn(full, first)
        async with full.session() as second:
            assert first.log.id[:8] in (await workspace_warnings(second))[0]
            assert (await run_turn(full, second, "ls")).of("notice") == []
            assert second.log.id[:8] in (await run_turn(full, first, "ls")).of("notice")[0]["text"]
    async with full.session() as third:
        assert await workspace_warnings(third) == []


async def test_a_file_that_was_moved_in_from_outside_is_never_removed(full):
    sh(full, "echo only > ../report; touch -t 202001010000 ../report; cp -p ../report ../original")
    async with full.session() as session:
        await run_turn(
            full, session, "cp -p ../original copy", "mv ../report .", "echo more >> report; mv report r"
        )
        done = await restore(session, conflicts="overwrite")
    assert (
        file_texts(full.workspace)["r"] == "only\nmore" and "no other copy" in done["skipped"][-1]["reason"]
    )


async def test_a_copy_that_keeps_an_old_time_is_still_removed(any_mode):
    sh(any_mode, "echo old > a; touch -t 202001010000 a; tar cf a.tar a; rm a")
    async with any_mode.session() as session:
        await run_turn(any_mode, session, "tar xf a.tar --no-same-owner; cp -p a b")
        assert (await restore(session))["skipped"] == []
    assert [path.name for path in any_mode.workspace.iterdir()] == ["a.tar"]


@pytest.mark.parametrize("place", ["$TMPDIR", "node_modules"])
async def test_a_file_that_comes_back_from_an_unrecorded_place_is_not_removed(sandboxed, place):
    sh(sandboxed, "mkdir node_modules; echo rows > a.db")
    async with sandboxed.session() as session:
        await run_turn(sandboxed, session, f"mv a.db {place}/a.bak")
        await run_turn(sandboxed, session, f"mv {place}/a.bak a.db")
        await restore(session, conflicts="overwrite")
    assert file_texts(sandboxed.workspace) == {"a.db": "rows"}


async def test_a_file_that_passes_through_the_temp_folder_within_a_turn_is_put_back(sandboxed):
    sh(sandboxed, "echo rows > a.db")
    async with sandboxed.session() as session:
        await run_turn(sandboxed, session, "mv a.db $TMPDIR/a.bak", "mv $TMPDIR/a.bak b.db")
        assert (await restore(session))["skipped"] == []
    assert file_texts(sandboxed.workspace) == {"a.db": "rows"}


async def test_an_uncertain_move_and_its_new_folder_are_taken_back_together(full, long_commands):
    sh(full, "echo 1 > a; echo 'mkdir d; mv a d/b' > move.sh")
    async with full.session() as session:
        await run_turn(full, session, "sh move.sh")
        assert [step.path for step in (await preview_undo(session, "undo")).uncertain] == ["a", "d", "d/b"]
        assert (await restore(session, conflicts="uncertain"))["skipped"] == []
    assert {path.name for path in full.workspace.iterdir()} == {"a", "move.sh"}
