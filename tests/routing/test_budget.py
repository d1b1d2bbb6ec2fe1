"""A turn's limits on calls and time, and the call that is reserved for its answer."""

import asyncio

import pytest

from otto.routing.budget import Budget, FinalCallReserved, OverBudget
from tests.support.vendor import Call, Fail, Say
from tests.support.waiting import until
from tests.support.world import Events


class Clock:
    now = 0.0

    def __call__(self):
        return self.now


def test_time_spent_waiting_for_a_person_is_free():
    clock = Clock()
    budget = Budget(10, 100, clock=clock)
    with budget.paused():
        clock.now = 5000
    clock.now += 10
    assert budget.seconds_left == 90


def test_the_last_fifth_of_the_time_is_kept_for_the_answer():
    clock = Clock()
    budget = Budget(100, 100, clock=clock)
    with budget.agent_at_work():
        budget.reserve_final_call()
        clock.now = 81
        with pytest.raises(FinalCallReserved):
            budget.charge_call()
    budget.charge_call()
    clock.now = 100
    with pytest.raises(OverBudget, match="max_turn_seconds"):
        budget.charge_call()


def work_until_told_to_answer(request):
    if "Answer now" in request.all_text:
        return Say("Half of it is done.")
    return Say("Working.", calls=[Call("list_files")])


@pytest.mark.no_verify
async def test_the_model_is_told_to_wrap_up_and_keeps_a_call_for_its_answer(world):
    world.connect().vendor.respond = work_until_told_to_answer
    end = (await world.turn(max_calls=8)).end
    requests = world.vendor.requests
    assert (end["status"], end["text"], end["calls"], len(requests)) == (
        "over_budget",
        "Half of it is done.",
        8,
        8,
    )
    assert [request.all_text.count("Wrap up") for request in requests] == [0] * 6 + [1, 1]
    assert requests[-1].tool_names == requests[0].tool_names


@pytest.mark.no_verify
async def test_calls_made_past_the_budget_are_answered_but_not_run(world):
    world.connect().vendor.script(
        Say("Found the cause.", calls=[Call("list_files")]),
        Say(calls=[Call("write_file", {"path": "late", "content": ""})]),
        Say("Going on."),
    )
    end = (await world.turn(max_calls=2)).end
    assert (end["status"], end["text"]) == ("over_budget", "Found the cause.")
    assert not (world.workspace / "late").exists()
    assert (await world.turn(resume="last")).end["status"] == "answered"


@pytest.mark.no_verify
async def test_retries_are_charged_and_never_take_the_answers_call(world):
    world.connect().vendor.script(Say(calls=[Call("list_files")]), Fail(503), Fail(503))
    world.vendor.respond = work_until_told_to_answer
    end = (await world.turn(max_calls=4)).end
    assert (end["status"], end["text"], len(world.vendor.requests)) == (
        "over_budget",
        "Half of it is done.",
        4,
    )


@pytest.mark.no_verify
async def test_one_call_is_enough_for_a_plain_answer(world):
    world.connect().vendor.script(Say("Hello."))
    assert (await world.turn(max_calls=1)).end["status"] == "answered"


@pytest.fixture
def timed_turn(world, clock, monkeypatch):
    """A turn of 100 seconds, whose time runs on to `seconds` at the first event of a kind."""
    monkeypatch.setattr(Budget.__init__, "__defaults__", (None, clock))
    world.connect().env["OTTO_MAX_TURN_SECONDS"] = "100"

    async def run(kind, seconds):
        events = Events()
        async with world.session() as session:
            started, turn = clock(), asyncio.create_task(session.run("go", events.append))
            await until(lambda: events.of(kind))
            clock.skip(started + seconds - clock())
            return await turn

    return run


async def test_a_stream_that_outlasts_the_turn_is_kept_as_the_best_answer(world, timed_turn):
    world.vendor.script(Say("So far", then="hang"))
    end = await timed_turn("text_delta", 100)
    assert (end["status"], end["text"]) == ("over_budget", "So far")


async def test_a_command_is_stopped_in_time_for_the_answer(world, timed_turn):
    world.vendor.script(Say(calls=[Call("execute_bash", {"command": "echo begun; sleep 400"})]))
    world.vendor.respond = work_until_told_to_answer
    end = await timed_turn("tool_output", 80)
    assert (end["status"], end["text"]) == ("over_budget", "Half of it is done.")
    assert "begun\n[interrupted: the turn ran out of time" in world.vendor.requests[-1].results[0]


def test_the_final_call_stays_reserved_after_a_subagent_ends_inside_the_worker():
    budget = Budget(1, 100, clock=Clock())
    with budget.agent_at_work():
        with budget.agent_at_work():
            budget.reserve_final_call()
        with pytest.raises(FinalCallReserved):
            budget.charge_call()
    budget.charge_call()
