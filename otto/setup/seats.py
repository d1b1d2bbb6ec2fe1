"""Pinning seats and accepting vendors. Each change rereads routes.json, and keeps the rest of it."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from otto.config.config import Config
from otto.config.home import Home
from otto.config.routes import load_routes, save_routes
from otto.core.messages import ModelRef


def pin_seat(home: Home, config: Config, seat: str, models: Sequence[ModelRef]) -> None:
    """No models unpins the seat."""
    for model in models:
        config.endpoint(model.endpoint)
    routes = load_routes(home)
    save_routes(home, replace(routes, pins={**routes.pins, seat: tuple(dict.fromkeys(models))}))


def accept_endpoints(home: Home, config: Config, names: Collection[str]) -> None:
    """Let these endpoints see conversations, as well as those that already do."""
    for name in names:
        config.endpoint(name)
    routes = load_routes(home)
    # A vendor that was in use only for want of another stays in use.
    accepted = tuple(
        dict.fromkeys([*routes.accepted, *sorted(config.accepted & set(config.endpoints)), *names])
    )
    if accepted != routes.accepted:
        save_routes(home, replace(routes, accepted=accepted))
