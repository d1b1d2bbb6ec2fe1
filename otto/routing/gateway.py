"""The gateway: the one place where a request leaves Otto for a model.

It masks secrets, fits the parameters to the model, and records the cost and any failure in routing.db. The
ledger is the part of that database which has a row for each request.
"""

import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import aclosing
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from otto.config.config import Config
from otto.core.errors import Fault, ProviderError
from otto.core.messages import ModelRef
from otto.core.models import Delta, Endpoint, ModelInfo, Provider, Reply, Request, Usage
from otto.routing.catalogue import ModelCatalogue
from otto.routing.cooldowns import CircuitBreaker
from otto.routing.masked_requests import RequestMasker
from otto.routing.outcomes import OutcomeStore
from otto.routing.prices import Cost, Prices
from otto.routing.request_parameters import fit_parameters
from otto.routing.resolve import RoutingFacts, resolve_seat
from otto.routing.seats import seat_table
from otto.routing.usage_ledger import RequestCharge, RequestLabel, UsageLedger
from otto.sessions.database import Database, Schema

SCHEMA = Schema("The usage record", Path(__file__).with_name("schema.sql"), version=1)


def _ignore(_: object) -> None:
    """A callback that does nothing."""


class ModelGateway:
    """Sends requests, and keeps what Otto learns about endpoints: their models, failures and costs."""

    def __init__(
        self, file: Path, connect: Callable[[Endpoint], Provider], config: Callable[[], Config]
    ) -> None:
        """`config` returns the configuration as it was last read."""
        self._database = Database(file, SCHEMA)
        self._connect = connect
        self._config = config
        self._masker = RequestMasker()
        self.catalogue = ModelCatalogue(self._database, connect)
        self.circuit_breaker = CircuitBreaker(self._database)
        self.ledger = UsageLedger(self._database)

    @property
    def prices(self) -> Prices:
        return Prices(self._config().prices)

    @property
    def outcomes(self) -> OutcomeStore:
        return OutcomeStore(self._database, self._config().settings.outcomes)

    async def fetch_models(self, endpoint: Endpoint) -> list[ModelInfo]:
        """Fetch the endpoint's list of chat models now."""
        return [self.describe(endpoint, name) for name in await self.catalogue.fetch(endpoint)]

    def describe(self, endpoint: Endpoint, name: str) -> ModelInfo:
        """What is known about a model, from the settings, the endpoint's list and seats.toml."""
        published = (self.catalogue.listing(endpoint) or {}).get(name)
        return _describe_model(ModelRef(endpoint.name, name), published, endpoint.context_window)

    def window(self, endpoint: Endpoint, name: str) -> int | None:
        return self.describe(endpoint, name).context_window

    def model_for_seat(self, endpoint: Endpoint, seat: str) -> str | None:
        """The model that would fill a seat if this were the only endpoint."""
        name = endpoint.name
        facts = RoutingFacts(
            usable=(name,),
            accepted=frozenset({name}),
            listings={name: self.catalogue.listing(endpoint) or {}},
            retired=frozenset(ModelRef(name, model) for model in self.catalogue.retired_models(endpoint)),
        )
        return next((model.name for model in resolve_seat(seat, seat_table(), facts).models), None)

    async def send_check(
        self, endpoint: Endpoint, request: Request, on_delta: Callable[[Delta], None] | None = None
    ) -> Reply:
        """Send a request that tests an endpoint, outside any turn. Only a refused parameter is retried."""
        while True:
            refused = self.catalogue.refused_parameters(endpoint, request.model)
            try:
                return await self.send(endpoint, request, RequestLabel("check"), on_delta or _ignore, _ignore)
            except ProviderError as error:
                if not error.parameter or error.parameter in refused:
                    raise

    async def send(
        self,
        endpoint: Endpoint,
        request: Request,
        label: RequestLabel,
        on_delta: Callable[[Delta], None],
        on_charge: Callable[[RequestCharge], None],
    ) -> Reply:
        """Send one request. However it ends, it is added to the ledger and reported to `on_charge`."""
        name = request.model
        request = self._masker.mask(request, label.session or "", self._config().secrets.values)
        request = replace(
            fit_parameters(request, self.describe(endpoint, name)),
            omit=self.catalogue.refused_parameters(endpoint, name),
        )
        self.prices.warm_up(endpoint, name)
        started = time.monotonic()

        def charge(usage: Usage | None, fault: str | None = None, error: str | None = None) -> None:
            request_charge = self._charge_of(endpoint, name, started, usage, fault, error)
            self.ledger.add(label, request_charge)
            on_charge(request_charge)

        try:
            reply = await _stream(self._connect(endpoint), request, on_delta)
        except ProviderError as error:
            charge(error.usage, error.fault, error.cause)
            self._record_failure(endpoint, name, error)
            raise
        except BaseException:
            charge(Usage(), "stopped", "Stopped.")
            raise
        charge(reply.usage)
        self.circuit_breaker.record_success(endpoint, name)
        return reply

    async def embed(
        self,
        endpoint: Endpoint,
        name: str,
        session: str,
        request: Callable[[], Awaitable[tuple[list[Sequence[float]], Usage]]],
    ) -> list[Sequence[float]]:
        """Send one request for embeddings, and add it to the ledger.

        Unlike with `send`, a failure doesn't make later requests avoid the endpoint.
        """
        self.prices.warm_up(endpoint, name)
        started = time.monotonic()
        usage: Usage | None = Usage()
        fault: str | None = "stopped"
        try:
            vectors, usage = await request()
            fault = None
            return vectors
        except ProviderError as error:
            usage = None
            fault = error.fault
            raise
        finally:
            charge = self._charge_of(endpoint, name, started, usage, fault)
            self.ledger.add(RequestLabel("embed", session), charge)

    async def close(self) -> None:
        await self.catalogue.close()
        self._database.close()

    def _charge_of(
        self,
        endpoint: Endpoint,
        name: str,
        started: float,
        usage: Usage | None,
        fault: str | None,
        error: str | None = None,
    ) -> RequestCharge:
        """The ledger's record of a request that has just ended. `started` is from `time.monotonic`."""
        return RequestCharge(
            model=ModelRef(endpoint.name, name),
            usage=usage or Usage(),
            cost=self._cost_of(endpoint, name, usage, is_complete=fault is None),
            seconds=time.monotonic() - started,
            fault=fault,
            error=error,
        )

    def _cost_of(self, endpoint: Endpoint, name: str, usage: Usage | None, *, is_complete: bool) -> Cost:
        """The cost of one request. `usage` is None for a refused request, which costs nothing.

        A request that ended early may have cost more than it reported, so its cost is marked as partial.
        """
        if usage is None:
            return Cost()
        dollars = None if usage == Usage() else self.prices.cost_of(endpoint, name, usage)
        return Cost(dollars, partial=dollars is None or not is_complete)

    def _record_failure(self, endpoint: Endpoint, name: str, error: ProviderError) -> None:
        """Remember what the error says about the model, so that later requests avoid it."""
        if error.parameter:
            self.catalogue.record_refusal(endpoint, name, error.parameter)
        elif error.fault is Fault.RETIRED:
            self.catalogue.record_retired(endpoint, name)
        else:
            self.circuit_breaker.record_failure(endpoint, name, error)


async def _stream(provider: Provider, request: Request, on_delta: Callable[[Delta], None]) -> Reply:
    """Pass each piece of the reply to `on_delta`, and return the whole reply."""
    reply = None
    async with aclosing(provider.stream(request)) as stream:
        async for item in stream:
            if isinstance(item, Reply):
                reply = item
            else:
                on_delta(item)
    assert reply, "a provider ends with a reply or raises"
    return reply


@lru_cache(maxsize=256)
def _describe_model(model: ModelRef, published: ModelInfo | None, window: int | None) -> ModelInfo:
    info = seat_table().describe(model, published)
    return replace(info, context_window=window or info.context_window)
