"""The seat table, read from seats.toml: each seat's needs, and the models that Otto prefers for it."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import Any, Literal, NamedTuple

from otto.core.messages import ModelRef
from otto.core.models import ModelInfo

# The seat of the model that does the work, and the seat of the model that sets criteria and judges.
WORKER_SEAT = "reason"
JUDGE_SEAT = "evaluate"


@dataclass(frozen=True)
class ModelRoute:
    """A model that a seat may use, the parameters to call it with, and why it was chosen."""

    model: ModelRef
    effort: str | None = None
    temperature: float | None = None
    why: str = ""


@dataclass(frozen=True)
class Seat:
    """A kind of work that a model is chosen for.

    `needs` is the ability that its model must have. "special" means a model that is not for chat, such as one
    for code completion.
    """

    name: str
    routes: tuple[ModelRoute, ...]
    needs: Literal["tools", "vision", "web", "special", ""]
    effort: str | None
    temperature: float | None

    @property
    def is_chat_seat(self) -> bool:
        """Whether any ordinary chat model can fill the seat."""
        return self.needs in ("tools", "")

    def route_for(self, model: ModelRef, why: str) -> ModelRoute:
        """The seat's own route for this model, or else one with the seat's default parameters."""
        listed = next((route for route in self.routes if route.model == model), None)
        return replace(listed, why=why) if listed else ModelRoute(model, self.effort, self.temperature, why)


class SeatTable(NamedTuple):
    """The contents of seats.toml."""

    seats: Mapping[str, Seat]
    # The endpoints that are chosen only if there is no other, each with the reason.
    last_resort: Mapping[str, str]
    # What is known about models whose endpoints don't publish it, by pattern of name.
    facts: Mapping[str, Mapping[str, Any]]

    def describe(self, model: ModelRef, published: ModelInfo | None) -> ModelInfo:
        """What the endpoint publishes about a model, with the table's facts filling the gaps."""
        known = (
            {name: value for name, value in vars(published).items() if value is not None} if published else {}
        )
        for pattern, facts in self.facts.items():
            if fnmatchcase(str(model), pattern):
                known = {**facts, **known}
        return parse_model_info({**known, "name": model.name})


def parse_model_info(fields: Mapping[str, Any]) -> ModelInfo:
    """A `ModelInfo` from JSON or TOML, where its tuples are stored as lists."""
    frozen: dict[str, Any] = {
        name: tuple(value) if isinstance(value, list) else value for name, value in fields.items()
    }
    return ModelInfo(**frozen)


@cache
def seat_table() -> SeatTable:
    data = tomllib.loads(Path(__file__).with_name("seats.toml").read_text("utf-8"))
    seats = {}
    for name, seat in data["seats"].items():
        effort = seat.get("effort")
        temperature = seat.get("temperature")
        routes = tuple(
            ModelRoute(
                model=ModelRef.parse(route["model"]),
                # A tier is a list of routes in seats.toml that seats can share. The efforts in it are meant
                # for the worker, so a seat's own effort overrides them.
                effort=effort or route.get("effort"),
                temperature=route.get("temperature", temperature),
                why=seat["why"],
            )
            for tier in seat["tiers"]
            for route in data["tiers"][tier]
        )
        seats[name] = Seat(name, routes, seat.get("needs", ""), effort, temperature)
    return SeatTable(seats, data["last_resort"], data["facts"])
