"""Moving to another model or vendor, and which endpoints Otto may choose."""

import asyncio
import json
import random
import shutil
import threading
from collections import Counter

import pytest

from otto.core.messages import ModelRef
from otto.tui.transcript.items import AnswerItem
from otto.tui.transcript.model import TranscriptModel
from tests.support import needs
from tests.support.vendor import APIS, Call, Fail, Say
from tests.support.waiting import until
from tests.support.world import KEY, MODELS, Events

LISTED = ["claude-sonnet-5-5", "claude-opus-5-5", "gpt-6.2-sol", "gemini-4-neon"]


def two_vendors(world):
    world.connect("anthropic").connect("responses").routes(accepted=["anthropic", "openai"])
    world.vendor.models = LISTED
    return world.vendor


def apis(world):
    return [request.api for request in world.vendor.requests]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "tries"), [(Fail(429, retry_after=60), 1), (Fail(402), 1), (Fail(401), 1), (Fail(529), 3)]
)
@pytest.mark.no_verify
async def test_a_turn_goes_on_with_another_vendor_keeping_its_work(world, monkeypatch, fault, tries):
    # The cooldown has to outlast the start of a process.
    monkeypatch.setattr("otto.routing.cooldowns.FIRST_COOLDOWN_SECONDS", 100.0)
    vendor = two_vendors(world)
    vendor.script(Say(thinking="Hm.", calls=[Call("execute_bash", {"command": "echo x | tee -a count"})]))
    vendor.script(*[fault] * tries, Say(calls=[Call("list_files")]), Say("Done."), Say("Again."))
    events = await world.turn()
    assert events.end["text"] == "Done." and (world.workspace / "count").read_text() == "x\n"
    assert apis(world) == ["anthropic"] * (1 + tries) + ["responses"] * 2
    assert vendor.requests[-1].results[0].strip() == "x"
    (line,) = [notice["text"] for notice in events.of("notice") if "Going on" in notice["text"]]
    assert str(fault.status) in line and line.endswith("Going on with openai:gpt-6.2-sol.")

    assert "cooling down" in (await world.turn(resume="last")).of("notice")[0]["text"]
    (seat,) = json.loads(world.run("route", "reason", "--json").stdout)
    assert seat["model"] == MODELS["responses"] and str(fault.status) in seat["chain"][0]["cooldown"]["why"]


async def test_cooling_never_leaves_a_seat_empty(world):
    vendor = two_vendors(world)
    vendor.script(Fail(429, retry_after=9000), Fail(402, "No money."), Say("Hello."))
    error = (await world.turn()).end["error"]
    assert "anthropic" in error and "No money." in error
    assert (await world.turn()).end["text"] == "Hello."


@pytest.mark.slow
async def test_a_key_that_is_merely_in_the_environment_sees_nothing_until_accepted(world):
    world.connect("anthropic").connect("responses").vendor.models = LISTED
    listed = []
    world.vendor.list_models = lambda api, query: listed.append(api)
    world.vendor.respond = lambda request: Fail(503) if request.api == "anthropic" else Say("Hello.")
    assert (await world.turn()).end["status"] == "failed"
    assert set(apis(world) + listed) == {"anthropic"}
    assert "otto route --accept openai" in world.run("route").stdout
    world.run("route", "--accept", "openai")
    assert (await world.turn()).end["text"] == "Hello."


@pytest.mark.parametrize(
    ("routes", "saved", "cause"),
    [
        ({"endpoints": {"box": {"label": "box"}}}, "", "BOX_BASE_URL"),
        ({"accepted": ["openai"]}, "", "OPENAI_API_KEY"),
        ({}, 'OPENAI_API_KEY="sk-abc defg"', "holds a space"),
        ({"pins": {"reason": ["antropic:a", "anthropic:b"]}}, "", "Did you mean `anthropic`"),
        ({}, "OTTO_MAX_COTS=1", "line 1: unknown setting"),
    ],
)
def test_a_broken_choice_is_named_and_a_key_in_the_environment_does_not_stand_in(world, routes, saved, cause):
    world.connect("anthropic").routes(**routes)
    del world.env["OPENAI_BASE_URL"]
    (world.home / ".env").write_text(saved)
    done = world.run("run", "hi")
    assert (done.returncode, world.vendor.requests) == (2, []) and cause in done.stderr


async def test_a_key_exported_later_does_not_take_a_session_over(world):
    world.connect("responses").vendor.respond = lambda request: Say("Hello.")
    await world.turn()
    await world.connect("anthropic").turn(resume="last")
    assert apis(world) == ["responses", "responses"]


async def test_a_saved_inception_key_does_not_displace_another_vendor(world):
    (world.home / ".env").write_text(f"INCEPTION_API_KEY={KEY}\n")
    world.connect("anthropic").vendor.script(Say("Hello."))
    assert (await world.turn()).of("reply")[0]["model"] == MODELS["anthropic"]


async def test_a_listed_model_that_this_key_may_not_use_is_replaced(world):
    world.connect("responses").vendor.models = ["gpt-6.2-sol", "gpt-6.3-astra"]
    refusal = {"error": {"code": "model_not_found", "message": "Project does not have access to this model."}}
    world.vendor.script(Fail(403, body=refusal), Say("Hello."))
    assert (await world.turn()).of("reply")[0]["model"] == "openai:gpt-6.3-astra"


