"""The ledger of requests, their prices, and the limit on cost."""

import json

import pytest

from otto.core.messages import ModelRef
from tests.support.collector import Collector
from tests.support.vendor import Call, Fail, Say
from tests.support.waiting import run_at_startup
from tests.support.world import KEY

DEAR = (100_000, 0, 10_000)


def report(world, *flags):
    return json.loads(world.run("usage", "--json", *flags).stdout)


def prices(world, **rates):
    (world.home / "prices.json").write_text(json.dumps({"version": 1, "prices": {"local:*": rates}}))


@pytest.mark.slow
@pytest.mark.no_verify
async def test_every_request_is_in_the_ledger_by_model_seat_tool_session_and_day(world):
    calls = [Call("list_files"), Call("execute_bash", {"command": "true"})]
    world.connect("anthropic").vendor.script(
        Fail(503), Say(calls=calls, usage=(1000, 0, 100)), Say("Done.", usage=(3000, 1000, 200))
    )
    end = (await world.turn("[/bold] title")).end
    usage = report(world, "--session", "last")
    cost = (3000 * 2 + 1000 * 0.1 + 300 * 10) / 1e6
    counts = {"requests": 3, "failed": 1, "fresh_tokens": 3000, "cached_tokens": 1000, "output_tokens": 300}
    assert usage["total"] == counts | {"cost": pytest.approx(cost), "cost_partial": False}
    assert end["cost"] == pytest.approx(cost)
    names = [usage[f"by_{group}"][0]["name"] for group in ("model", "seat", "session")]
    assert names == ["anthropic:claude-sonnet-5-5", "reason", end["session"]] and len(usage["by_day"]) == 1
    by_tool = {row["name"]: row["fresh_tokens"] for row in usage["by_tool"]}
    assert by_tool == {"(no tool)": 1000, "list_files": 1000, "execute_bash": 1000}
    assert "[/bold] title" in world.run("usage").stdout


@pytest.mark.slow
@pytest.mark.no_verify
async def test_an_unpriced_model_is_a_dash_and_makes_the_total_partial(world):
    world.connect("chat").connect("anthropic").vendor.respond = lambda request: Say("Hello.", usage=DEAR)
    await world.turn()
    assert report(world)["total"]["cost"] is None and "$" not in world.run("usage").stdout
    await world.turn(model=ModelRef("anthropic", "claude-sonnet-5-5"))
    assert [row["cost"] for row in report(world)["by_model"]] == [pytest.approx(0.3), None]
    shown = world.run("usage").stdout
    assert "$0.30+" in shown and "partial" in shown


async def test_a_stream_that_breaks_off_may_have_cost_more(world):
    world.connect("anthropic").vendor.script(Say("Hel", then="cut", usage=DEAR), Say("Hello.", usage=DEAR))
    end = (await world.turn()).end
    assert end["cost"] >= 0.5 and end["cost_partial"]


async def test_a_price_of_ones_own_wins_and_may_be_zero(world):
    prices(world, input=0, output=0)
    world.connect().vendor.script(Say("Hello."))
    end = (await world.turn()).end
    assert (end["cost"], end["cost_partial"]) == (0, False)


@pytest.mark.parametrize(
    ("rates", "complaint"),
    [({"input": 1}, "`output`"), ({"input": "1", "output": 1}, "`input`"), ({"inptu": 1}, "Did you")],
)
def test_a_bad_price_is_named_with_its_line(world, rates, complaint):
    prices(world, **rates)
    done = world.run("usage")
    assert done.returncode == 2 and "prices.json, line 1" in done.stderr and complaint in done.stderr


@pytest.mark.slow
def test_max_cost_warns_at_four_fifths_and_then_stops(world):
    prices(world, input=1, output=10)
    world.connect().vendor.respond = lambda request: Say("So far.", calls=[Call("list_files")], usage=DEAR)
    done = world.run("run", "go", "--max-cost", "$1")
    assert (done.returncode, done.stdout, len(world.vendor.requests)) == (5, "So far.\n", 5)
    assert "has cost $0.80 of its $1.00" in done.stderr
    assert ["Wrap up" in request.all_text for request in world.vendor.requests] == [False] * 4 + [True]


@pytest.mark.slow
@pytest.mark.no_verify
def test_max_cost_says_once_when_it_cannot_price_a_model(world):
    world.connect().vendor.script(Say(calls=[Call("list_files")]), Say("Done."))
    done = world.run("run", "go", "--max-cost", "1")
    assert done.returncode == 0 and done.stderr.count("can't count local:fake-model") == 1
    assert world.run("run", "go", "--max-cost", "nan").returncode == 2


@pytest.mark.slow
@pytest.mark.no_verify
def test_a_run_is_traced_with_its_cost_and_without_its_keys(world):
    # Otto gives up on a silent server within seconds, which a busy machine can exceed.
    run_at_startup(
        world, "from otto.tracing import probe, tracer; probe.PROBE_SECONDS = tracer.STALL_SECONDS = 20"
    )
    world.connect("anthropic").vendor.script(Say(calls=[Call("list_files")], usage=DEAR), Say("Done."))
    with Collector() as collector:
        world.env |= collector.env
        done = world.run("run", f"my key is {KEY}")
        assert (done.stdout, "otto:" in done.stderr) == ("Done.\n", False)
        assert [len(collector.of(kind)) for kind in ("agent", "generation", "tool")] == [1, 2, 1]
        assert [score["value"] for score in collector.scores] == ["answered"]
        assert "my key is" in str(collector.raw) and KEY not in str(collector.raw)
    world.vendor.script(Say("Still works."))
    done = world.run("run", "again")
    assert (
        done.stdout == "Still works.\n"
        and done.stderr.count("Langfuse") == 1
        and done.stderr.count("\n") == 1
    )
