"""Filling a seat: a pure function of the seat table and what is known."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from typing import Literal

from otto.core.messages import ModelRef
from otto.core.models import ModelInfo
from otto.routing.ranking import PassRate, order_by_pass_rate
from otto.routing.seats import ModelRoute, Seat, SeatTable

_LACKS = {"tools": "can't call tools", "vision": "is not known to see images", "web": "has no web search"}
_NOTHING_FITS = {
    "vision": "No model in use is known to see images.",
    "web": "No model in use can search the web.",
    "special": "No endpoint in use has a model made for this.",
}


@dataclass(frozen=True)
class RoutingFacts:
    """`usable` endpoints have a key or URL. `listings` has those whose list has been fetched."""

    usable: tuple[str, ...] = ()
    accepted: frozenset[str] = frozenset()
    pins: Mapping[str, tuple[ModelRef, ...]] = field(default_factory=dict)
    override: ModelRef | None = None
    listings: Mapping[str, Mapping[str, ModelInfo]] = field(default_factory=dict)
    retired: frozenset[ModelRef] = frozenset()
    pass_rates: Mapping[str, Mapping[ModelRef, PassRate]] = field(default_factory=dict)
    session_models: Mapping[str, ModelRef] = field(default_factory=dict)
    unavailable: frozenset[ModelRef] = frozenset()


@dataclass(frozen=True)
class Resolution:
    """`passed` gives the reason against each model left out. `unlisted` endpoints might yet add one."""

    seat: str
    source: Literal["flag", "pin", "follows", "auto"]
    chain: tuple[ModelRoute, ...]
    skipped: Mapping[str, str]
    unlisted: tuple[str, ...] = ()

    @property
    def models(self) -> tuple[ModelRef, ...]:
        return tuple(route.model for route in self.chain)


def resolve_seat(name: str, table: SeatTable, known: RoutingFacts) -> Resolution:
    seat = table.seats[name]
    if known.override and seat.is_chat_seat:
        return _named(seat, "flag", (known.override,), "named by --model", table, known)
    if name in known.pins:
        return _named(seat, "pin", known.pins[name], "pinned", table, known)
    if followed := (known.override,) if known.override else known.pins.get("reason"):
        return _named(seat, "follows", followed, "follows the reason seat", table, known)
    return _automatic(seat, table, known)


def explain_empty_seat(resolution: Resolution, table: SeatTable) -> str:
    if resolution.source == "pin":
        return "Nothing that it is pinned to is set up."
    return _NOTHING_FITS.get(
        table.seats[resolution.seat].needs, "No endpoint in use has a chat model for it."
    )


def _named(
    seat: Seat,
    source: Literal["flag", "pin", "follows"],
    models: tuple[ModelRef, ...],
    why: str,
    table: SeatTable,
    known: RoutingFacts,
) -> Resolution:
    passed = {}
    for model in models:
        if model.endpoint not in known.usable:
            passed[str(model)] = "no key or URL"
        elif source == "follows" and not seat.is_chat_seat and (lack := _lack(seat, model, table, known)):
            passed[str(model)] = lack
    models = tuple(model for model in models if str(model) not in passed)
    # With no other choice a retired model is still asked, and the vendor's own words are shown.
    if living := tuple(model for model in models if model not in known.retired):
        passed |= {str(model): "retired" for model in models if model not in living}
    return Resolution(
        seat.name, source, tuple(seat.route_for(model, why) for model in living or models), passed
    )


def _automatic(seat: Seat, table: SeatTable, known: RoutingFacts) -> Resolution:
    allowed = [name for name in known.usable if name in known.accepted]
    allowed = [name for name in allowed if name not in table.last_resort] or allowed
    picks: dict[str, ModelRoute] = {}
    passed: dict[str, str] = {}
    for route in _offers(seat, allowed, known):
        model, endpoint = route.model, route.model.endpoint
        if endpoint in picks:
            continue
        if endpoint not in allowed:
            if not any(name.startswith(f"{endpoint}:") for name in passed):
                passed[str(model)] = _why_not(endpoint, table, known)
        elif objection := _objection(seat, model, table, known):
            if route in seat.routes:
                passed[str(model)] = objection
        elif endpoint in table.last_resort:
            picks[endpoint] = replace(route, why=f"the only endpoint, though {table.last_resort[endpoint]}")
        else:
            picks[endpoint] = route
    for endpoint in known.usable:
        if (
            seat.is_chat_seat
            and endpoint not in allowed
            and not any(name.startswith(f"{endpoint}:") for name in passed)
        ):
            passed[endpoint] = _why_not(endpoint, table, known)
    if not picks and seat.needs == "tools":
        # A model that can only talk is better than none.
        return _automatic(replace(seat, needs=""), table, known)
    chain = _ordered(seat, list(picks.values()), table, known)
    kept = known.session_models.get(seat.name)
    worker = known.session_models.get("reason")
    # The worker's model answers even if its endpoint doesn't list it, so it can stand in.
    if worker and not chain and not seat.is_chat_seat and not _lack(seat, worker, table, known):
        kept = worker
    if kept and kept.endpoint in allowed and kept not in known.retired | known.unavailable:
        others = (route for route in chain if route.model.endpoint != kept.endpoint)
        chain = [seat.route_for(kept, "this session's model"), *others]
    unlisted = tuple(name for name in allowed if name not in picks and name not in known.listings)
    return Resolution(seat.name, "auto", tuple(chain), passed, unlisted)


def _offers(seat: Seat, allowed: list[str], known: RoutingFacts) -> Iterator[ModelRoute]:
    """The seat's own routes, then whatever else the endpoints list."""
    for route in seat.routes:
        endpoint = route.model.endpoint
        if "*" not in route.model.name:
            yield route
            continue
        names = [name for name in known.listings.get(endpoint, ()) if fnmatchcase(name, route.model.name)]
        for name in sorted(names, key=_version, reverse=True):
            yield replace(route, model=ModelRef(endpoint, name))
    if seat.needs != "special":
        for endpoint in allowed:
            for name in known.listings.get(endpoint, ()):
                yield seat.route_for(ModelRef(endpoint, name), f"the first that fits on {endpoint}")


