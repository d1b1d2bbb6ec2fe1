"""Ranking models by their judged turns, and trying less-used ones."""

import json
import random
from contextlib import closing

import pytest

from otto.core.errors import ConfigError
from otto.core.messages import ModelRef
from otto.routing.gateway import SCHEMA
from otto.routing.outcomes import OutcomeStore
from otto.routing.ranking import PassRate, TurnSegment, model_to_explore, order_by_pass_rate
from otto.sessions.database import Database
from tests.support.vendor import Say
from tests.support.world import MODELS

A, B, C, JUDGE = (ModelRef(name, "m") for name in ("a", "b", "c", "judge"))


@pytest.fixture
def database(tmp_path):
    with closing(Database(tmp_path / "routing.db", SCHEMA)) as opened:
        yield opened


def record_outcome(outcomes, model, passed):
    outcomes.record([TurnSegment("solve", "reason", model)], JUDGE, passed)


def rate(passed, runs=50):
    return PassRate(runs, min(runs, 50), passed)


@pytest.mark.parametrize(
    ("records", "order"),
    [
        ({A: rate(0), B: rate(11, 11)}, [A, B, C]),
        ({A: rate(0), B: rate(12, 12)}, [B, A, C]),
        ({A: rate(30), B: rate(34)}, [A, B, C]),
        ({A: rate(30), B: rate(35)}, [B, A, C]),
        ({A: rate(10), C: rate(50)}, [C, B, A]),
        ({B: rate(50), C: rate(0)}, [A, B, C]),
    ],
)
def test_only_measured_models_trade_places_and_only_by_ten_points(records, order):
    assert order_by_pass_rate([A, B, C], records) == order


def test_one_session_in_ten_explores_the_measured_model_with_the_fewest_runs():
    records = {A: rate(40, 90), B: rate(3, 3), C: rate(5, 20)}
    assert [model_to_explore([A, B, C], records, roll / 20) for roll in range(20)] == [C, C] + [None] * 18


def test_a_shared_turn_and_a_judges_own_verdict_record_nothing(database):
    outcomes = OutcomeStore(database, "on")
    outcomes.record([TurnSegment("solve", "reason", A), TurnSegment("plan", "plan", A)], JUDGE, True)
    outcomes.record([TurnSegment("solve", "reason", A), TurnSegment("solve", "reason", B)], JUDGE, True)
    record_outcome(outcomes, JUDGE, True)
    record_outcome(OutcomeStore(database, "read-only"), A, True)
    assert outcomes.pass_rates() == {}
    outcomes.record([TurnSegment("solve", "reason", A)] * 3, JUDGE, True)
    assert outcomes.pass_rates() == {"reason": {A: PassRate(1, 1, 1)}}


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("exploring", [True, False])
def test_a_demoted_model_recovers_because_of_exploring(database, seed, exploring):
    outcomes, dice = OutcomeStore(database, "on"), random.Random(seed)
    for run in range(12):
        record_outcome(outcomes, A, run < 2)
        record_outcome(outcomes, B, run < 9)
    leaders = []
    for _ in range(600):
        records = outcomes.pass_rates()["reason"]
        order = order_by_pass_rate([A, B], records)
        leaders.append(order[0])
        model = (exploring and model_to_explore(order, records, dice.random())) or order[0]
        record_outcome(outcomes, model, dice.random() < {A: 0.95, B: 0.7}[model])
    assert (leaders[0], leaders[-1]) == (B, A if exploring else B)


@pytest.mark.slow
def test_outcomes_export_and_import_whole_and_only_once(database, world):
    for passed in (True, False):
        record_outcome(OutcomeStore(database, "on"), A, passed)
    file = world.workspace / "outcomes.json"
    OutcomeStore(database, "on").export_to(file)
    counts = [
        world.run("route", "--import", str(file), "--export", "again.json", "--json").stdout for _ in "12"
    ]
    assert list(map(json.loads, counts)) == [{"imported": 2, "exported": 2}, {"imported": 0, "exported": 2}]
    assert (world.workspace / "again.json").read_text() == file.read_text()


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ('"version": 1', '"version": 2', "newer"),
        ("false", '"no"', "outcome 2"),
        ("]", "", "not a whole file"),
    ],
)
def test_a_bad_file_imports_nothing(database, tmp_path, old, new, complaint):
    outcomes, file = OutcomeStore(database, "on"), tmp_path / "outcomes.json"
    for passed in (True, False):
        record_outcome(outcomes, A, passed)
    outcomes.export_to(file)
    file.write_text(file.read_text().replace(old, new).replace('"id": "', '"id": "other'))
    with pytest.raises(ConfigError, match=complaint):
        outcomes.import_from(file)
    assert outcomes.pass_rates()["reason"][A].runs == 2


def import_outcomes(world, **results):
    world.connect("anthropic").connect("responses").routes(accepted=["anthropic", "openai"])
    world.vendor.respond = lambda request: Say("Hello.")
    world.vendor.models = ["claude-sonnet-5-5", "gpt-6.2-sol"]
    with closing(Database(world.home / "routing.db", SCHEMA)) as database:
        for api, passes in results.items():
            for passed in passes:
                record_outcome(OutcomeStore(database, "on"), ModelRef.parse(MODELS[api]), passed)


@pytest.mark.parametrize(
    ("setting", "api"),
    [({}, "responses"), ({"OTTO_EXPLORE": "0"}, "anthropic"), ({"OTTO_OUTCOMES": "read-only"}, "anthropic")],
)
async def test_exploring_is_visible_lasts_the_session_and_can_be_stopped(world, monkeypatch, setting, api):
    import_outcomes(world, anthropic=[True] * 20, responses=[False] * 12)
    world.env |= setting
    monkeypatch.setattr(random, "random", iter([0.05, 0.5]).__next__)
    events = await world.turn()
    await world.turn(resume="last")
    assert [request.api for request in world.vendor.requests] == [api, api]
    assert ["Exploring" in notice["text"] for notice in events.of("notice")] == [True] * (not setting)


@pytest.mark.slow
async def test_a_session_keeps_its_model_when_the_order_changes(world):
    import_outcomes(world)
    world.env["OTTO_EXPLORE"] = "0"
    await world.turn()
    import_outcomes(world, anthropic=[False] * 12, responses=[True] * 12)
    await world.turn(resume="last")
    await world.turn()
    assert [request.api for request in world.vendor.requests] == ["anthropic", "anthropic", "responses"]
    assert "passed 12 of its last 12" in world.run("route", "reason").stdout
