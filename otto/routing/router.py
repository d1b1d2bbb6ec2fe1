"""One reading of the configuration, joined with what the switchboard knows."""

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

ASSUMED_WINDOW = 128_000


class Router:
    """`kept` has the session's model for each automatic seat, and `unavailable` those refused this turn."""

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
        self.session_models: dict[str, ModelRef] = {}
        self.accepted = config.accepted
        self.unavailable: set[ModelRef] = set()
        self._override = override

    @cached_property
    def endpoints(self) -> dict[str, Endpoint]:
        """Those that are set up, and those that a pin or `--model` reaches by a URL alone."""
        named = set(self.config.routes.pinned_endpoints)
        if self._override:
            named.add(self._override.endpoint)
        reached = {
            name: self.config.endpoint(name) for name in sorted(named) if self.config.has_endpoint(name)
        }
        return {**self.config.endpoints, **reached}

    @cached_property
    def pass_rates(self) -> dict[str, dict[ModelRef, PassRate]]:
        return self.gateway.outcomes.pass_rates()

    def resolve(self, seat: str, accepted: frozenset[str] | None = None) -> Resolution:
        """From what is already known. `accepted` shows what accepting other endpoints would give."""
        catalogue = self.gateway.catalogue
        listings = {name: catalogue.listing(endpoint) for name, endpoint in self.endpoints.items()}
        known = RoutingFacts(
            usable=tuple(self.endpoints),
            accepted=self.accepted if accepted is None else accepted,
            pins=self.config.routes.pins,
            override=self._override,
            listings={name: listing for name, listing in listings.items() if listing is not None},
            retired=frozenset(
                ModelRef(name, model)
                for name, e in self.endpoints.items()
                for model in catalogue.retired_models(e)
            ),
            pass_rates=self.pass_rates,
            session_models=self.session_models,
            unavailable=frozenset(self.unavailable),
        )
        return resolve_seat(seat, seat_table(), known)

    def require_endpoint(self, seat: str) -> Resolution:
        """Raise, saying what to set, unless the seat has an endpoint."""
        resolution = self.resolve(seat)
        config = self.config
        for name in (
            ModelRef.parse(model).endpoint for model in resolution.skipped if resolution.source != "auto"
        ):
            # A vendor with no key can be skipped. A name that nothing has is a mistake.
            if not resolution.chain or name not in (*VENDORS, *config.routes.endpoints):
                config.endpoint(name)
        if resolution.source == "auto" and not self.accepted & set(self.endpoints):
            raise NoModel(self._why_none())
        return resolution

    def _why_none(self) -> str:
        problems = endpoint_problems(self.config.routes, self.config.env)
        for name in sorted(self.accepted):
            try:
                self.config.endpoint(name)
            except ConfigError as error:
                problems.append(str(error))
        others = [f"To use {name} instead: otto route --accept {name}" for name in list(self.endpoints)[:1]]
        return " ".join(dict.fromkeys([*problems, *others]))

    async def fill_seat(self, seat: str) -> Resolution:
        """Waits for a list only where no model's name is known without one."""
        resolution = self.require_endpoint(seat)
        if not resolution.chain:
            errors = await self.refresh_listings(
                resolution.unlisted or sorted(self.accepted & set(self.endpoints))
            )
            resolution = self.resolve(seat)
            if not resolution.chain:
                advice = (
                    f"{explain_empty_seat(resolution, seat_table())} Run `otto setup`, or name one with -m."
                )
                raise next(iter(errors.values()), ConfigError(f"The {seat} seat is empty. {advice}"))
        for name in {*resolution.unlisted, *(model.endpoint for model in resolution.models)}:
            self.gateway.catalogue.refresh_if_stale(self.endpoints[name])
        return resolution

    async def refresh_listings(self, names: Iterable[str]) -> dict[str, OttoError]:
        """Fetch these endpoints' lists together. Returns why any couldn't be had."""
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
        """Pinning a model to the vision seat says that it does, where its endpoint doesn't say."""
        if IMAGES in self.gateway.catalogue.refused_parameters(self.endpoints[model.endpoint], model.name):
            return False
        published = self.describe(model).vision
        return model in self.config.routes.pins.get("vision", ()) if published is None else published

    def window(self, model: ModelRef) -> int:
        return self.describe(model).context_window or ASSUMED_WINDOW

    def cooldown(self, model: ModelRef) -> Cooldown | None:
        return self.gateway.circuit_breaker.cooldown(self.endpoints[model.endpoint], model.name)
