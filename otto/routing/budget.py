"""A turn's allowance of calls, time and money."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from otto.core.errors import OttoError
from otto.core.models import Usage
from otto.core.text import dollars, duration, plural
from otto.routing.prices import Cost

COST_WARNING_SHARE = 0.8


class OverBudget(OttoError):
    """Nothing is left."""


class FinalCallReserved(OverBudget):
    """What is left is kept for the answer."""


class Budget:
    """Every request is charged, retries included. Time spent suspended or waiting for a person is free."""

    def __init__(
        self,
        max_calls: int,
        max_seconds: float,
        max_cost: float | None = None,
        clock: Callable[[], float] | None = None,
    ) -> None:
        self.max_calls = max_calls
        self.max_seconds = max_seconds
        self.max_cost = max_cost
        self.cost = Cost()
        self.calls = 0
        self.usage = Usage()
        self.keep_answer = False
        self._clock = clock or asyncio.get_running_loop().time
        self._started = self._clock()
        self._answer_seconds = min(120.0, max_seconds / 5)

    @property
    def calls_left(self) -> int:
        return self.max_calls - self.calls

    @property
    def seconds(self) -> float:
        return self._clock() - self._started

    @property
    def seconds_left(self) -> float:
        return self.max_seconds - self.seconds

    @property
    def work_seconds_left(self) -> float:
        return self.seconds_left - self._answer_seconds

    @property
    def is_nearly_spent(self) -> bool:
        few_calls = self.calls_left <= max(2, min(6, self.max_calls // 4))
        return few_calls or self.work_seconds_left <= self._answer_seconds or self.is_money_low

    @property
    def is_money_low(self) -> bool:
        return self._has_spent(COST_WARNING_SHARE)

    @property
    def is_exhausted(self) -> bool:
        return self.calls_left <= 0 or self._has_spent(1)

    def check(self) -> None:
        """Raise unless another request may start."""
        if self.calls_left <= 0:
            raise OverBudget(self._no_calls())
        if self._has_spent(1):
            spent = dollars(self.cost.dollars)
            raise OverBudget(f"The turn has cost {spent} of its {dollars(self.max_cost)} (--max-cost).")
        if self.seconds_left <= 0:
            raise self.out_of_time_error()
        if self.keep_answer and self.calls_left == 1:
            raise FinalCallReserved(self._no_calls())
        if self.keep_answer and self.work_seconds_left <= 0:
            raise FinalCallReserved(str(self.out_of_time_error()))

    def charge_call(self) -> None:
        self.check()
        self.calls += 1

    def out_of_time_error(self) -> OverBudget:
        return OverBudget(f"The turn used its {duration(self.max_seconds)} (max_turn_seconds).")

    @contextmanager
    def paused(self) -> Iterator[None]:
        since = self._clock()
        try:
            yield
        finally:
            self._started += self._clock() - since

    def _has_spent(self, share: float) -> bool:
        return self.max_cost is not None and round((self.cost.dollars or 0) / self.max_cost, 9) >= share

    def _no_calls(self) -> str:
        return f"The turn used its {plural(self.max_calls, 'model call')} (--max-calls)."
