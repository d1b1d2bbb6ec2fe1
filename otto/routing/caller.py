"""The only way to a model in a turn: every attempt is charged, and every failure is shown."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from otto.core.errors import Fault, ProviderError
from otto.core.messages import ModelRef
from otto.core.models import Delta, Refit, Reply, Request, Restart
from otto.core.text import dollars, duration
from otto.routing.budget import Budget, OverBudget
from otto.routing.failover import MAX_ATTEMPTS, Failover, NextAttempt
from otto.routing.image_support import MAX_IMAGES, has_images, limit_images
from otto.routing.resolve import Resolution
from otto.routing.router import ASSUMED_WINDOW, Router
from otto.routing.seats import ModelRoute
from otto.routing.usage_ledger import RequestCharge, RequestLabel

if TYPE_CHECKING:
    from otto.core.event_types import CallEndedEvent, CallStartedEvent, RetryWaitEvent

    ModelCallEvent = CallStartedEvent | CallEndedEvent | RetryWaitEvent

MAX_REPLACED_MODELS = 3


class BudgetedModelClient:
    """`notify` logs and shows one line. After a failover, the rest of the turn stays with the new model."""

    def __init__(
        self,
        router: Router,
        budget: Budget,
        session: str,
        emit: Callable[[ModelCallEvent], None],
        notify: Callable[[str], None],
    ) -> None:
        self._router = router
        self._budget = budget
        self._session = session
        self._emit = emit
        self._notify = notify
        self._seats: dict[str, Resolution] = {}
        self._seated: dict[str, ModelRef] = {}
        self._said: set[str] = set()

    def window(self, seat: str) -> int:
        model = self._seated.get(seat) or next(iter(self._router.resolve(seat).models), None)
        return self._router.window(model) if model else ASSUMED_WINDOW

    async def call(
        self, seat: str, request: Request, on_delta: Callable[[Delta], None], refit: Refit | None = None
    ) -> Reply:
        try:
            async with asyncio.timeout(self._budget.seconds_left):
                return await self._call(seat, request, on_delta, refit)
        except TimeoutError:
            raise self._budget.out_of_time_error() from None

    async def _call(
        self, seat: str, request: Request, on_delta: Callable[[Delta], None], refit: Refit | None
    ) -> Reply:
        router = self._router
        if seat not in self._seats:
            self._seats[seat] = await router.fill_seat(seat)
        failover = Failover(router.cooldown, router.config.settings.retry_seconds)
        step = failover.next_attempt(self._chain(seat))
        await self._announce(seat, step, None)
        while True:
            self._seated[seat] = model = step.model
            route = next(route for route in self._seats[seat].chain if route.model == model)
            if refit:
                request = await refit(model, router.window(model))
            refused = router.gateway.catalogue.refused_parameters(
                router.endpoints[model.endpoint], model.name
            )
            try:
                return await self._attempt(seat, route, request, on_delta)
            except ProviderError as error:
                if error.parameter and error.parameter not in refused:
                    on_delta(Restart())
                    continue
                if error.fault is Fault.OVERFLOW:
                    raise
                failover.record_failure(model, error)
                await self._look_again(seat, model, error)
                step = failover.next_attempt(self._chain(seat))
                on_delta(Restart())
                await self._announce(seat, step, error)

    def _chain(self, seat: str) -> list[ModelRef]:
        return sorted(self._seats[seat].models, key=lambda model: model != self._seated.get(seat))

    async def _look_again(self, seat: str, model: ModelRef, error: ProviderError) -> None:
        """Where one model can't be had, its endpoint may have another for the seat."""
        router = self._router
        gone = error.fault in (Fault.NO_MODEL, Fault.RETIRED, Fault.QUOTA)
        if gone and self._seats[seat].source == "auto" and len(router.unavailable) < MAX_REPLACED_MODELS:
            router.unavailable.add(model)
            if error.fault is Fault.NO_MODEL:
                await router.refresh_listings([model.endpoint])
            self._seats[seat] = router.resolve(seat)

    async def _announce(self, seat: str, step: NextAttempt, error: ProviderError | None) -> None:
        expected = self._seated.get(seat) or self._seats[seat].models[0]
        cooldown = None if error else self._router.cooldown(expected)
        cause = error.cause if error else f"{expected} is cooling down. {cooldown.cause}" if cooldown else ""
        try:
            self._budget.check()
        except OverBudget:
            if error:
                self._notify(cause)
            raise
        if step.model != expected:
            wait = f" in {duration(step.wait_seconds)}" if step.wait_seconds else ""
            self._notify(f"{cause} Going on with {step.model}{wait}.".lstrip())
        elif error or step.wait_seconds:
            self._notify(
                f"{cause} Trying again in {duration(step.wait_seconds)} ({step.number} of {MAX_ATTEMPTS})."
            )
        if step.wait_seconds:
            self._emit({"type": "retry_wait", "seconds": step.wait_seconds, "attempt": step.number})
            await asyncio.sleep(step.wait_seconds)

    async def _attempt(
        self, seat: str, route: ModelRoute, request: Request, on_delta: Callable[[Delta], None]
    ) -> Reply:
        self._budget.charge_call()
        model, settings = route.model, self._router.config.settings
        self._emit({"type": "call_started", "seat": seat, "model": str(model), "calls": self._budget.calls})
        works = seat == "reason"
        if has_images(request):
            request = limit_images(
                request, MAX_IMAGES if seat == "vision" or self._router.sees_images(model) else 0
            )
        request = replace(
            request,
            model=model.name,
            effort=self._router.effort if works and self._router.effort != "auto" else route.effort,
            temperature=settings.temperature
            if works and settings.temperature is not None
            else route.temperature,
        )
        purpose = RequestLabel(seat, self._session, _tools_answered(request))
        endpoint = self._router.endpoints[model.endpoint]
        return await self._router.gateway.send(
            endpoint, request, purpose, on_delta, lambda c: self._charged(seat, c)
        )

    def _charged(self, seat: str, charge: RequestCharge) -> None:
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
            self._once(str(charge.model), f"--max-cost can't count {charge.model}: it {why}.")
        if budget.is_money_low:
            spent = dollars(budget.cost.dollars)
            self._once("money", f"This turn has cost {spent} of its {dollars(budget.max_cost)} (--max-cost).")

    def _once(self, key: str, text: str) -> None:
        if key not in self._said:
            self._said.add(key)
            self._notify(text)


def _tools_answered(request: Request) -> tuple[str, ...]:
    """The tools whose results are new in this request."""
    for message in reversed(request.messages):
        if message.origin in ("model", "person"):
            return tuple(call.name for call in message.calls)
    return ()
