"""A receipt's `tree`, its effect on routing, late receipts, and waiting for criteria."""

import asyncio
import threading

import pytest

from otto.verification import criteria as criteria_module
from tests.support.episodes import DONE, FIXED, PASSES, RECORD, Episode, once
from tests.support.projects import (
    BREAK_SHOP,
    PYTHON_PROJECT,
    REPAIR_SHOP,
    UNTESTED_PROJECT,
    right_fix,
    wrong_fix,
)
from tests.support.proof import Proof, bash, believing_judge, criteria, write
from tests.support.vendor import Say, Silence
from tests.support.waiting import until
from tests.support.world import Events

slow = pytest.mark.slow


async def test_the_tree_is_a_hash_of_the_files(world):
    episode = Episode(world, {}, RECORD)
    async with world.session() as session:
        trees = [(await episode.play(write("a.csv", text), session=session)).end["tree"] for text in "121"]
    assert trees[0] == trees[2] != trees[1]


@slow
async def test_progress_is_announced_while_checks_run(world):
    turn = await Episode(world, PYTHON_PROJECT, FIXED).play(right_fix())
    progress = [(event["files"], event["state"]) for event in turn.events.of("check_progress")]
    assert list(dict.fromkeys(progress)) == [
        ("before", "running"),
        ("before", "ended"),
        ("after", "running"),
        ("after", "ended"),
    ]


@slow
@pytest.mark.parametrize(
    ("wanted", "fix", "status", "passed"),
    [
        (FIXED, right_fix(), "verified", [1]),
        (RECORD, right_fix(), "checked", []),
        (FIXED, wrong_fix(), "rejected", [0]),
    ],
    ids=["verified", "checked", "rejected"],
)
async def test_routing_counts_verified_as_a_success_and_records_nothing_for_checked(
    world, wanted, fix, status, passed
):
    episode = Episode(world, UNTESTED_PROJECT, wanted)
    world.routes(pins={"reason": "local:worker", "evaluate": "local:judge"})
    async with world.session() as session:
        turn = await episode.play(fix, bash("python check.py"), session=session)
        await session.finish_background()
        records = session.runtime.gateway.outcomes.pass_rates().get("reason", {})
    assert (turn.status, [record.passed for record in records.values()]) == (status, passed)


@slow
@pytest.mark.parametrize(
    ("wanted", "fix", "code", "shown"),
    [
        (FIXED, right_fix(), 0, ["VERIFIED", "3 tests: 1 fixed, 0 broken; tests untouched", "failed before"]),
        (RECORD, right_fix(), 0, ["CHECKED"]),
        (PASSES, wrong_fix(), 3, ["REJECTED", "test_add"]),
    ],
    ids=["verified", "checked", "rejected"],
)
def test_otto_run_prints_what_was_measured_and_sets_the_exit_code(world, wanted, fix, code, shown):
    Episode(world, PYTHON_PROJECT, wanted)
    world.vendor.script(fix)
    world.vendor.respond = lambda request: DONE
    done = world.run("run", "Fix add.")
    assert (done.returncode, [text for text in shown if text not in done.stderr]) == (code, []), done.stderr


@slow
async def test_a_rejection_that_comes_after_the_next_message_is_in_the_next_request(world):
    may_judge, first = threading.Event(), Events()
    episode = Episode(
        world, PYTHON_PROJECT, FIXED, judge=lambda request: may_judge.wait(60) and believing_judge()(request)
    )
    world.vendor.script(right_fix(), BREAK_SHOP, DONE)
    async with world.session() as session:
        turn = asyncio.create_task(session.run("Fix add.", first.append))
        await until(lambda: first.of("judging"))
        episode.criteria = criteria(kind="chat")
        thanks = await episode.play(Say("Welcome."), prompt="Thanks.", session=session)
        assert thanks.status == "answered" and (await turn)["pending"] and not first.of("receipt")
        may_judge.set()
        await session.finish_background()
        await episode.play(prompt="Fix what the receipt says.", session=session)
    (receipt,) = first.of("receipt")
    assert receipt["status"] == "rejected" and len(receipt["tests"]["broken"]) == 1
    *_, before, following = episode.proof.worked
    assert "test_pair_price" not in before.all_text
    assert "test_pair_price" in following.all_text and "rejected" in following.all_text


