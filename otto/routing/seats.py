"""The package's seat table, from seats.toml."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import Any, Literal

from otto.core.messages import ModelRef
from otto.core.models import ModelInfo

# The seat of the model that does the work, and the seat of the model that sets criteria and judges.
WORKER_SEAT = "reason"
JUDGE_SEAT = "evaluate"


@dataclass(frozen=True)
class ModelRoute:
    """A model, how to ask it, and why it is in the chain."""

    model: ModelRef
    effort: str | None = None
    temperature: float | None = None
    why: str = ""


@dataclass(frozen=True)
class Seat:
    """`special` seats take models that don't chat."""

    name: str
    routes: tuple[ModelRoute, ...]
    needs: Literal["tools", "vision", "web", "special", ""]
    effort: str | None
    temperature: float | None

    @property
    def is_chat_seat(self) -> bool:
        return self.needs in ("tools", "")

    def route_for(self, model: ModelRef, why: str) -> ModelRoute:
        listed = next((route for route in self.routes if route.model == model), None)
        return replace(listed, why=why) if listed else ModelRoute(model, self.effort, self.temperature, why)


@dataclass(frozen=True)
class SeatTable:
    seats: Mapping[str, Seat]
    last_resort: Mapping[str, str]
    facts: Mapping[str, Mapping[str, Any]]

    def describe(self, model: ModelRef, published: ModelInfo | None) -> ModelInfo:
        known = (
            {name: value for name, value in vars(published).items() if value is not None} if published else {}
        )
        for pattern, facts in self.facts.items():
            if fnmatchcase(str(model), pattern):
                known = {**facts, **known}
        return parse_model_info({**known, "name": model.name})


def parse_model_info(fields: Mapping[str, Any]) -> ModelInfo:
    """From JSON or TOML, which have lists for tuples."""
    frozen: dict[str, Any] = {k: tuple(v) if isinstance(v, list) else v for k, v in fields.items()}
    return ModelInfo(**frozen)


@cache
def seat_table() -> SeatTable:
    data = tomllib.loads(Path(__file__).with_name("seats.toml").read_text("utf-8"))
    seats = {}
    for name, seat in data["seats"].items():
        effort, temperature = seat.get("effort"), seat.get("temperature")
        routes = tuple(
            ModelRoute(
                ModelRef.parse(route["model"]),
                # A tier's effort is for doing the work; a seat that sets its own means it.
                effort or route.get("effort"),
                route.get("temperature", temperature),
                seat["why"],
            )
            for tier in seat["tiers"]
            for route in data["tiers"][tier]
        )
        seats[name] = Seat(name, routes, seat.get("needs", ""), effort, temperature)
    return SeatTable(seats, data["last_resort"], data["facts"])
