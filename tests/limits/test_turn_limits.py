"""What happens past the limits of a message, a turn and a vendor's answer."""

import asyncio
import json
from itertools import count

import pytest

from otto.core.errors import ConfigError, ProviderError
from otto.providers import adapter
from otto.tools.read_file import ReadFile
from tests.providers.conftest import harness as harness
from tests.providers.conftest import vendor as vendor
from tests.support.asking import attended, outcomes
from tests.support.vendor import Call, Raw, Say
from tests.support.waiting import until
from tests.support.world import Events


@pytest.mark.parametrize(("others", "attached"), [(199, True), (200, False)])
async def test_a_name_after_too_many_others_attaches_nothing(world, others, attached):
    (world.workspace / "real.txt").write_text("pelican")
    world.connect().vendor.script(Say("Ok."))
    await world.turn(" ".join([*(f"@gone{n}.txt" for n in range(others)), "@real.txt"]))
    assert ("pelican" in world.vendor.requests[0].all_text) == attached


async def test_attached_text_is_cut_however_large_the_window(world):
    (world.workspace / "big.txt").write_text("some words\n" * 50_000)
    world.connect(context_window=2_000_000).vendor.script(Say("Ok."))
    await world.turn("@big.txt")
    sent = world.vendor.requests[0].texts[0][1]
    assert 150_000 < len(sent) < 201_000 and "Go on with start_line=" in sent


async def test_an_image_file_that_is_too_large_is_not_attached(world):
    with (world.workspace / "big.png").open("wb") as file:
        file.write(b"\x89PNG\r\n\x1a\n")
        file.truncate(50 * 2**20 + 1)
    world.connect("anthropic").vendor.script(Say("Ok."))
    events = await world.turn("@big.png")
    assert "50 MB" in json.dumps(events.of("notice")) and events.end["status"] == "answered"


async def test_the_ninth_read_of_a_reply_waits_for_the_first_eight(world, monkeypatch):
    (world.workspace / "a").write_text("a")
    running, at_once, eight, read = set(), [], asyncio.Event(), ReadFile.run

    async def counted(self, arguments, context):
        running.add(arguments["start_line"])
        at_once.append(len(running))
        if len(running) == 8:
            eight.set()
        await eight.wait()
        try:
            return await read(self, arguments, context)
        finally:
            running.remove(arguments["start_line"])

    monkeypatch.setattr(ReadFile, "run", counted)
    calls = [Call("read_file", {"path": "a", "start_line": n + 1}) for n in range(9)]
    world.connect().vendor.script(Say(calls=calls), Say("Done."))
    await world.turn()
    assert at_once == [*range(1, 9), 1]


@pytest.mark.no_verify
async def test_an_answer_that_is_always_cut_off_is_continued_three_times(world):
    numbers = count(1)
    world.connect().vendor.respond = lambda request: Say(f"{next(numbers)}, ", stop="length")
    end = (await world.turn()).end
    assert end["calls"] == 4 and end["text"].startswith("1, 2, 3, 4,")


@pytest.mark.no_verify
async def test_a_turn_spends_no_more_once_it_has_cost_its_limit(world):
    world.connect("anthropic").vendor.respond = lambda request: Say(calls=[Call("list_files")])
    end = (await world.turn(max_cost=1e-9)).end
    assert (end["status"], end["calls"]) == ("over_budget", 1)


async def test_the_ninth_switch_of_mode_is_refused(world):
    calls = [Call("switch_mode", {"mode": ("plan", "solve")[n % 2]}) for n in range(9)]
    events = await attended(world, calls)
    assert outcomes(events) == ["ok"] * 8 + ["error"]
    assert "has had its 8 switches" in events.of("tool_result")[-1]["text"]


@pytest.mark.parametrize("texts", [["It works"] * 21, ["x" * 601]], ids=["many", "long"])
async def test_too_many_or_too_long_criteria_are_refused(world, texts):
    world.verify = True
    world.connect().vendor.respond = lambda request: Say("Begun", then="hang")
    async with world.session() as session:
        events = Events()
        turn = asyncio.create_task(session.run("Fix the parser", events.append))
        await until(lambda: events.of("text_delta"))
        with pytest.raises(ConfigError, match="1 to 20 criteria, each of 600"):
            session.edit_criteria(texts)
        session.cancel()
        await turn


async def test_arguments_nested_too_deep_are_kept_as_text_and_not_as_a_call(harness):
    def nested(depth):
        return json.loads('{"a":' * depth + "1" + "}" * depth)

    reply = await harness.ask("chat", Say(calls=[Call("a", nested(60)), Call("a", nested(65))]))
    assert [call.malformed is None for call in reply.message.calls] == [True, False]


async def test_a_list_of_models_that_never_ends_is_read_for_a_hundred_pages(harness):
    numbers = count()

    def page(*_):
        name = f"m{next(numbers)}"
        body = {"data": [{"id": name}], "has_more": True, "last_id": name}
        return Raw(json.dumps(body), content_type="application/json")

    harness.vendor.list_models = page
    assert len(await harness.provider("anthropic").models()) == 100


async def test_a_page_of_models_that_is_too_large_is_refused(harness, monkeypatch):
    monkeypatch.setattr(adapter, "MAX_UNSTREAMED_BYTES", 1024)
    body = json.dumps({"data": [{"id": "m" * 1_000_000}]})
    harness.vendor.list_models = lambda *_: Raw(body, content_type="application/json")
    with pytest.raises(ProviderError, match="not a list of models"):
        await harness.provider("chat").models()
