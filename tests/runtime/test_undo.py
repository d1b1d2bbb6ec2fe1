"""Undo and redo of a turn's file changes, through a session."""

import asyncio
import random
import sqlite3
import subprocess
from contextlib import closing

import pytest

from otto.core.errors import ConfigError
from otto.core.messages import ModelRef
from otto.runtime.undo import apply_undo, preview_undo, rewind
from otto.snapshots import limits
from otto.snapshots.restore import apply
from tests.snapshots.random_scripts import random_script
from tests.support.needs import THOROUGH, program
from tests.support.proof import Proof, bash, criteria, mark, verdict, write
from tests.support.undoing import file_texts, lift_snapshot_time_limits, restore, run_turn, tree_state
from tests.support.vendor import APIS, Call, Say
from tests.support.waiting import until
from tests.support.world import KEY, MODELS, Events


@pytest.fixture
def files(world, monkeypatch):
    lift_snapshot_time_limits(world.connect(), monkeypatch)
    for name in "ab":
        (world.workspace / name).write_text(f"{name}0")
    return lambda: file_texts(world.workspace)


def last_request_text(world):
    return "\n".join(text for _, text in world.vendor.requests[-1].texts)


@pytest.mark.slow
@pytest.mark.parametrize("git", [False, True])
@pytest.mark.parametrize("seed", range(25 if THOROUGH else 2))
async def test_random_turns_are_undone_and_redone_exactly(world, files, seed, git):
    rng = random.Random(seed)
    setup = random_script(rng, 15)
    if git:
        program("git")
        setup += """
            set -e; git init -q; git config user.name t; git config user.email t@example.com
            echo 1 > kept; git add -A; git commit -qm one; echo 2 > kept; git stash -q
            echo 3 > kept; git add kept; test -n "$(git stash list)"
        """
    subprocess.run([program("sh"), "-c", setup], cwd=world.workspace, env=world.env, check=True)

    def repository():
        inside = (world.workspace / ".git").rglob("*")
        return {path: (path.stat().st_mtime_ns, path.stat().st_ino) for path in inside}

    # A picture has the bytes of .git too.
    untouched, pictures = repository(), [tree_state(world.workspace)]
    async with world.session() as session:
        for turn in range(3):
            await run_turn(
                world, session, random_script(rng, 6), f"{random_script(rng, 6)}\necho {turn} > turn"
            )
            pictures.append(tree_state(world.workspace))
        for _ in range(2):
            for action, wanted in (("undo", pictures[-2::-1]), ("redo", pictures[1:])):
                for state in wanted:
                    assert (await restore(session, action))["skipped"] == []
                    assert tree_state(world.workspace) == state
                assert await preview_undo(session, action) is None
    assert repository() == untouched and bool(untouched) == git


async def test_only_the_turns_files_are_restored_and_turns_without_changes_are_skipped(world, files):
    async with world.session() as session:
        await run_turn(
            world, session, Say(calls=[Call("read_file", {"path": "a"})]), write("a", "a1"), "rm b"
        )
        await run_turn(world, session, "cat a")
        (world.workspace / "mine").write_text("mine")
        done = await restore(session)
    assert files() == {"a": "a0", "b": "b0", "mine": "mine"}
    assert done["turns"] == [1] and [file["change"] for file in done["files"]] == ["restored", "recreated"]


async def test_a_later_edit_is_overwritten_only_if_confirmed_and_redo_restores_it(world, files):
    async with world.session() as session:
        await run_turn(world, session, "echo c > c")
        await run_turn(world, session, "echo a1 > a; echo b1 > b")
        (world.workspace / "a").write_text("mine")
        for _ in range(2):
            assert (await restore(session))["open"]
            assert files() == {"a": "mine", "b": "b0", "c": "c"}
        await restore(session, conflicts="overwrite")
        assert files() == {"a": "a0", "b": "b0", "c": "c"}
        await restore(session, "redo")
        assert files() == {"a": "mine", "b": "b1", "c": "c"}
        assert not (await restore(session, conflicts="keep"))["open"]
        await restore(session)
        assert files() == {"a": "mine", "b": "b0"}


async def test_undo_restores_what_a_confirmed_redo_overwrote(world, files):
    async with world.session() as session:
        await run_turn(world, session, "echo a1 > a")
        await restore(session)
        (world.workspace / "a").write_text("mine")
        assert (await restore(session, "redo"))["open"] and files()["a"] == "mine"
        await restore(session, "redo", "overwrite")
        for action, text in (("undo", "mine"), ("redo", "a1"), ("undo", "mine")):
            await restore(session, action)
            assert files()["a"] == text


