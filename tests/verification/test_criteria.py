"""The criteria call, and how criteria last and change during a task."""

import asyncio
import json
import sys
import threading

import pytest

from otto.core.errors import ConfigError
from tests.support.episodes import once
from tests.support.proof import Proof, bash, criteria, criterion, mark, verdict, write
from tests.support.vendor import Fail, Say
from tests.support.waiting import until
from tests.support.world import Events

RUN = f'"{sys.executable}" a.py'


async def test_a_greeting_takes_two_calls_side_by_side(world):
    both = threading.Barrier(2, timeout=30)
    Proof(world.connect(), lambda request: both.wait() + 1 and criteria(kind="chat"))
    world.vendor.respond = lambda request: both.wait() + 1 and Say("Hello.")
    end = (await world.turn("hi")).end
    assert (end["status"], end["calls"], "criteria" in end) == ("answered", 2, False)


async def test_the_criteria_call_sees_earlier_talk_and_never_the_attempt(world):
    proof = Proof(world.connect(), [criteria(kind="chat"), criteria("It rhymes")], verdict(mark("yes")))
    world.vendor.script(Say("Roses are teal."), bash("echo SECRET-STEP"), Say("Roses are red."))
    async with world.session() as session:
        await session.run("write a line", print)
        end = await session.run("improve the above", print)
    asked = proof.asked[1].all_text
    assert "Roses are teal." in asked and "improve the above" in asked and "SECRET" not in asked
    assert (end["status"], end["criteria"][0]["basis"]) == ("checked", "answer")


async def test_nothing_changes_until_the_criteria_are_logged_but_reading_goes_on(world):
    go, events = threading.Event(), Events()
    Proof(world.connect(), once(go.is_set, criteria("n.txt exists")), verdict(mark("yes", 2)))
    world.vendor.script(bash("ls"), write("n.txt", "x"), Say("Done."))
    async with world.session() as session:
        turn = asyncio.create_task(session.run("go", events.append))
        await until(lambda: len(events.of("reply")) == 2)
        go.set()
        await turn
    order = [e.get("name", e["type"]) for e in events if e["type"] in ("criteria", "tool_started")]
    assert order == ["execute_bash", "criteria", "write_file"]


@pytest.mark.parametrize("reply", [Fail(400, "no"), Say("Sure!"), criteria(kind="task")])
async def test_without_criteria_the_work_goes_on_and_ends_unverified(world, reply):
    proof = Proof(world.connect(), reply)
    world.vendor.script(write("n.txt", "x"), Say("Done."))
    end = (await world.turn()).end
    assert (end["status"], end["text"], proof.judged) == ("unverified", "Done.", [])
    assert "Otto could not get criteria" in end["reason"] and (world.workspace / "n.txt").exists()


async def test_criteria_and_verdict_may_be_json_in_text_and_an_unknown_kind_is_a_task(world):
    asked = Say(
        'Here:\n```json\n{"kind": "Puzzle", "criteria": [{"text": "Says 4", "proof": "answer"}]}\n```'
    )
    Proof(world.connect(), asked, Say(json.dumps({"criteria": [mark("yes")]})))
    world.vendor.script(Say("4"))
    assert (await world.turn("2+2")).end["status"] == "checked"


async def test_a_chat_that_changed_files_is_judged_after_all(world):
    proof = Proof(world.connect(), criteria(kind="chat"), verdict(mark("yes", 1)))
    world.vendor.script(bash("echo x > n.txt"), Say("Noted."))
    end = (await world.turn("hi")).end
    assert end["status"] == "checked" and "+x" in proof.judged[0].all_text


@pytest.mark.slow
async def test_criteria_and_steps_survive_a_stop_and_resume(world):
    proof = Proof(world.connect(), criteria(criterion("fixed", "a.py prints 4")), verdict(mark("yes", 1)))
    world.vendor.script(write("a.py", "print(4)"), Fail(400, "outage"), bash(RUN), Say("Done."))
    assert (await world.turn("make it")).end["status"] == "failed"
    end = (await world.turn("Go on.", resume="last")).end
    assert (end["status"], len(proof.asked), end["files"][0]["path"]) == ("verified", 1, "a.py")
    assert "Step 2: write_file a.py (+1 −0; in an earlier turn)" in proof.judged[0].all_text


@pytest.mark.slow
async def test_criteria_survive_compaction(world):
    proof = Proof(world.connect(context_window=8000), criteria("KEEP THIS"), verdict(mark("yes")))
    steps = iter(
        [write("n.txt", "x"), *(Say("Thinking aloud. " * 200, calls=bash("ls").calls) for _ in range(9))]
    )
    world.vendor.respond = lambda request: next(steps, Say("Done.")) if request.tool_names else Say("ok")
    events = await world.turn()
    assert any(compaction["start"] for compaction in events.of("compaction"))
    assert all("1. KEEP THIS" in request.all_text for request in proof.worked[1:] if request.tool_names)


async def test_steering_rewrites_the_criteria_and_the_person_can_edit_them(world):
    events = Events()
    proof = Proof(world.connect(), [criteria("in English"), criteria("in French")], verdict(mark("yes")))
    wait = "touch {0}.txt; until [ -e {0}-go.txt ]; do sleep .02; done"
    world.vendor.script(bash(wait.format("a")), bash(wait.format("b")), Say("Bonjour."))
    async with world.session() as session:
        turn = asyncio.create_task(session.run("write a greeting", events.append))
        await until((world.workspace / "a.txt").exists)
        assert session.steer("make it French")
        (world.workspace / "a-go.txt").touch()
        await until((world.workspace / "b.txt").exists)
        with pytest.raises(ConfigError, match="Give 1 to"):
            session.edit_criteria([" "])
        session.edit_criteria(["in French, and polite"])
        (world.workspace / "b-go.txt").touch()
        await turn
        assert not session.steer("too late")
    assert [(c["criteria"], c["by"]) for c in events.of("criteria")] == [
        (["in English"], "judge"),
        (["in French"], "judge"),
        (["in French, and polite"], "person"),
    ]
    assert "write a greeting\n\nThe person then said: make it French" in proof.asked[1].all_text
    assert "make it French" in proof.worked[1].all_text and "and polite" in proof.worked[2].all_text
    assert events.end["criteria"][0]["text"] == "in French, and polite"


async def test_a_budget_of_one_call_goes_to_the_worker(world):
    Proof(world.connect(), criteria("It says 4"))
    world.vendor.script(Say("4"))
    end = (await world.turn(max_calls=1)).end
    assert (end["status"], end["text"]) == ("unverified", "4") and "--max-calls" in end["reason"]
