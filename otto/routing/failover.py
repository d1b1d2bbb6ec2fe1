"""Which model of a chain to try next, and when. One of these lasts for one call."""

import random
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from otto.core.errors import Fault, ProviderError
from otto.core.messages import ModelRef
from otto.core.text import duration
from otto.routing.cooldowns import ENDPOINT_FAULTS, Cooldown

MAX_ATTEMPTS = 4
MAX_WAIT_SECONDS = 120.0


@dataclass(frozen=True)
class NextAttempt:
    model: ModelRef
    wait_seconds: float
    number: int


class Failover:
    def __init__(self, cooldown: Callable[[ModelRef], Cooldown | None], first_wait: float) -> None:
        self._cooldown = cooldown
        self._first_wait = first_wait
        self._attempts: Counter[ModelRef] = Counter()
        self._errors: dict[ModelRef, ProviderError] = {}
        self._latest: ModelRef | None = None
        self._broken: set[str] = set()

    def record_failure(self, model: ModelRef, error: ProviderError) -> None:
        self._attempts[model] += 1
        self._errors[model], self._latest = error, model
        # A 403 can be about one model, so a refused key doesn't rule out its neighbours.
        if error.fault in ENDPOINT_FAULTS - {Fault.AUTH}:
            self._broken.add(model.endpoint)

    def next_attempt(self, chain: Sequence[ModelRef]) -> NextAttempt:
        """The first model that isn't cooling; else the one ready soonest. Raises if none is left."""
        cooling = {model: self._cooldown(model) for model in chain if self._may_try(model)}
        # A stall is slow to find, so it is tried again only once the others have been.
        ready = sorted((model for model in cooling if not cooling[model]), key=self._stalled)
        options = [
            NextAttempt(m, self._wait(m, cooling[m]), self._attempts[m] + 1) for m in ready[:1] or cooling
        ]
        best = min(options, key=lambda option: (option.wait_seconds, option.number), default=None)
        if best and best.wait_seconds <= MAX_WAIT_SECONDS:
            return best
        if best and not self._errors:
            # The vendor's wait came from an earlier turn, and a seat is never left empty.
            return NextAttempt(best.model, 0, 1)
        raise self._summary(best)

    def _may_try(self, model: ModelRef) -> bool:
        error = self._errors.get(model)
        spent = error is not None and (not error.transient or self._attempts[model] >= MAX_ATTEMPTS)
        return not spent and model.endpoint not in self._broken

    def _stalled(self, model: ModelRef) -> bool:
        return model in self._errors and self._errors[model].fault is Fault.STALLED

    def _wait(self, model: ModelRef, cooldown: Cooldown | None) -> float:
        asked = cooldown.requested_seconds if cooldown else 0.0
        if model not in self._errors:
            return asked
        if (named := self._errors[model].retry_after) is not None:
            return named if model == self._latest else asked
        return max(asked, self._first_wait * 2.0 ** (self._attempts[model] - 1) * random.uniform(0.75, 1.0))

    def _summary(self, soonest: NextAttempt | None) -> ProviderError:
        last = list(self._errors.values())[-1]
        fix = last.fix
        if soonest:
            wait = duration(soonest.wait_seconds + 1)
            fix = f"{soonest.model} asks for a wait of {wait}; try again then, or use another model."
        return ProviderError(last.fault, " ".join(dict.fromkeys(e.cause for e in self._errors.values())), fix)