async def test_someone_with_a_local_endpoint_is_not_moved_to_a_key_in_the_environment(world):
    world.connect("anthropic").connect("chat").vendor.respond = lambda request: Fail(503)
    await world.turn()
    assert set(apis(world)) == {"chat"}


@pytest.mark.slow
async def test_a_retired_model_is_remembered_and_a_deprecated_parameter_is_not_a_retirement(world):
    world.connect("anthropic").vendor.models = LISTED
    world.env["OTTO_EFFORT"] = "low"
    world.vendor.script(
        Fail(400, "The effort parameter is deprecated for this model."),
        Fail(404, "The model claude-sonnet-5-5 is no longer available."),
    )
    world.vendor.respond = lambda request: Say("Hello.")
    for _ in range(2):
        assert (await world.turn()).end["text"] == "Hello."
    await world.turn(model=ModelRef.parse(MODELS["anthropic"]))
    sent = [
        (request.model.split("-")[1], "output_config" in request.json) for request in world.vendor.requests
    ]
    assert sent == [("sonnet", True), ("sonnet", False), ("opus", True), ("opus", True), ("sonnet", False)]
    assert "sonnet" not in world.run("models").stdout
    assert "sonnet" in world.run("models", "--refresh").stdout


async def test_a_turn_never_waits_for_the_catalogue_which_is_fetched_once_and_cached(world):
    release, listed = threading.Event(), []
    world.connect("anthropic").vendor.list_models = lambda api, query: (
        listed.append(query) or (release.wait(30) and None)
    )
    world.vendor.models = [f"claude-sonnet-5-{number}" for number in range(5, 8)]
    world.vendor.respond = lambda request: Say("Hello.")
    async with world.session() as session:
        for _ in range(2):
            assert (await session.run("go", lambda event: None))["text"] == "Hello."
        runtime = session.runtime
        callers = [runtime.gateway.fetch_models(runtime.config.endpoints["anthropic"]) for _ in range(5)]
        waiting = asyncio.gather(*callers)
        await until(lambda: listed)
        release.set()
        assert [len(models) for models in await waiting] == [3] * 5
    await world.turn()
    assert sum("after_id" not in query for query in listed) == 1


async def test_a_local_server_that_has_swapped_its_model_is_listed_again(world):
    world.connect().vendor.respond = lambda request: (
        Say("Hello.") if request.model in world.vendor.models else Fail(404, "model not found")
    )
    await world.turn()
    world.vendor.models = ["other"]
    assert (await world.turn(resume="last")).of("reply")[0]["model"] == "local:other"


async def test_a_key_changed_on_disk_is_used_from_the_next_turn(world):
    (world.home / ".env").write_text("ANTHROPIC_API_KEY=sk-stale-0123456789\n")
    world.vendor.key, world.vendor.respond = KEY, lambda request: Say("Hello.")
    async with world.session() as session:
        assert (await session.run("go", lambda event: None))["status"] == "failed"
        (world.home / ".env").write_bytes(f'\ufeffexport ANTHROPIC_API_KEY="{KEY}"\r\n'.encode())
        assert (await session.run("go", lambda event: None))["text"] == "Hello."


async def test_an_earlier_routes_file_takes_its_url_from_the_environment(world):
    shutil.copy(needs.shared_data("earlier-formats") / "routes-v1.json", world.home / "routes.json")
    world.env["LOCAL_BASE_URL"] = world.vendor.base_url("chat")
    world.vendor.script(Say("Hello."))
    assert (await world.turn()).of("reply")[0]["model"] == "local:my-model"


@pytest.mark.slow
@pytest.mark.timeout(600)
@pytest.mark.no_verify
async def test_every_turn_finishes_with_three_requests_in_ten_failing(world):
    turns = 200 if needs.THOROUGH else 40
    dice, faults = random.Random(7), Counter()

    def respond(request):
        turn = next(
            text for role, text in reversed(request.texts) if role == "user" and text.startswith("turn")
        )
        step = sum(result.startswith(f"{turn} ") for result in request.results)
        text = f"{turn} step {step}."
        if dice.random() < 0.3:
            faults[request.api, kind := dice.choice(["429", "5xx", "cut", "hang"])] += 1
            refusals = {"429": Fail(429, retry_after=0.02), "5xx": Fail(dice.choice([500, 502, 503]))}
            return refusals.get(kind) or Say(text, chunk=4, then=kind)
        calls = [Call("execute_bash", {"command": f"echo {turn} {step} | tee -a ran"})] * (step < 2)
        return Say(text, thinking="Hm.", calls=calls, chunk=4)

    for api in APIS:
        world.connect(api)
    world.vendor.respond = respond
    world.env["OTTO_STALL_SECONDS"] = "0.15"
    for block in range(turns // 10):
        world.routes(pins={"reason": [MODELS[APIS[(block + offset) % 4]] for offset in range(4)]})
        async with world.session() as session:
            for number in range(block * 10, block * 10 + 10):
                events, story = Events(), TranscriptModel()
                assert (await session.run(f"turn {number}", events.append))["status"] == "answered"
                for event in events:
                    story.apply(event)
                shown = [item.text for item in story.items if isinstance(item, AnswerItem)]
                assert shown == [f"turn {number} step {step}." for step in range(3)]
    ran = (world.workspace / "ran").read_text().splitlines()
    assert ran == [f"turn {number} {step}" for number in range(turns) for step in range(2)]
    assert len(faults) >= (16 if needs.THOROUGH else 8)