def _version(name: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", name) if len(number) < 4]


def _why_not(endpoint: str, table: SeatTable, known: RoutingFacts) -> str:
    if endpoint not in known.usable:
        return "no key"
    if endpoint in table.last_resort:
        return f"only by a pin: {table.last_resort[endpoint]}"
    return f"has a key, but is not accepted: otto route --accept {endpoint}"


def _objection(seat: Seat, model: ModelRef, table: SeatTable, known: RoutingFacts) -> str:
    listing = known.listings.get(model.endpoint)
    if model in known.retired:
        return "retired"
    if model in known.unavailable:
        return "not available to this key"
    # Lists hold chat models only.
    if listing and model.name not in listing and seat.needs != "special":
        return f"not on {model.endpoint}'s list"
    return "" if seat.needs == "special" else _lack(seat, model, table, known)


def _lack(seat: Seat, model: ModelRef, table: SeatTable, known: RoutingFacts) -> str:
    if seat.needs == "special":
        return "is a chat model"
    if not seat.needs:
        return ""
    able = getattr(table.describe(model, known.listings.get(model.endpoint, {}).get(model.name)), seat.needs)
    # Most local servers don't say whether a model calls tools, and most models do.
    return "" if able or (able is None and seat.needs == "tools") else _LACKS[seat.needs]


def _ordered(seat: Seat, chain: list[ModelRoute], table: SeatTable, known: RoutingFacts) -> list[ModelRoute]:
    records = known.pass_rates.get(seat.name, {})
    by_model = {route.model: route for route in chain}
    learned = [by_model[model] for model in order_by_pass_rate(list(by_model), records)]
    if learned and learned[0] != chain[0]:
        learned[0] = replace(learned[0], why=f"does better here than {chain[0].model}")
    if seat.name != "evaluate" or not (workers := resolve_seat("reason", table, known).models):
        return learned
    others = [route for route in learned if route.model.endpoint != workers[0].endpoint]
    outsiders = [replace(route, why=f"{route.why}, from another vendor than the worker") for route in others]
    return outsiders + [route for route in learned if route not in others]
