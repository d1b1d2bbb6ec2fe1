"""One turn's allowance of model calls, time and money."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from otto.core.errors import OttoError
from otto.core.models import Usage
from otto.core.text import dollars, duration, plural
from otto.routing.prices import Cost

# These are the words with which messages name the limits on calls and on cost. The setting comes first,
# because a user in the chat can't pass a flag.
CALL_LIMIT_NAME = "the max_model_calls setting, or --max-calls"
COST_LIMIT_NAME = "the max_cost setting, or --max-cost"

# The user and the model are warned when this share of the money is spent.
COST_WARNING_SHARE = 0.8


class OverBudget(OttoError):
    """The turn has used up its calls, its time or its money."""


class FinalCallReserved(OverBudget):
    """The work must stop, because what is left of the budget is reserved for the final answer."""


class Budget:
    """The limits of one turn, and how much of them it has used.

    Every request counts, including retries. Time spent suspended or waiting for the user doesn't count.
    """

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
        self._clock = clock or asyncio.get_running_loop().time
        self._started = self._clock()
        self._answer_seconds = min(120.0, max_seconds / 5)
        self._agents_at_work = 0
        self._is_final_call_reserved = False

    @property
    def calls_left(self) -> int:
        return self.max_calls - self.calls

    @property
    def seconds(self) -> float:
        """The time used so far."""
        return self._clock() - self._started

    @property
    def seconds_left(self) -> float:
        return self.max_seconds - self.seconds

    @property
    def work_seconds_left(self) -> float:
        """The time left for tools. The end of the turn's time is kept for writing the answer."""
        return self.seconds_left - self._answer_seconds

    @property
    def is_nearly_spent(self) -> bool:
        has_few_calls = self.calls_left <= max(2, min(6, self.max_calls // 4))
        return has_few_calls or self.work_seconds_left <= self._answer_seconds or self.is_money_low

    @property
    def is_money_low(self) -> bool:
        return self._has_spent(COST_WARNING_SHARE)

    @property
    def is_exhausted(self) -> bool:
        """Whether the calls or the money have run out."""
        return self.calls_left <= 0 or self._has_spent(1)

    def check(self) -> None:
        """Raise `OverBudget` unless another request may start."""
        if self.calls_left <= 0:
            raise OverBudget(self._out_of_calls_message())
        if self._has_spent(1):
            spent = dollars(self.cost.dollars)
            raise OverBudget(
                f"The turn has cost {spent} of its {dollars(self.max_cost)} ({COST_LIMIT_NAME})."
            )
        if self.seconds_left <= 0:
            raise self.out_of_time_error()
        if self._is_final_call_reserved and self.calls_left == 1:
            raise FinalCallReserved(self._out_of_calls_message())
        if self._is_final_call_reserved and self.work_seconds_left <= 0:
            raise FinalCallReserved(str(self.out_of_time_error()))

    def charge_call(self) -> None:
        """Count a request that is about to be sent, or raise `OverBudget` if it may not be."""
        self.check()
        self.calls += 1

    def out_of_time_error(self) -> OverBudget:
        return OverBudget(f"The turn used its {duration(self.max_seconds)} (max_turn_seconds).")

    @contextmanager
    def agent_at_work(self) -> Iterator[None]:
        """Mark the block in which the worker or a subagent runs. Only there may the final call be reserved.

        A subagent's block runs inside the worker's. The reservation ends when the outermost block ends, which
        frees the final call for the answer, or for whatever follows the answer.
        """
        self._agents_at_work += 1
        try:
            yield
        finally:
            self._agents_at_work -= 1
            if not self._agents_at_work:
                self._is_final_call_reserved = False

    def reserve_final_call(self) -> None:
        """Keep the last call and the last of the time for the answer, until `agent_at_work` ends."""
        assert self._agents_at_work, "only an agent at work reserves the final call"
        self._is_final_call_reserved = True

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Don't count the time that the block takes."""
        paused_at = self._clock()
        try:
            yield
        finally:
            self._started += self._clock() - paused_at

    def _has_spent(self, share: float) -> bool:
        return self.max_cost is not None and round((self.cost.dollars or 0) / self.max_cost, 9) >= share

    def _out_of_calls_message(self) -> str:
        return f"The turn used its {plural(self.max_calls, 'model call')} ({CALL_LIMIT_NAME})."
