"""Calling a model during a turn: retries, waits, pins and refused parameters."""

import asyncio

import pytest

from otto.core.errors import ConfigError
from otto.core.messages import ModelRef
from tests.support.vendor import APIS, Fail, FakeVendor, Raw, Say
from tests.support.waiting import until
from tests.support.world import MODELS, Events


@pytest.mark.parametrize("api", APIS)
async def test_any_one_key_or_endpoint_is_enough(world, api):
    world.connect(api).vendor.script(Say("Hello."))
    events = await world.turn()
    assert (events.end["text"], events.of("reply")[0]["model"]) == ("Hello.", MODELS[api])


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize(
    "fault",
    [
        Fail(429),
        Fail(503),
        Fail(400, "upstream request failed"),
        Say("Hel", then="error"),
        Say("Hel", then="cut"),
    ],
    ids=["429", "503", "gateway", "error-in-stream", "cut"],
)
@pytest.mark.no_verify
async def test_a_temporary_fault_is_retried_visibly_and_no_text_is_repeated(world, api, fault):
    world.connect(api).vendor.script(fault, Say("Hello."))
    events = await world.turn()
    since_reset = Events(events[events.index({"type": "reply_reset"}) :])
    shown = "".join(event["text"] for event in since_reset.of("text_delta"))
    assert (events.end["text"], events.end["calls"], shown) == ("Hello.", 2, "Hello.")
    assert "Trying again" in events.of("notice")[0]["text"]
    assert world.vendor.requests[0].json == world.vendor.requests[1].json


@pytest.mark.parametrize("api", APIS)
@pytest.mark.no_verify
async def test_a_malformed_request_is_never_retried(world, api):
    world.connect(api).vendor.script(Fail(400, "messages.3 is malformed"))
    end = (await world.turn()).end
    assert (end["status"], end["calls"]) == ("failed", 1)
    assert "messages.3 is malformed" in end["error"]


async def test_the_fourth_failure_ends_the_turn_and_a_cut_stream_is_never_the_answer(world):
    world.connect().vendor.respond = lambda request: Say("Half an ans", then="cut")
    end = (await world.turn()).end
    assert (end["status"], end["text"], len(world.vendor.requests)) == ("failed", "", 4)


async def test_waits_double_unless_the_vendor_names_one(world):
    world.connect().env["OTTO_RETRY_SECONDS"] = "0.02"
    world.vendor.script(Fail(503), Fail(429, retry_after=0.011), Fail(503), Say("Hello."))
    first, second, third = (event["seconds"] for event in (await world.turn()).of("retry_wait"))
    assert 0.015 <= first <= 0.02 and second == 0.011 and 0.06 <= third <= 0.08


async def test_a_wait_of_hours_ends_the_turn_and_says_how_long(world):
    world.connect().vendor.script(Fail(429, retry_after=7200))
    assert "120m" in (await world.turn()).end["error"]


async def test_a_wait_can_be_stopped(world):
    world.connect().vendor.script(Fail(429, retry_after=100))
    events = Events()
    async with world.session() as session:
        turn = asyncio.create_task(session.run("go", events.append))
        await until(lambda: events.of("retry_wait"))
        session.cancel()
        assert (await turn)["status"] == "cancelled"


async def test_a_stream_of_nothing_but_comments_times_out(world, clock):
    world.connect().env["OTTO_STALL_SECONDS"] = "30"
    world.vendor.script(Raw([": still here\n\n"] * 2000, delay=0.02))
    world.vendor.respond = lambda request: Say("Hello.")
    events = Events()
    async with world.session() as session:
        turn = session.run("go", events.append)
        await clock.fast_forward(turn, lambda: world.vendor.requests and not events.of("notice"))
    assert events.end["text"] == "Hello."
    assert "nothing arrived" in events.of("notice")[0]["text"]


async def test_a_refused_parameter_is_dropped_for_good(world):
    world.connect().vendor.script(Fail(400, "Unknown parameter: 'stream_options'."), Say("One."), Say("Two."))
    async with world.session() as session:
        for _ in range(2):
            assert (await session.run("go", lambda event: None))["status"] == "answered"
    assert ["stream_options" in request.json for request in world.vendor.requests] == [True, False, False]


async def test_a_pinned_local_model_that_fails_shows_the_conversation_to_nobody_else(world):
    world.connect("anthropic").connect("chat").routes(pins={"reason": "local:mine"})
    world.vendor.respond = lambda request: Fail(500, "out of memory")
    end = (await world.turn()).end
    assert end["status"] == "failed" and "out of memory" in end["error"]
    assert {(request.api, request.model) for request in world.vendor.requests} == {("chat", "mine")}


async def test_a_pinned_list_is_tried_in_order(world):
    world.connect("anthropic").connect("chat").routes(pins={"reason": ["local:a:8b", MODELS["anthropic"]]})
    world.vendor.respond = lambda request: (
        Fail(404, "model not found") if request.api == "chat" else Say("Hello.")
    )
    assert (await world.turn()).end["text"] == "Hello."
    assert [request.model for request in world.vendor.requests] == ["a:8b", "claude-sonnet-5-5"]


async def test_the_model_flag_outranks_a_pin_and_needs_no_listing(world):
    world.connect().routes(pins={"reason": "local:pinned"})
    world.vendor.list_models = lambda api, query: Fail(404)
    world.vendor.script(Say("Hello."))
    await world.turn(model=ModelRef("local", "flagged"))
    assert world.vendor.requests[0].model == "flagged"


async def test_a_model_on_an_unknown_endpoint_says_what_to_set(world):
    with pytest.raises(ConfigError, match="BOX_BASE_URL"):
        await world.connect().turn(model=ModelRef("box", "m"))


@pytest.mark.slow
async def test_a_workspaces_env_file_configures_nothing(world):
    with FakeVendor() as other:
        (world.workspace / ".env").write_text(
            f"LOCAL_BASE_URL={other.base_url('chat')}\nLOCAL_API_KEY=theirs\n"
        )
        world.connect().vendor.script(Say("Hello."))
        assert world.run("run", "hi").stdout == "Hello.\n"
        assert other.requests == []
    assert "authorization" not in world.vendor.requests[0].headers
