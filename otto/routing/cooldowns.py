"""Cooldowns: periods after a failure in which Otto prefers another model or endpoint.

They are stored in routing.db, so that all Otto processes share them. To "trip" is to start a cooldown.
"""

import time
from collections.abc import Callable
from dataclasses import astuple, dataclass, replace
from typing import NamedTuple

from otto.core.errors import Fault, ProviderError
from otto.core.models import Endpoint
from otto.routing.endpoint_id import endpoint_id
from otto.sessions.database import Database

FIRST_COOLDOWN_SECONDS = 15.0
MAX_COOLDOWN_SECONDS = 300.0
# This many `TRANSPORT_FAULTS` in a row start a cooldown of the whole endpoint.
FAILURES_TO_TRIP = 3
# A vendor may ask for a longer wait than Otto's own cooldowns. This limit keeps a wrong value from lasting.
MAX_REQUESTED_SECONDS = 24 * 3600.0

# This takes the place of a model's name in the row that is about the whole endpoint.
_WHOLE_ENDPOINT = ""

# Several of these in a row cool the whole endpoint down.
TRANSPORT_FAULTS = frozenset({Fault.SERVER, Fault.UNREACHABLE, Fault.CUT, Fault.STALLED})
# One of these cools the whole endpoint down.
ENDPOINT_FAULTS = frozenset({Fault.AUTH, Fault.CREDIT, Fault.TLS, Fault.PROXY, Fault.WRONG_URL})
# One of these cools only the model down.
_MODEL_FAULTS = frozenset({Fault.RATE_LIMIT, Fault.QUOTA, Fault.NO_MODEL})


class Cooldown(NamedTuple):
    """The time left of a cooldown. `requested_seconds` is the part that the vendor itself asked for."""

    seconds: float
    requested_seconds: float
    cause: str


@dataclass(frozen=True)
class _BreakerState:
    """The failures and latest cooldown of a model or an endpoint, as a row of the `health` table.

    The fields are in the order of the table's columns. `trips` counts the cooldowns since the last success.
    The times are Unix timestamps, and `requested_until` is the end of the wait that the vendor asked for.
    """

    failures: int = 0
    trips: int = 0
    since: float = 0.0
    until: float = 0.0
    requested_until: float = 0.0
    cause: str = ""


class CircuitBreaker:
    """Records failures and successes, and says which models are cooling down."""

    def __init__(self, database: Database, clock: Callable[[], float] = time.time) -> None:
        self._database = database
        self._clock = clock

    def cooldown(self, endpoint: Endpoint, model: str) -> Cooldown | None:
        """The cooldown of the model or of its whole endpoint, whichever ends later, if any."""
        now = self._clock()
        # A clock that was set back must not stretch a cooldown.
        active = [
            state for state in self._states(endpoint, model).values() if state.since <= now < state.until
        ]
        if not active:
            return None
        longest = max(active, key=lambda state: state.until)
        requested_seconds = max(0.0, *(state.requested_until - now for state in active))
        return Cooldown(longest.until - now, requested_seconds, longest.cause)

    def record_success(self, endpoint: Endpoint, model: str) -> None:
        """Forget the failures of this model and of its endpoint."""
        if self._states(endpoint, model):
            with self._database.writing() as db:
                db.execute(
                    "DELETE FROM health WHERE endpoint = ? AND model IN ('', ?)",
                    (endpoint_id(endpoint), model),
                )

    def record_failure(self, endpoint: Endpoint, model: str, error: ProviderError) -> None:
        states = self._states(endpoint, model)
        if error.fault in _MODEL_FAULTS or (error.transient and error.retry_after is not None):
            self._save(
                endpoint, model, self._trip(states.get(model, _BreakerState()), error, error.retry_after)
            )
        if error.fault in TRANSPORT_FAULTS or error.fault in ENDPOINT_FAULTS:
            state = states.get(_WHOLE_ENDPOINT, _BreakerState())
            state = replace(state, failures=state.failures + 1)
            if state.failures >= FAILURES_TO_TRIP or error.fault in ENDPOINT_FAULTS:
                state = self._trip(state, error, None)
            self._save(endpoint, _WHOLE_ENDPOINT, state)

    def _trip(
        self, state: _BreakerState, error: ProviderError, requested_seconds: float | None
    ) -> _BreakerState:
        """Start a cooldown. Each is twice as long as the last, unless the vendor says how long to wait."""
        now = self._clock()
        if requested_seconds is not None:
            seconds = min(requested_seconds, MAX_REQUESTED_SECONDS)
        elif error.fault is Fault.QUOTA:
            seconds = MAX_COOLDOWN_SECONDS
        else:
            seconds = min(MAX_COOLDOWN_SECONDS, FIRST_COOLDOWN_SECONDS * 2 ** min(state.trips, 10))
        return _BreakerState(
            failures=state.failures,
            trips=state.trips + 1,
            since=now,
            until=now + seconds,
            requested_until=now if requested_seconds is None else now + seconds,
            cause=error.cause,
        )

    def _states(self, endpoint: Endpoint, model: str) -> dict[str, _BreakerState]:
        """The stored states of this model and of its whole endpoint, by model name."""
        with self._database.reading() as db:
            rows = db.execute(
                "SELECT * FROM health WHERE endpoint = ? AND model IN ('', ?)", (endpoint_id(endpoint), model)
            )
            return {row[1]: _BreakerState(*row[2:]) for row in rows}

    def _save(self, endpoint: Endpoint, model: str, state: _BreakerState) -> None:
        with self._database.writing() as db:
            row = (endpoint_id(endpoint), model, *astuple(state))
            db.execute("INSERT OR REPLACE INTO health VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row)
