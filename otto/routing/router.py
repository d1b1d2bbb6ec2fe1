"""The router: it says which models fill each seat, and what those models can do.

To "resolve" a seat is to choose its chain, which is the list of models to try, in order. An "accepted"
endpoint is one that the user lets Otto choose from automatically. An endpoint's "list" is the models that it
says it offers.
"""

import asyncio
from collections.abc import Iterable
from functools import cached_property

from otto.config.config import Config
from otto.config.endpoints import VENDORS, endpoint_problems
from otto.core.errors import ConfigError, NoModel, OttoError
from otto.core.messages import ModelRef
from otto.core.models import Endpoint, ModelInfo
from otto.providers.history_conversion import IMAGES
from otto.routing.cooldowns import Cooldown
from otto.routing.gateway import ModelGateway
from otto.routing.ranking import PassRate
from otto.routing.resolve import Resolution, RoutingFacts, explain_empty_seat, resolve_seat
from otto.routing.seats import seat_table

# The context window of a model that doesn't publish one, in tokens.
ASSUMED_WINDOW = 128_000


class Router:
    """Chooses models from the configuration and from what the gateway has learned about endpoints.

    Each turn gets a new router, with the configuration as it was when the turn began.
    """

    def __init__(
        self,
        config: Config,
        gateway: ModelGateway,
        override: ModelRef | None = None,
        effort: str | None = None,
    ) -> None:
        self.config = config
        self.effort = effort or config.settings.effort
        self.gateway = gateway
        # The model that the session has kept for each seat that is filled automatically.
        self.session_models: dict[str, ModelRef] = {}
        self.accepted = config.accepted
        # The models that the user's API key can't use, as vendors have reported during this turn.
        self.unavailable: set[ModelRef] = set()
        self._override = override

    @cached_property
    def endpoints(self) -> dict[str, Endpoint]:
        """The endpoints that are set up, and any others with a URL that a pin or `--model` names."""
        named = set(self.config.routes.pinned_endpoints)
        if self._override:
            named.add(self._override.endpoint)
        by_name = {
            name: self.config.endpoint(name) for name in sorted(named) if self.config.has_endpoint(name)
        }
        return {**self.config.endpoints, **by_name}

    @cached_property
    def pass_rates(self) -> dict[str, dict[ModelRef, PassRate]]:
        return self.gateway.outcomes.pass_rates()

    def resolve(self, seat: str, accepted: frozenset[str] | None = None) -> Resolution:
        """The seat's chain, from what is known now.

        Pass `accepted` to see what the chain would be if the user accepted those endpoints instead.
        """
        catalogue = self.gateway.catalogue
        listings = {name: catalogue.listing(endpoint) for name, endpoint in self.endpoints.items()}
        facts = RoutingFacts(
            usable=tuple(self.endpoints),
            accepted=self.accepted if accepted is None else accepted,
            pins=self.config.routes.pins,
            override=self._override,
            listings={name: listing for name, listing in listings.items() if listing is not None},
            retired=frozenset(
                ModelRef(name, model)
                for name, endpoint in self.endpoints.items()
                for model in catalogue.retired_models(endpoint)
            ),
            pass_rates=self.pass_rates,
            session_models=self.session_models,
            unavailable=frozenset(self.unavailable),
        )
        return resolve_seat(seat, seat_table(), facts)

    def require_endpoint(self, seat: str) -> Resolution:
        """Resolve the seat. If it has no endpoint, raise an error that says what to set up."""
        resolution = self.resolve(seat)
        if resolution.source == "auto":
            if not self.accepted & set(self.endpoints):
                raise NoModel(self._explain_no_endpoint())
            return resolution
        for skipped in resolution.skipped:
            name = ModelRef.parse(skipped).endpoint
            # A known endpoint with no key can be skipped if another model is left. An unknown name is a
            # mistake.
            if not resolution.chain or name not in (*VENDORS, *self.config.routes.endpoints):
                # This raises the error that says what the endpoint lacks.
                self.config.endpoint(name)
        return resolution

    def _explain_no_endpoint(self) -> str:
        problems = endpoint_problems(self.config.routes, self.config.env)
        for name in sorted(self.accepted):
            try:
                self.config.endpoint(name)
            except ConfigError as error:
                problems.append(str(error))
        others = [
            f"To use {name} instead, accept it with /setup in the chat, or with: otto route --accept {name}"
            for name in list(self.endpoints)[:1]
        ]
        return " ".join(dict.fromkeys([*problems, *others]))

    async def fill_seat(self, seat: str) -> Resolution:
        """Resolve the seat to at least one model, or raise an error.

        It waits for endpoints' lists only if no model is known without them. Otherwise they refresh in the
        background.
        """
        resolution = self.require_endpoint(seat)
        if not resolution.chain:
            errors = await self.refresh_listings(
                resolution.unlisted or sorted(self.accepted & set(self.endpoints))
            )
            resolution = self.resolve(seat)
            if not resolution.chain:
                advice = (
                    f"{explain_empty_seat(resolution, seat_table())} "
                    "Use /setup or /model in the chat. Elsewhere, run `otto setup` or name a model with -m."
                )
                raise next(iter(errors.values()), ConfigError(f"The {seat} seat is empty. {advice}"))
        for name in {*resolution.unlisted, *(model.endpoint for model in resolution.models)}:
            self.gateway.catalogue.refresh_if_stale(self.endpoints[name])
        return resolution

    async def refresh_listings(self, names: Iterable[str]) -> dict[str, OttoError]:
        """Fetch these endpoints' lists at the same time. Return the error of each that failed."""
        errors = {}

        async def fetch(name: str) -> None:
            try:
                await self.gateway.catalogue.fetch(self.endpoints[name])
            except OttoError as error:
                errors[name] = error

        await asyncio.gather(*map(fetch, names))
        return errors

    def describe(self, model: ModelRef) -> ModelInfo:
        return self.gateway.describe(self.endpoints[model.endpoint], model.name)

    def sees_images(self, model: ModelRef) -> bool:
        """Whether the model takes images.

        If its endpoint doesn't say, the answer is yes only for a model that is pinned to the vision seat.
        """
        if IMAGES in self.gateway.catalogue.refused_parameters(self.endpoints[model.endpoint], model.name):
            return False
        published = self.describe(model).vision
        return model in self.config.routes.pins.get("vision", ()) if published is None else published

    def window(self, model: ModelRef) -> int:
        """The model's context window, in tokens."""
        return self.describe(model).context_window or ASSUMED_WINDOW

    def cooldown(self, model: ModelRef) -> Cooldown | None:
        return self.gateway.circuit_breaker.cooldown(self.endpoints[model.endpoint], model.name)
