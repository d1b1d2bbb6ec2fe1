"""Saving in routes.json which models are pinned to seats, and which endpoints the user has accepted.

Otto sends conversations only to accepted endpoints. Each function reads the file again before it writes, so
that other changes to it are kept.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace

from otto.config.config import Config
from otto.config.home import Home
from otto.config.routes import load_routes, save_routes
from otto.core.messages import ModelRef


def pin_seat(home: Home, config: Config, seat: str, models: Sequence[ModelRef]) -> None:
    """Pin these models to the seat. With no models, unpin it."""
    for model in models:
        # This raises an error if there is no such endpoint.
        config.endpoint(model.endpoint)
    routes = load_routes(home)
    save_routes(home, replace(routes, pins={**routes.pins, seat: tuple(dict.fromkeys(models))}))


def accept_endpoints(home: Home, config: Config, names: Collection[str]) -> None:
    """Add these endpoints to those that Otto may send conversations to."""
    for name in names:
        # This raises an error if there is no such endpoint.
        config.endpoint(name)
    routes = load_routes(home)
    # If the user has chosen no endpoint, Otto can be using one that routes.json doesn't list as accepted.
    # That endpoint is saved too, so that it stays in use.
    in_use = sorted(config.accepted & set(config.endpoints))
    accepted = tuple(dict.fromkeys([*routes.accepted, *in_use, *names]))
    if accepted != routes.accepted:
        save_routes(home, replace(routes, accepted=accepted))
