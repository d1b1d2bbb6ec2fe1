"""The only way to call a model during a turn.

Each attempt is charged to the turn's budget. After a failure, the call is tried again or goes to the next
model in the seat's chain, which is the ordered list of models for that seat.
"""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from otto.core.errors import Fault, ProviderError
from otto.core.messages import ModelRef
from otto.core.models import Delta, Refit, Reply, Request, Restart
from otto.core.text import dollars, duration
from otto.routing.budget import COST_LIMIT_NAME, Budget, OverBudget
from otto.routing.failover import MAX_ATTEMPTS, Failover, NextAttempt
from otto.routing.image_support import MAX_IMAGES, has_images, limit_images
from otto.routing.resolve import Resolution
from otto.routing.router import ASSUMED_WINDOW, Router
from otto.routing.seats import WORKER_SEAT, ModelRoute
from otto.routing.usage_ledger import RequestCharge, RequestLabel

if TYPE_CHECKING:
    from otto.core.event_types import CallEndedEvent, CallStartedEvent, RetryWaitEvent

    ModelCallEvent = CallStartedEvent | CallEndedEvent | RetryWaitEvent

# In one turn, at most this many models that turn out to be unavailable are replaced by others.
MAX_REPLACED_MODELS = 3


class BudgetedModelClient:
    """Calls the model in a seat, within the turn's budget.

    If a model fails, it tries again or moves to the next in the seat's chain, and tells the user. It then
    stays with the new model for the rest of the turn.
    """

    def __init__(
        self,
        router: Router,
        budget: Budget,
        session: str,
        emit: Callable[[ModelCallEvent], None],
        notify: Callable[[str], None],
    ) -> None:
        """`notify` logs one line and shows it to the user."""
        self._router = router
        self._budget = budget
        self._session = session
        self._emit = emit
        self._notify = notify
        self._resolutions: dict[str, Resolution] = {}
        self._model_in_seat: dict[str, ModelRef] = {}
        self._notified: set[str] = set()

    def window(self, seat: str) -> int:
        """The context window, in tokens, of the model that the next call to `seat` will try first."""
        model = self._model_in_seat.get(seat) or next(iter(self._router.resolve(seat).models), None)
        return self._router.window(model) if model else ASSUMED_WINDOW

    async def call(
        self, seat: str, request: Request, on_delta: Callable[[Delta], None], refit: Refit | None = None
    ) -> Reply:
        """Return the reply, streaming it to `on_delta`. `refit` rebuilds the request for each model tried."""
        try:
            async with asyncio.timeout(self._budget.seconds_left):
                return await self._call_with_failover(seat, request, on_delta, refit)
        except TimeoutError:
            raise self._budget.out_of_time_error() from None

    async def _call_with_failover(
        self, seat: str, request: Request, on_delta: Callable[[Delta], None], refit: Refit | None
    ) -> Reply:
        router = self._router
        if seat not in self._resolutions:
            self._resolutions[seat] = await router.fill_seat(seat)
        failover = Failover(router.cooldown, router.config.settings.retry_seconds)
        attempt = failover.next_attempt(self._chain(seat))
        await self._announce_and_wait(seat, attempt, None)
        while True:
            model = attempt.model
            self._model_in_seat[seat] = model
            route = next(route for route in self._resolutions[seat].chain if route.model == model)
            if refit:
                request = await refit(model, router.window(model))
            refused = router.gateway.catalogue.refused_parameters(
                router.endpoints[model.endpoint], model.name
            )
            try:
                return await self._send(seat, route, request, on_delta)
            except ProviderError as error:
                # The gateway has now recorded the refused parameter, and will leave it out.
                if error.parameter and error.parameter not in refused:
                    on_delta(Restart())
                    continue
                if error.fault is Fault.OVERFLOW:
                    raise
                failover.record_failure(model, error)
                await self._replace_unavailable_model(seat, model, error)
                attempt = failover.next_attempt(self._chain(seat))
                on_delta(Restart())
                await self._announce_and_wait(seat, attempt, error)

    def _chain(self, seat: str) -> list[ModelRef]:
        """The seat's models, with the one in use first."""
        return sorted(
            self._resolutions[seat].models, key=lambda model: model != self._model_in_seat.get(seat)
        )

    async def _replace_unavailable_model(self, seat: str, model: ModelRef, error: ProviderError) -> None:
        """If a model turns out to be unavailable, fill the seat again. Its endpoint may have another."""
        router = self._router
        is_unavailable = error.fault in (Fault.NO_MODEL, Fault.RETIRED, Fault.QUOTA)
        if (
            is_unavailable
            and self._resolutions[seat].source == "auto"
            and len(router.unavailable) < MAX_REPLACED_MODELS
        ):
            router.unavailable.add(model)
            if error.fault is Fault.NO_MODEL:
                await router.refresh_listings([model.endpoint])
            self._resolutions[seat] = router.resolve(seat)

    async def _announce_and_wait(self, seat: str, attempt: NextAttempt, error: ProviderError | None) -> None:
        """Tell the user about a retry or a change of model, and wait until the attempt may start."""
        expected = self._model_in_seat.get(seat) or self._resolutions[seat].models[0]
        cause = ""
        if error:
            cause = error.cause
        elif cooldown := self._router.cooldown(expected):
            cause = f"{expected} is cooling down. {cooldown.cause}"
        try:
            self._budget.check()
        except OverBudget:
            if error:
                self._notify(cause)
            raise
        if attempt.model != expected:
            wait = f" in {duration(attempt.wait_seconds)}" if attempt.wait_seconds else ""
            self._notify(f"{cause} Going on with {attempt.model}{wait}.".lstrip())
        elif error or attempt.wait_seconds:
            wait = duration(attempt.wait_seconds)
            self._notify(f"{cause} Trying again in {wait} ({attempt.number} of {MAX_ATTEMPTS}).")
        if attempt.wait_seconds:
            self._emit({"type": "retry_wait", "seconds": attempt.wait_seconds, "attempt": attempt.number})
            await asyncio.sleep(attempt.wait_seconds)

    async def _send(
        self, seat: str, route: ModelRoute, request: Request, on_delta: Callable[[Delta], None]
    ) -> Reply:
        """Make one attempt, and charge it to the budget."""
        router = self._router
        model = route.model
        self._budget.charge_call()
        self._emit({"type": "call_started", "seat": seat, "model": str(model), "calls": self._budget.calls})
        if has_images(request):
            sees_images = seat == "vision" or router.sees_images(model)
            request = limit_images(request, MAX_IMAGES if sees_images else 0)
        effort = route.effort
        temperature = route.temperature
        # The user's own effort and temperature apply only to the worker.
        if seat == WORKER_SEAT and router.effort != "auto":
            effort = router.effort
        if seat == WORKER_SEAT and router.config.settings.temperature is not None:
            temperature = router.config.settings.temperature
        request = replace(request, model=model.name, effort=effort, temperature=temperature)
        return await router.gateway.send(
            router.endpoints[model.endpoint],
            request,
            label=RequestLabel(seat, self._session, _tools_with_new_results(request)),
            on_delta=on_delta,
            on_charge=partial(self._record_charge, seat),
        )

    def _record_charge(self, seat: str, charge: RequestCharge) -> None:
        """Add what a request used to the budget, and warn the user about the limit on cost."""
        budget = self._budget
        budget.usage += charge.usage
        budget.cost += charge.cost
        event: CallEndedEvent = {
            "type": "call_ended",
            "seat": seat,
            "model": str(charge.model),
            "usage": charge.usage.to_json(),
            "cost": charge.cost.to_json()["cost"],
            "cost_partial": charge.cost.partial,
            "window": self._router.window(charge.model),
            "error": charge.error,
            "seconds": round(charge.seconds, 3),
        }
        self._emit(event)
        if budget.max_cost is None:
            return
        if charge.cost.dollars is None and not charge.fault:
            why = (
                "has no price (give it one in prices.json)"
                if charge.usage.output
                else "reports no token counts"
            )
            self._notify_once(str(charge.model), f"The cost limit can't count {charge.model}: it {why}.")
        if budget.is_money_low:
            spent = dollars(budget.cost.dollars)
            self._notify_once(
                "money", f"This turn has cost {spent} of its {dollars(budget.max_cost)} ({COST_LIMIT_NAME})."
            )

    def _notify_once(self, key: str, text: str) -> None:
        if key not in self._notified:
            self._notified.add(key)
            self._notify(text)


def _tools_with_new_results(request: Request) -> tuple[str, ...]:
    """The tools whose results are new in this request."""
    for message in reversed(request.messages):
        if message.origin in ("model", "person"):
            return tuple(call.name for call in message.calls)
    return ()
