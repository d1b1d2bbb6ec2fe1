"""Turns whose answer is still being checked when the next message comes."""

import asyncio
import sys
import threading
from contextlib import asynccontextmanager

import pytest

from tests.support.episodes import once
from tests.support.proof import Proof, bash, criteria, criterion, mark, read, verdict, write
from tests.support.vendor import Say
from tests.support.waiting import until
from tests.support.world import Events

PRINTS = criteria(criterion("record", "a.py prints 4"))


@pytest.mark.parametrize("slow", ["judge", "criteria"])
async def test_a_message_sent_during_judging_starts_at_once_and_causes_no_rework(world, slow):
    go, first, second = threading.Event(), Events(), Events()

    def ask(request):
        if "thanks" in request.all_text:
            return criteria(kind="chat")
        return (slow == "judge" or go.wait(30)) and PRINTS

    proof = Proof(world.connect(), ask, once(go.is_set, verdict(mark("no", why="it prints 5"))))
    world.vendor.script(Say("Done."), Say("Welcome."))
    async with world.session() as session:
        turn = asyncio.create_task(session.run("go", first.append))
        await until(lambda: first.of("judging") and (slow == "criteria" or proof.judged))
        assert (await session.run("thanks", second.append))["text"] == "Welcome."
        assert (await turn)["pending"] and not first.of("receipt")
        go.set()
        await session.finish_background()
        kinds = [entry.kind for entry in session.log.entries]
    (receipt,) = first.of("receipt")
    assert (receipt["of"], receipt["status"], receipt["criteria"][0]["why"]) == (1, "rejected", "it prints 5")
    assert len(proof.worked) == 2 and kinds[-1] == "receipt" and kinds.count("turn_end") == 2


@asynccontextmanager
async def overtaken_judge(world, worker_step, judge_step):
    """A session whose first turn is still being judged, that turn's events, and the `Proof`.

    Once a second turn has ended, the judge takes `judge_step` and then cites it in its verdict.
    """
    second_turn_ended, first = threading.Event(), Events()
    proof = Proof(
        world.connect(),
        lambda request: criteria(kind="chat") if "thanks" in request.all_text else PRINTS,
        [once(second_turn_ended.is_set, judge_step), verdict(mark("yes", 2))],
    )
    world.vendor.script(worker_step, Say("Done."), Say("Welcome."))
    async with world.session() as session:
        turn = asyncio.create_task(session.run("go", first.append))
        await until(lambda: proof.judged)
        await session.run("thanks", Events().append)
        assert (await turn)["pending"]
        second_turn_ended.set()
        yield session, first, proof


async def test_an_overtaken_judge_still_uses_tools_and_its_steps_belong_to_its_own_turn(world):
    async with overtaken_judge(world, write("a.py", "print(2 + 2)\n"), read("a.py")) as (
        session,
        first,
        proof,
    ):
        await session.finish_background()
        steps = [entry.body for entry in session.log.entries if entry.kind == "child"]
    assert "print(2 + 2)" in proof.judged[1].results[0] and "thanks" not in proof.judged[1].all_text
    assert {(step["job"], step["of"]) for step in steps} == {("judge", 1)}
    assert [step["body"]["name"] for step in steps if step["kind"] == "tool_result"] == ["read_file"]
    assert {(event["late"], event["of"]) for event in first.of("child")} == {(True, 1)}
    assert [(receipt["of"], receipt["status"]) for receipt in first.of("receipt")] == [(1, "checked")]


@pytest.mark.full_permissions
@pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX shell")
async def test_a_file_that_changes_under_an_overtaken_judge_is_logged_apart(world):
    # With a sandbox, the judge's command could not signal to the test.
    world.env["OTTO_SANDBOX"] = "off"
    # The worker's run ends at once. The judge's run waits until the test removes `hold`.
    hold, waiting = world.workspace.with_name("hold"), world.workspace.with_name("waiting")
    wait = f"touch {waiting}; while [ -e {hold} ]; do sleep 0.05; done"
    check = bash(f"if [ -e {hold} ]; then {wait}; else touch {hold}; fi")
    async with overtaken_judge(world, check, check) as (session, first, proof):
        await until(lambda: waiting.exists() or len(proof.judged) > 1)
        assert waiting.exists(), proof.judged[1].results
        (world.workspace / "meanwhile.txt").write_text("x")
        hold.unlink()
        await session.finish_background()
        entries = list(session.log.entries)
    steps = [entry.body for entry in entries if entry.kind == "child"]
    (result,) = (step["body"] for step in steps if step["kind"] == "tool_result")
    assert result["changed"] == [] and "files" not in result
    (notice,) = (entry.body for entry in entries if entry.kind == "notice" and "files" in entry.body)
    assert notice["text"] == "Files changed while the last turn was checked."
    assert [file["path"] for file in notice["files"]] == ["meanwhile.txt"]
    (receipt,) = first.of("receipt")
    assert (receipt["status"], receipt.get("files", [])) == ("checked", [])
