"""Choosing the chain of models for a seat, and fitting parameters to a model."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from otto.config.routes import SEATS
from otto.core.messages import ModelRef
from otto.core.models import ModelInfo, Request
from otto.routing.ranking import PassRate
from otto.routing.request_parameters import fit_parameters
from otto.routing.resolve import RoutingFacts, explain_empty_seat, resolve_seat
from otto.routing.seats import seat_table

TABLE = seat_table()
CHAT_SEATS = [name for name, seat in TABLE.seats.items() if seat.is_chat_seat]
VENDORS = ("anthropic", "openai", "gemini")
ref = ModelRef.parse


def facts_with(*names, **more):
    return RoutingFacts(**{"usable": names, "accepted": frozenset(names)} | more)


def listing(*models):
    return {model.name: model for model in (ModelInfo(m) if isinstance(m, str) else m for m in models)}


def chain(seat, known):
    return [str(model) for model in resolve_seat(seat, TABLE, known).models]


def test_the_table_has_every_public_seat():
    assert tuple(TABLE.seats) == SEATS


@pytest.mark.parametrize("vendor", VENDORS)
def test_one_vendor_fills_every_chat_seat_and_sees_and_searches(vendor):
    assert all(
        chain(seat, facts_with(vendor))[0].startswith(vendor) for seat in [*CHAT_SEATS, "vision", "web"]
    )


def test_cheap_work_goes_to_cheap_models_and_the_judge_is_from_another_vendor():
    known = facts_with(*VENDORS)
    assert chain("reason", known) == [
        "anthropic:claude-sonnet-5-5",
        "openai:gpt-6.2-sol",
        "gemini:gemini-4-neon",
    ]
    assert chain("summarize", known)[0] == "anthropic:claude-haiku-5-5"
    assert chain("evaluate", known) == [
        "gemini:gemini-4-carbon",
        "openai:gpt-6.3-astra",
        "anthropic:claude-opus-5-5",
    ]
    assert chain("evaluate", replace(known, session_models={"reason": ref("gemini:gemini-4-neon")}))[
        0
    ].startswith("anthropic")


def test_inception_is_used_only_by_a_pin_or_when_there_is_nothing_else():
    assert not any("inception" in str(chain(seat, facts_with("gemini", "inception"))) for seat in SEATS)
    assert chain("reason", facts_with("inception")) == ["inception:mercury-3"]
    pins = {"summarize": (ref("inception:mercury-2.5"),)}
    assert chain("summarize", facts_with("gemini", "inception", pins=pins)) == ["inception:mercury-2.5"]


def test_an_unlisted_or_retired_model_is_replaced_by_the_newest_of_its_family():
    listed = listing("claude-sonnet-4-6", "claude-sonnet-5-10", "claude-sonnet-5-6", "claude-haiku-5-5")
    known = facts_with("anthropic", listings={"anthropic": listed})
    resolution = resolve_seat("reason", TABLE, known)
    assert resolution.models == (ref("anthropic:claude-sonnet-5-10"),)
    assert "not on anthropic's list" in resolution.skipped["anthropic:claude-sonnet-5-5"]
    assert chain("reason", replace(known, retired=frozenset(resolution.models))) == [
        "anthropic:claude-sonnet-5-6"
    ]


def test_vision_and_web_fall_back_by_capability_only():
    blind = facts_with("box", listings={"box": listing(ModelInfo("talker", tools=False), "coder")})
    assert (chain("reason", blind), chain("vision", blind), chain("web", blind)) == (["box:coder"], [], [])
    assert "see images" in explain_empty_seat(resolve_seat("vision", TABLE, blind), TABLE)
    sighted = facts_with("box", listings={"box": listing("coder", ModelInfo("seer", vision=True))})
    assert chain("vision", sighted) == ["box:seer"]


def test_a_model_that_cannot_call_tools_is_better_than_an_empty_seat():
    assert chain("reason", facts_with("box", listings={"box": listing(ModelInfo("a", tools=False))})) == [
        "box:a"
    ]


def test_pinning_reason_to_a_local_model_keeps_everything_local():
    known = facts_with("anthropic", "box", pins={"reason": (ref("box:mine"),)})
    assert {seat: chain(seat, known) for seat in SEATS} == {
        s: ["box:mine"] * (s in CHAT_SEATS) for s in SEATS
    }


MODELS = st.sampled_from([ref(name) for name in ("anthropic:x", "openai:gpt-6-luna", "box:a", "box:b")])
NAMES = st.sets(st.sampled_from([*VENDORS, "inception", "box"]))
PINS = st.dictionaries(
    st.sampled_from(SEATS), st.lists(MODELS, min_size=1, unique=True).map(tuple), max_size=3
)


@given(NAMES, NAMES, PINS, st.frozensets(MODELS), MODELS, st.sampled_from(SEATS))
def test_no_seat_leaves_its_pin_or_reaches_a_vendor_that_was_not_accepted(
    usable, accepted, pins, retired, kept, seat
):
    listings = {"box": listing("a", "b")}
    known = RoutingFacts(
        tuple(sorted(usable)), frozenset(accepted), pins, None, listings, retired, {}, {seat: kept}
    )
    models = resolve_seat(seat, TABLE, known).models
    assert {model.endpoint for model in models} <= usable
    if allowed := pins.get(seat) or pins.get("reason"):
        assert set(models) <= set(allowed)
    else:
        assert {model.endpoint for model in models} <= accepted


def test_outcomes_reorder_an_automatic_seat_and_never_a_pin():
    first, second = ref("anthropic:claude-sonnet-5-5"), ref("openai:gpt-6.2-sol")
    known = facts_with(
        "anthropic",
        "openai",
        pass_rates={"reason": {first: PassRate(20, 20, 10), second: PassRate(20, 20, 19)}},
    )
    assert resolve_seat("reason", TABLE, known).models == (second, first)
    assert resolve_seat("reason", TABLE, replace(known, pins={"reason": (first, second)})).models == (
        first,
        second,
    )


@pytest.mark.parametrize(
    ("published", "effort", "temperature"),
    [
        ({}, None, 1.5),
        ({"reasoning": False, "max_temperature": 1}, None, 1),
        ({"reasoning": True}, "high", None),
        ({"reasoning": True, "efforts": ()}, None, None),
        ({"efforts": ("low", "max"), "max_temperature": 2}, "max", 1.5),
        ({"efforts": ("low", "xhigh"), "min_temperature": 1.6, "max_temperature": 2}, "xhigh", 1.6),
    ],
)
def test_parameters_are_omitted_clamped_or_sent(published, effort, temperature):
    tuned = fit_parameters(Request("", (), effort="xhigh", temperature=1.5), ModelInfo("m", **published))
    assert (tuned.effort, tuned.temperature) == (effort, temperature)