async def test_a_confirmation_covers_only_what_the_preview_showed(world, files):
    async with world.session() as session:
        await run_turn(world, session, "echo a1 > a; echo b1 > b")
        (world.workspace / "a").write_text("mine")
        proposal = await preview_undo(session, "undo")
        (world.workspace / "b").write_text("later")
        with pytest.raises(ConfigError, match="b changed after the preview"):
            await apply_undo(session, proposal, "overwrite", print)
    assert files() == {"a": "mine", "b": "later"}


async def test_redo_outlasts_a_later_turn(world, files):
    async with world.session() as session:
        await run_turn(world, session, "echo a1 > a")
        await restore(session)
        await run_turn(world, session, "echo b1 > b")
        await restore(session, "redo")
        assert files() == {"a": "a1", "b": "b1"}
        await restore(session)
        assert files() == {"a": "a0", "b": "b1"}


@pytest.mark.parametrize("then", ["undo", "redo"])
async def test_a_crash_in_an_overwriting_undo_loses_nothing(world, files, monkeypatch, then):
    class Killed(Exception):
        pass

    def mortal(run, path, step, write=apply._RestoreRun.write):
        write(run, path, step)
        raise Killed

    async with world.session() as session:
        await run_turn(world, session, "echo a1 > a; echo b1 > b")
        (world.workspace / "a").write_text("mine")
        with monkeypatch.context() as patch, pytest.raises(Killed):
            patch.setattr(apply._RestoreRun, "write", mortal)
            await restore(session, conflicts="overwrite")
    assert files() == {"a": "a0", "b": "b1"}
    async with world.session(resume="last") as session:
        await run_turn(world, session)
        assert "is undoing" in last_request_text(world) and "undo is done" not in last_request_text(world)
        if then == "undo":
            await restore(session)
            assert files() == {"a": "a0", "b": "b0"}
        await restore(session, "redo")
    assert files() == {"a": "mine", "b": "b1"}


@pytest.mark.parametrize("api", APIS)
async def test_the_model_is_told_even_after_compaction_and_resume(world, files, api):
    model = ModelRef.parse(MODELS[api])
    async with world.connect(api).session(model=model) as session:
        await run_turn(world, session, "echo a1 > a; echo b1 > b", prompt="change both")
        (world.workspace / "b").write_text("mine")
        await restore(session, conflicts="keep")
        for _ in range(3):
            await run_turn(world, session, "seq 2000")
        world.vendor.script(Say("ok"))
        assert await session.compact(lambda event: None)
        place = max(at for at, entry in enumerate(session.log.entries) if entry.kind == "undo")
        assert session.log.entries[-1].body["start"] > place
    async with world.session(resume="last", model=model) as session:
        await run_turn(world, session)
    assert 'message "change both". Read these again before relying on them: a.' in last_request_text(world)
    assert "The undo is done" in last_request_text(world) and "Left as they were: b." in last_request_text(
        world
    )


async def test_the_model_must_read_a_restored_file_before_replacing_it(world, files):
    read = Say(calls=[Call("read_file", {"path": "a"})])
    async with world.session() as session:
        await run_turn(world, session, read, write("a", "a1"))
        await restore(session)
        events = await run_turn(world, session, write("a", "blind"), read, write("a", "a2"))
    assert [result["ok"] for result in events.of("tool_result")] == [False, True, True]
    assert files()["a"] == "a2"


async def test_a_task_that_goes_on_after_an_undo_is_judged_and_receipted_without_it(world, files):
    proof = Proof(world, criteria("b is changed"), verdict(mark("yes", 1)))
    world.vendor.script(bash("echo undone > a"), Say("Next", then="hang"))
    async with world.session() as session:
        events = Events()
        turn = asyncio.create_task(session.run("change them", events.append))
        await until(lambda: events.of("text_delta"))
        session.cancel()
        assert [file["path"] for file in (await turn)["files"]] == ["a"]
        await restore(session)
        world.vendor.script(write("b.txt", "b1"), Say("Done."))
        end = await session.run("Go on.", print)
    assert end["since"] == 1 and [file["path"] for file in end["files"]] == ["b.txt"]
    dossier = proof.judged[-1].texts[0][1]
    assert "+b1" in dossier and "+undone" not in dossier and "has since undone" in dossier


async def test_rewinding_keeps_an_undo_that_reaches_further_back(world, files):
    async with world.session() as session:
        await run_turn(world, session, "echo a1 > a", prompt="first")
        place = len(session.log.entries)
        await run_turn(world, session, "echo b1 > b", prompt="second")
        for _ in range(2):
            await restore(session)
        await rewind(session, place)
        await run_turn(world, session)
        assert 'message "first"' in last_request_text(world) and "second" not in last_request_text(world)
        assert await preview_undo(session, "undo") is None
        await restore(session, "redo")
    assert files() == {"a": "a1", "b": "b0"}


