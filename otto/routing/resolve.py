"""Choosing the chain of models for a seat. A chain is the list of models to try, in order.

The choice is a pure function of the seat table (see `seats.py`) and `RoutingFacts`. The `--model` flag comes
first, then the seat's own pin, then the worker's pin, and last the automatic choice.

A "route" is a model with the parameters to call it with. An endpoint's "list" is the models that it says it
offers.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from typing import Literal, NamedTuple

from otto.core.messages import ModelRef
from otto.core.models import ModelInfo
from otto.routing.ranking import PassRate, order_by_pass_rate
from otto.routing.seats import JUDGE_SEAT, WORKER_SEAT, ModelRoute, Seat, SeatTable

_MISSING_ABILITY = {
    "tools": "can't call tools",
    "vision": "is not known to see images",
    "web": "has no web search",
}
_WHY_NAMED = {"flag": "named by /model or --model", "pin": "pinned", "follows": "follows the reason seat"}
_NOTHING_FITS = {
    "vision": "No model in use is known to see images.",
    "web": "No model in use can search the web.",
    "special": "No endpoint in use has a model made for this.",
}


@dataclass(frozen=True)
class RoutingFacts:
    """Everything about the user's endpoints and this session that the choice of models depends on."""

    # The endpoints that have a key or a URL.
    usable: tuple[str, ...] = ()
    # The endpoints that the user lets Otto choose from automatically.
    accepted: frozenset[str] = frozenset()
    pins: Mapping[str, tuple[ModelRef, ...]] = field(default_factory=dict)
    # The model that `--model` names.
    override: ModelRef | None = None
    # The models of each endpoint whose list has been fetched.
    listings: Mapping[str, Mapping[str, ModelInfo]] = field(default_factory=dict)
    retired: frozenset[ModelRef] = frozenset()
    pass_rates: Mapping[str, Mapping[ModelRef, PassRate]] = field(default_factory=dict)
    # The model that this session has kept for each seat.
    session_models: Mapping[str, ModelRef] = field(default_factory=dict)
    # The models that the user's API key can't use, as vendors have reported during this turn.
    unavailable: frozenset[ModelRef] = frozenset()


class Resolution(NamedTuple):
    """A seat's chain of models, and how it was chosen."""

    seat: str
    source: Literal["flag", "pin", "follows", "auto"]
    chain: tuple[ModelRoute, ...]
    # Why each model or endpoint that is not in the chain was left out.
    skipped: Mapping[str, str]
    # The endpoints whose lists have not been fetched, and which might add a model to the chain.
    unlisted: tuple[str, ...] = ()

    @property
    def models(self) -> tuple[ModelRef, ...]:
        return tuple(route.model for route in self.chain)


def resolve_seat(name: str, table: SeatTable, facts: RoutingFacts) -> Resolution:
    seat = table.seats[name]
    if facts.override and seat.is_chat_seat:
        return _resolve_named(seat, "flag", (facts.override,), table, facts)
    if name in facts.pins:
        return _resolve_named(seat, "pin", facts.pins[name], table, facts)
    worker_models = (facts.override,) if facts.override else facts.pins.get(WORKER_SEAT)
    if worker_models:
        return _resolve_named(seat, "follows", worker_models, table, facts)
    return _resolve_automatic(seat, table, facts)


def explain_empty_seat(resolution: Resolution, table: SeatTable) -> str:
    if resolution.source == "pin":
        return "Nothing that it is pinned to is set up."
    return _NOTHING_FITS.get(
        table.seats[resolution.seat].needs, "No endpoint in use has a chat model for it."
    )


def _resolve_named(
    seat: Seat,
    source: Literal["flag", "pin", "follows"],
    models: tuple[ModelRef, ...],
    table: SeatTable,
    facts: RoutingFacts,
) -> Resolution:
    """The chain for models that the user has named, without those that can't be used."""
    skipped = {}
    for model in models:
        if model.endpoint not in facts.usable:
            skipped[str(model)] = "no key or URL"
        elif (
            source == "follows"
            and not seat.is_chat_seat
            and (missing := _missing_ability(seat, model, table, facts))
        ):
            skipped[str(model)] = missing
    models = tuple(model for model in models if str(model) not in skipped)
    # If every model is retired, they are still tried, so that the user sees the vendor's own message.
    if not_retired := tuple(model for model in models if model not in facts.retired):
        skipped |= {str(model): "retired" for model in models if model not in not_retired}
    return Resolution(
        seat.name,
        source,
        tuple(seat.route_for(model, _WHY_NAMED[source]) for model in not_retired or models),
        skipped,
    )


def _resolve_automatic(seat: Seat, table: SeatTable, facts: RoutingFacts) -> Resolution:
    """The chain that Otto chooses: the best model of each accepted endpoint.

    If the session has already kept a model for this seat, that model comes first.
    """
    accepted = [name for name in facts.usable if name in facts.accepted]
    allowed = [name for name in accepted if name not in table.last_resort] or accepted
    best_routes, skipped = _best_route_per_endpoint(seat, allowed, table, facts)
    if not best_routes and seat.needs == "tools":
        # A model that can't call tools is better than no model.
        return _resolve_automatic(replace(seat, needs=""), table, facts)
    chain = _order_chain(seat, list(best_routes.values()), table, facts)
    first = facts.session_models.get(seat.name)
    worker = facts.session_models.get(WORKER_SEAT)
    # The worker's model is known to answer even if its endpoint doesn't list it, so it can fill an empty
    # seat.
    if worker and not chain and not seat.is_chat_seat and not _missing_ability(seat, worker, table, facts):
        first = worker
    if first and first.endpoint in allowed and first not in facts.retired | facts.unavailable:
        others = (route for route in chain if route.model.endpoint != first.endpoint)
        chain = [seat.route_for(first, "this session's model"), *others]
    unlisted = tuple(name for name in allowed if name not in best_routes and name not in facts.listings)
    return Resolution(seat.name, "auto", tuple(chain), skipped, unlisted)


