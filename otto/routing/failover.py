"""Failover: deciding which of a seat's models to try next after a failure, and how long to wait first.

A seat's "chain" is its models in order of preference. A model that failed recently is "cooling down" (see
`cooldowns.py`). A "stall" is a request on which the server sent nothing for too long.
"""

import random
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

from otto.core.errors import Fault, ProviderError
from otto.core.messages import ModelRef
from otto.core.text import duration
from otto.routing.cooldowns import ENDPOINT_FAULTS, Cooldown

# One call tries each model at most this many times.
MAX_ATTEMPTS = 4
# Otto never waits longer than this for a model to be ready.
MAX_WAIT_SECONDS = 120.0


class NextAttempt(NamedTuple):
    """The model to try, the wait before trying it, and which attempt on that model it will be."""

    model: ModelRef
    wait_seconds: float
    number: int


class Failover:
    """Tracks the failures of one model call, and chooses each next attempt."""

    def __init__(self, cooldown: Callable[[ModelRef], Cooldown | None], first_wait: float) -> None:
        self._cooldown = cooldown
        self._first_wait = first_wait
        self._attempts: Counter[ModelRef] = Counter()
        self._errors: dict[ModelRef, ProviderError] = {}
        self._last_failed: ModelRef | None = None
        self._broken_endpoints: set[str] = set()

    def record_failure(self, model: ModelRef, error: ProviderError) -> None:
        self._attempts[model] += 1
        self._errors[model] = error
        self._last_failed = model
        # An authentication error, such as HTTP 403, can be about just one model. So it doesn't rule out the
        # endpoint's other models.
        if error.fault in ENDPOINT_FAULTS - {Fault.AUTH}:
            self._broken_endpoints.add(model.endpoint)

    def next_attempt(self, chain: Sequence[ModelRef]) -> NextAttempt:
        """The first model that isn't cooling down, or else the one that will be ready soonest.

        Raise `ProviderError` if no model is left to try.
        """
        cooldowns = {model: self._cooldown(model) for model in chain if self._may_try(model)}
        # A stall takes a long time to detect, so a model that stalled is tried after the others.
        ready = sorted((model for model in cooldowns if not cooldowns[model]), key=self._has_stalled)
        options = [
            NextAttempt(model, self._wait_seconds(model, cooldowns[model]), self._attempts[model] + 1)
            for model in ready[:1] or cooldowns
        ]
        best = min(options, key=lambda option: (option.wait_seconds, option.number), default=None)
        if best and best.wait_seconds <= MAX_WAIT_SECONDS:
            return best
        if best and not self._errors:
            # The long wait comes from an earlier call. Trying anyway is better than failing without a try.
            return NextAttempt(best.model, 0, 1)
        raise self._final_error(best)

    def _may_try(self, model: ModelRef) -> bool:
        error = self._errors.get(model)
        is_used_up = error is not None and (not error.transient or self._attempts[model] >= MAX_ATTEMPTS)
        return not is_used_up and model.endpoint not in self._broken_endpoints

    def _has_stalled(self, model: ModelRef) -> bool:
        return model in self._errors and self._errors[model].fault is Fault.STALLED

    def _wait_seconds(self, model: ModelRef, cooldown: Cooldown | None) -> float:
        """The wait that the vendor asked for, or else one that doubles with each failed attempt."""
        requested = cooldown.requested_seconds if cooldown else 0.0
        if model not in self._errors:
            return requested
        if (retry_after := self._errors[model].retry_after) is not None:
            return retry_after if model == self._last_failed else requested
        return max(
            requested, self._first_wait * 2.0 ** (self._attempts[model] - 1) * random.uniform(0.75, 1.0)
        )

    def _final_error(self, soonest: NextAttempt | None) -> ProviderError:
        """One error that gives every distinct cause."""
        last = list(self._errors.values())[-1]
        fix = last.fix
        if soonest:
            wait = duration(soonest.wait_seconds + 1)
            fix = f"{soonest.model} asks for a wait of {wait}; try again then, or use another model."
        return ProviderError(
            last.fault, " ".join(dict.fromkeys(error.cause for error in self._errors.values())), fix
        )