async def test_a_key_in_a_file_comes_back_exactly(world, files):
    world.env["LOCAL_API_KEY"] = KEY
    (world.workspace / "a").write_text(f"key={KEY}")
    async with world.session() as session:
        await run_turn(world, session, "cat a; rm a")
        await restore(session)
        assert not any(KEY in entry.stored for entry in session.log.entries)
    assert files()["a"] == f"key={KEY}"


@pytest.mark.parametrize("huge", ["home", "many"])
@pytest.mark.full_permissions
async def test_a_huge_workspace_is_warned_about_and_its_turn_is_not_skipped_over(
    world, files, monkeypatch, huge
):
    if huge == "home":
        for name in ("HOME", "USERPROFILE"):
            monkeypatch.setenv(name, str(world.workspace))
    else:
        monkeypatch.setattr(limits, "MAX_ENTRIES", 1)
    async with world.session() as session:
        await run_turn(world, session, Say(calls=[Call("read_file", {"path": "a"})]), write("a", "a1"))
        events = await run_turn(world, session, "name=b; echo b1 > $name")
        kinds = [event["type"] for event in events if event["type"] in ("notice", "tool_result")]
        assert "is not recorded" in events.of("notice")[0]["text"] and kinds == ["notice", "tool_result"]
        assert "is not recorded" in events.end["not_undoable"][0]
        proposal = await preview_undo(session, "undo")
        assert (proposal.turn_changes.turns, proposal.steps) == (
            [2],
            [],
        ) and "not recorded" in proposal.warnings[0]
        for _ in range(2):
            await restore(session)
    assert files() == {"a": "a0", "b": "b1"}


@pytest.mark.slow
async def test_the_cap_prunes_old_content_and_the_preview_says_so(world, files):
    world.env["OTTO_UNDO_MEGABYTES"] = "16"
    store = world.home / "snapshots" / "shelf-1.db"
    async with world.session() as session:
        await run_turn(world, session, "rm a")
        for _ in range(5):
            await run_turn(world, session, "head -c 5000000 /dev/urandom > b")

        def held():
            with closing(sqlite3.connect(store)) as db:
                return db.execute("SELECT sum(size) FROM items").fetchone()[0]

        await until(lambda: held() < 16 * 1024**2)
        steps = (await preview_undo(session, "undo", since=1)).steps
    assert [(step.path, step.conflict) for step in steps] == [("a", "pruned"), ("b", "pruned")]


@pytest.mark.full_permissions
async def test_content_that_nothing_has_needed_for_a_month_is_dropped(world, files):
    # The second run saves a snapshot without the file.
    for command in ("rm a", "touch d"):
        await run_turn(world, None, command)

    def stored(change="SELECT 1"):
        with closing(sqlite3.connect(world.home / "snapshots" / "shelf-1.db")) as db, db:
            db.execute(change)
            return {data for (data,) in db.execute("SELECT data FROM contents")}

    assert {b"a0", b"b0"} <= stored(f"UPDATE items SET needed = needed - {31 * 86400 * 10**9}")
    async with world.session() as session:
        await run_turn(world, session, "touch c")
        await until(lambda: b"a0" not in stored())
    assert b"b0" in stored()


async def test_the_receipt_of_a_big_change_counts_every_file_but_not_every_line(world, files):
    end = (await run_turn(world, None, "seq 300000 > a; for n in $(seq 250); do echo x > f$n; done")).end
    assert (end["files_changed"], len(end["files"])) == (251, 200)
    assert [(file["path"], file["added"]) for file in end["files"][:2]] == [("a", None), ("f1", 1)]


async def test_the_first_choice_never_overwrites_what_the_person_changed(world, files):
    async with world.session() as session:
        await run_turn(world, session, "echo a1 > a; echo b1 > b")
        assert (await preview_undo(session, "undo")).choices() == {"go": "Undo 2 changes"}
        (world.workspace / "a").write_text("mine")
        proposal = await preview_undo(session, "undo")
        assert list(proposal.choices().items()) == [
            ("keep", "Undo 1 change, and leave the 1 conflict alone"),
            ("overwrite", "Undo it all, overwriting (/redo reverses it)"),
        ]
        assert list(proposal.rewind_choices()) == ["keep", "overwrite", "leave"]
        (world.workspace / "b").write_text("mine")
        proposal = await preview_undo(session, "undo")
        assert proposal.choices()["keep"] == "Leave the 2 conflicts alone"
        assert list(proposal.rewind_choices()) == ["leave", "overwrite"]
