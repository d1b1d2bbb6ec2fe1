"""`web_search`: sources, prices, and searches that pause or fail."""

import json

import pytest

from otto.tools.complete_code import CompleteCode
from otto.tools.predict_edit import PredictEdit
from otto.tools.view_image import ViewImage
from otto.tools.web_search import MAX_REQUESTS, WebSearch
from tests.support.vendor import MODELS_FOR_EVERY_SEAT, Call, Say

PAGES = [("https://a.example/x", "First"), ("https://b.example/y", "Second")]
ASK = Say(calls=[Call("web_search", {"query": "Latest version?"})])


@pytest.fixture
def world(world):
    world.vendor.models = list(MODELS_FOR_EVERY_SEAT)
    return world


async def run_search(world, *steps):
    world.vendor.script(ASK, *steps, Say("Done."))
    events = await world.turn()
    assert events.end["status"] == "answered"
    return events.of("tool_result")[0], events.of("call_ended")[1:-1]


@pytest.mark.parametrize("api", ["anthropic", "responses", "gemini"])
@pytest.mark.no_verify
async def test_an_answer_comes_with_its_sources_and_the_search_is_priced(world, api):
    result, (call,) = await run_search(world.connect(api), Say("It is 3.", pages=PAGES, usage=(10, 0, 1)))
    assert "It is 3.\n\nSources:\n- First https://a.example/x\n" in result["text"]
    assert "https://b.example/y" in result["text"] and result["summary"] == "2 sources"
    assert call["seat"] == "web" and 0.01 <= call["cost"] < 0.02
    worker, asked, _ = world.vendor.requests
    assert len(asked.json["tools"]) == 1 and asked.texts == [("user", "Latest version?")]
    assert asked.json["tools"][0] not in worker.json["tools"]


@pytest.mark.no_verify
async def test_a_search_is_priced_in_addition_to_the_users_own_token_prices(world):
    prices = {"version": 1, "prices": {"anthropic:*": {"input": 0, "output": 0}}}
    (world.home / "prices.json").write_text(json.dumps(prices))
    _, (call,) = await run_search(world.connect("anthropic"), Say("3.", pages=PAGES))
    assert call["cost"] == 0.01


@pytest.mark.no_verify
async def test_a_paused_search_is_sent_back_as_it_came(world):
    paused = Say(thinking="Hm.", pages=PAGES[1:], stop="pause_turn")
    result, calls = await run_search(world.connect("anthropic"), paused, Say("It is 3.", pages=PAGES[:1]))
    last = world.vendor.requests[2].json["messages"][-1]
    assert [block["type"] for block in last["content"]] == [
        "thinking",
        "server_tool_use",
        "web_search_tool_result",
    ]
    assert result["text"].endswith("- First https://a.example/x\n- Second https://b.example/y (not cited)")
    assert len(calls) == 2


async def test_a_search_that_never_stops_pausing_is_given_up(world):
    result, _ = await run_search(
        world.connect("anthropic"), *[Say(pages=PAGES, stop="pause_turn")] * MAX_REQUESTS
    )
    assert "unfinished" in result["text"] and result["summary"] == "2 sources"


@pytest.mark.parametrize(("api", "code"), [("anthropic", "too_many_requests"), ("responses", "failed")])
@pytest.mark.no_verify
async def test_a_search_error_inside_a_success_fails_the_call(world, api, code):
    result, (call,) = await run_search(world.connect(api), Say("I believe 2.", search_error=code))
    assert not result["ok"] and code in result["text"] and "believe" not in result["text"]
    assert call["cost"] < 0.01


async def test_an_answer_from_memory_is_marked(world):
    result, _ = await run_search(world.connect("gemini"), Say("I believe 2."))
    assert "No search was run" in result["text"]


async def test_a_long_answer_is_cut_to_fit_its_sources_which_are_only_web_addresses(world):
    pages = [
        ("javascript:go()", "Bad"),
        ("https://a.example/x", "Two\nlines\x1b[2J"),
        ("https://a.example/x", ""),
    ]
    result, _ = await run_search(world.connect("anthropic"), Say("word " * 50_000, pages=pages))
    assert (
        result["summary"] == "1 source"
        and "\x1b" not in result["text"]
        and "javascript" not in result["text"]
    )
    assert "Two lines" in result["text"] and result["text"].endswith("[The answer is cut to fit.]")


async def test_a_pinned_endpoint_that_cannot_search_is_not_asked(world):
    world.connect().routes(pins={"web": "local:fake-model"})
    result, _ = await run_search(world)
    assert "only the APIs of Anthropic" in result["text"] and len(world.vendor.requests) == 2


def test_the_four_specs_stay_small():
    tools = (ViewImage, WebSearch, CompleteCode, PredictEdit)
    assert len(json.dumps([vars(tool.spec) for tool in tools])) < 1250
