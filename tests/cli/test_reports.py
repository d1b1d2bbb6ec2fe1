"""The `otto models`, `otto route` and `otto usage` commands."""

import json

import pytest

from tests.support.vendor import Fail


@pytest.mark.slow
def test_models_lists_what_can_chat_with_abilities_and_prices(world):
    world.connect("responses").connect("chat").vendor.models = [
        "gpt-6-luna",
        "tts-1",
        "text-embedding-3-small",
        "[b]x",
    ]
    rows = {row.pop("model"): row for row in json.loads(world.run("models", "--json").stdout)}
    assert list(rows) == ["openai:gpt-6-luna", "openai:[b]x", "local:gpt-6-luna", "local:[b]x"]
    abilities = {"context_window": 1_050_000, "tools": True, "vision": True, "reasoning": True}
    assert rows["openai:gpt-6-luna"] == abilities | {"input_price": 0.1, "output_price": 0.5}
    assert rows["local:gpt-6-luna"]["input_price"] is None
    assert world.run("models", "LOCAL", "[b]").stdout.splitlines()[1].split() == ["local:[b]x", *"????––"]


def test_models_says_why_an_endpoint_could_not_be_listed(world):
    world.connect("anthropic").vendor.list_models = lambda api, query: Fail(401)
    done = world.run("models")
    assert done.returncode == 1 and "ANTHROPIC_API_KEY" in done.stderr


@pytest.mark.slow
def test_route_pins_and_unpins_and_keeps_the_rest_of_the_file(world):
    world.connect("anthropic").connect("chat", context_window=9000)
    drawn = world.run("route", "evaluate", "--pin", "local:a", "--pin", "anthropic:b").stdout
    assert drawn.index("● local:a") < drawn.index("○ anthropic:b")
    world.run("route", "evaluate", "--unpin")
    saved = json.loads((world.home / "routes.json").read_text())
    assert saved["pins"] == {} and saved["endpoints"]["local"]["context_window"] == 9000


def test_route_says_when_nothing_fits_a_seat(world):
    seats = {row["seat"]: row for row in json.loads(world.connect().run("route", "--json").stdout)}
    assert seats["evaluate"]["model"] == "local:fake-model"
    assert seats["web"]["model"] is None and "search the web" in seats["web"]["why"]


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["route", "reasn"], "Did you mean `reason`?"),
        (["route", "--pin", "local:a"], "Name the seat"),
        (["route", "plan", "--pin", "nowhere:a"], "NOWHERE_BASE_URL"),
        (["route", "--import", "missing.json"], "can't be read"),
        (["usage", "--session", "beef"], "No session"),
    ],
)
def test_a_wrong_argument_is_explained_and_exits_2(world, arguments, complaint):
    done = world.connect().run(*arguments)
    assert done.returncode == 2 and complaint in done.stderr