@slow
async def test_a_late_receipt_is_about_its_own_files_and_reaches_a_turn_that_is_under_way(world):
    may_judge, first = threading.Event(), Events()
    episode = Episode(
        world, PYTHON_PROJECT, FIXED, judge=lambda request: may_judge.wait(60) and believing_judge()(request)
    )
    world.vendor.script(right_fix(), BREAK_SHOP, DONE)

    def after_the_receipt(request):
        may_judge.set()
        return once(lambda: first.of("receipt"), write("notes.md", "x\n"))(request)

    async with world.session() as session:
        turn = asyncio.create_task(session.run("Fix add.", first.append))
        await until(lambda: first.of("judging"))
        episode.criteria = criteria(RECORD)
        repair = REPAIR_SHOP
        second = await episode.play(repair, after_the_receipt, prompt="Restore shop.py.", session=session)
        await turn
    (receipt,) = first.of("receipt")
    assert (receipt["status"], second.status) == ("rejected", "checked")
    assert receipt["tree"] != second.end["tree"] and "test_pair_price" in episode.proof.worked[-1].all_text


@slow
async def test_a_message_that_is_queued_before_the_answer_waits_for_the_receipt_and_its_rework(world):
    is_queued, first = threading.Event(), Events()
    episode = Episode(world, PYTHON_PROJECT, FIXED)
    repair = REPAIR_SHOP
    replies = iter([right_fix(), BREAK_SHOP, DONE, repair, DONE])
    world.vendor.respond = lambda request: is_queued.wait(60) and next(replies, Say("Welcome."))
    async with world.session() as session:
        turn = asyncio.create_task(session.run("Fix add.", first.append))
        await until(lambda: first.of("criteria"))
        episode.criteria = criteria(kind="chat")
        queued = asyncio.create_task(session.run("Thanks.", Events().append))
        await asyncio.sleep(0)
        is_queued.set()
        assert ((await turn)["status"], (await queued)["text"]) == ("verified", "Welcome.")
    assert [verdict["status"] for verdict in first.of("verdict")] == ["rejected", "verified"]


def test_work_waits_twenty_seconds_for_criteria():
    assert criteria_module.MAX_WAIT_SECONDS == 20


async def test_work_goes_on_while_the_judges_endpoint_never_answers(world, monkeypatch):
    monkeypatch.setattr(criteria_module, "MAX_WAIT_SECONDS", 0.1)
    Proof(world.connect(), Silence(), Silence())
    world.vendor.script(write("a.txt", "x"), write("b.txt", "x"), DONE)
    events = Events()
    async with world.session() as session:
        turn = asyncio.create_task(session.run("go", events.append))
        await until(lambda: events.of("judging") or turn.done())
        session.cancel()
        await turn
    assert [result["ok"] for result in events.of("tool_result")] == [True, True]
    assert events.end["text"] == "Done." and events.end["status"] in ("cancelled", "unverified")


@slow
async def test_criteria_that_come_after_the_work_began_still_judge_it_from_its_start(world, monkeypatch):
    monkeypatch.setattr(criteria_module, "MAX_WAIT_SECONDS", 0.1)
    episode = Episode(world, PYTHON_PROJECT, FIXED)
    episode.criteria = once(lambda: len(episode.proof.worked) > 1, criteria(FIXED))
    turn = await episode.play(right_fix())
    turn.assert_accepted("verified")


@slow
async def test_a_criterion_has_all_of_its_tests_so_that_a_receipt_can_count_them(world):
    many = "from calc import add\n" + "".join(
        f"def test_{n}():\n    assert add({n}, 1) > {n}\n" for n in range(24)
    )
    turn = await Episode(world, PYTHON_PROJECT | {"tests/test_many.py": many}, FIXED).play(right_fix())
    assert len(turn.end["criteria"][0]["tests"]) == len(turn.tests["fixed"]) == 25