def _best_route_per_endpoint(
    seat: Seat, allowed: list[str], table: SeatTable, facts: RoutingFacts
) -> tuple[dict[str, ModelRoute], dict[str, str]]:
    """Each allowed endpoint's first suitable route, and why other models and endpoints were skipped."""
    best_routes: dict[str, ModelRoute] = {}
    skipped: dict[str, str] = {}

    def is_explained(endpoint: str) -> bool:
        return any(name.startswith(f"{endpoint}:") for name in skipped)

    for route in _candidate_routes(seat, allowed, facts):
        model = route.model
        endpoint = model.endpoint
        if endpoint in best_routes:
            continue
        if endpoint not in allowed:
            if not is_explained(endpoint):
                skipped[str(model)] = _why_not_allowed(endpoint, table, facts)
        elif objection := _objection(seat, model, table, facts):
            if route in seat.routes:
                skipped[str(model)] = objection
        elif endpoint in table.last_resort:
            best_routes[endpoint] = replace(
                route, why=f"the only endpoint, though {table.last_resort[endpoint]}"
            )
        else:
            best_routes[endpoint] = route
    for endpoint in facts.usable:
        if seat.is_chat_seat and endpoint not in allowed and not is_explained(endpoint):
            skipped[endpoint] = _why_not_allowed(endpoint, table, facts)
    return best_routes, skipped


def _candidate_routes(seat: Seat, allowed: list[str], facts: RoutingFacts) -> Iterator[ModelRoute]:
    """The seat's own routes, with the newest match of a pattern first, and then all other listed models."""
    for route in seat.routes:
        endpoint = route.model.endpoint
        if "*" not in route.model.name:
            yield route
            continue
        names = [name for name in facts.listings.get(endpoint, ()) if fnmatchcase(name, route.model.name)]
        for name in sorted(names, key=_version_numbers, reverse=True):
            yield replace(route, model=ModelRef(endpoint, name))
    if seat.needs != "special":
        for endpoint in allowed:
            for name in facts.listings.get(endpoint, ()):
                yield seat.route_for(ModelRef(endpoint, name), f"the first that fits on {endpoint}")


def _version_numbers(name: str) -> list[int]:
    """The numbers in a model's name, for sorting. Those with four or more digits are dates, and omitted."""
    return [int(number) for number in re.findall(r"\d+", name) if len(number) < 4]


def _why_not_allowed(endpoint: str, table: SeatTable, facts: RoutingFacts) -> str:
    if endpoint not in facts.usable:
        return "no key"
    if endpoint in table.last_resort:
        return f"only by a pin: {table.last_resort[endpoint]}"
    return f"has a key, but is not accepted: use /setup in the chat, or otto route --accept {endpoint}"


def _objection(seat: Seat, model: ModelRef, table: SeatTable, facts: RoutingFacts) -> str:
    """Why this model can't fill the seat. It is empty if it can."""
    listing = facts.listings.get(model.endpoint)
    if model in facts.retired:
        return "retired"
    if model in facts.unavailable:
        return "not available to this key"
    # An endpoint's list has only chat models. A "special" seat needs another kind, such as a model for code
    # completion, so its model is never on the list.
    if listing and model.name not in listing and seat.needs != "special":
        return f"not on {model.endpoint}'s list"
    return "" if seat.needs == "special" else _missing_ability(seat, model, table, facts)


def _missing_ability(seat: Seat, model: ModelRef, table: SeatTable, facts: RoutingFacts) -> str:
    """What the seat needs that this chat model lacks. It is empty if the model lacks nothing."""
    if seat.needs == "special":
        return "is a chat model"
    if not seat.needs:
        return ""
    info = table.describe(model, facts.listings.get(model.endpoint, {}).get(model.name))
    # Most local servers don't say whether a model calls tools, and most models do.
    abilities = {"tools": info.tools is None or info.tools, "vision": info.vision, "web": info.web}
    return "" if abilities[seat.needs] else _MISSING_ABILITY[seat.needs]


def _order_chain(
    seat: Seat, chain: list[ModelRoute], table: SeatTable, facts: RoutingFacts
) -> list[ModelRoute]:
    """Order the chain by pass rate. For the judge, vendors other than the worker's come first."""
    pass_rates = facts.pass_rates.get(seat.name, {})
    by_model = {route.model: route for route in chain}
    ranked = [by_model[model] for model in order_by_pass_rate(list(by_model), pass_rates)]
    if ranked and ranked[0] != chain[0]:
        ranked[0] = replace(ranked[0], why=f"does better here than {chain[0].model}")
    workers = resolve_seat(WORKER_SEAT, table, facts).models if seat.name == JUDGE_SEAT else ()
    if not workers:
        return ranked
    others = [route for route in ranked if route.model.endpoint != workers[0].endpoint]
    outsiders = [replace(route, why=f"{route.why}, from another vendor than the worker") for route in others]
    return outsiders + [route for route in ranked if route not in others]
