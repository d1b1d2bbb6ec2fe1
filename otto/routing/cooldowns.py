"""The breaker. It lives on disk, so that every Otto on this home, and `otto route`, sees it."""

import time
from collections.abc import Callable
from dataclasses import astuple, dataclass, replace

from otto.core.errors import Fault, ProviderError
from otto.core.models import Endpoint
from otto.routing.endpoint_id import endpoint_id
from otto.sessions.database import Database

FIRST_COOLDOWN_SECONDS = 15.0
MAX_COOLDOWN_SECONDS = 300.0
FAILURES_TO_TRIP = 3
# A vendor's own wait can be longer than our windows, but not so long that a mistake in it sticks.
MAX_REQUESTED_SECONDS = 24 * 3600.0

TRANSPORT_FAULTS = frozenset({Fault.SERVER, Fault.UNREACHABLE, Fault.CUT, Fault.STALLED})
ENDPOINT_FAULTS = frozenset({Fault.AUTH, Fault.CREDIT, Fault.TLS, Fault.PROXY, Fault.WRONG_URL})
_MODEL_FAULTS = frozenset({Fault.RATE_LIMIT, Fault.QUOTA, Fault.NO_MODEL})


@dataclass(frozen=True)
class Cooldown:
    """`asked` is how many of the `seconds` the vendor itself asked for."""

    seconds: float
    requested_seconds: float
    cause: str


@dataclass(frozen=True)
class _State:
    failures: int = 0
    trips: int = 0
    since: float = 0.0
    until: float = 0.0
    asked_until: float = 0.0
    why: str = ""


class CircuitBreaker:
    def __init__(self, database: Database, clock: Callable[[], float] = time.time) -> None:
        self._database = database
        self._clock = clock

    def cooldown(self, endpoint: Endpoint, model: str) -> Cooldown | None:
        now = self._clock()
        # A clock that was set back must not stretch a cooldown.
        cooling = [
            state for state in self._states(endpoint, model).values() if state.since <= now < state.until
        ]
        if not cooling:
            return None
        longest = max(cooling, key=lambda state: state.until)
        asked = max(0.0, *(state.asked_until - now for state in cooling))
        return Cooldown(longest.until - now, asked, longest.why)

    def record_success(self, endpoint: Endpoint, model: str) -> None:
        if self._states(endpoint, model):
            with self._database.writing() as db:
                db.execute(
                    "DELETE FROM health WHERE endpoint = ? AND model IN ('', ?)",
                    (endpoint_id(endpoint), model),
                )

    def record_failure(self, endpoint: Endpoint, model: str, error: ProviderError) -> None:
        states = self._states(endpoint, model)
        if error.fault in _MODEL_FAULTS or (error.transient and error.retry_after is not None):
            self._save(endpoint, model, self._tripped(states.get(model, _State()), error, error.retry_after))
        if error.fault in TRANSPORT_FAULTS or error.fault in ENDPOINT_FAULTS:
            state = states.get("", _State())
            state = replace(state, failures=state.failures + 1)
            if state.failures >= FAILURES_TO_TRIP or error.fault in ENDPOINT_FAULTS:
                state = self._tripped(state, error, None)
            self._save(endpoint, "", state)

    def _tripped(self, state: _State, error: ProviderError, asked: float | None) -> _State:
        now = self._clock()
        window = min(MAX_COOLDOWN_SECONDS, FIRST_COOLDOWN_SECONDS * 2 ** min(state.trips, 10))
        if asked is not None:
            window = asked = min(asked, MAX_REQUESTED_SECONDS)
        elif error.fault is Fault.QUOTA:
            window = MAX_COOLDOWN_SECONDS
        return _State(state.failures, state.trips + 1, now, now + window, now + (asked or 0), error.cause)

    def _states(self, endpoint: Endpoint, model: str) -> dict[str, _State]:
        with self._database.reading() as db:
            rows = db.execute(
                "SELECT * FROM health WHERE endpoint = ? AND model IN ('', ?)", (endpoint_id(endpoint), model)
            )
            return {row[1]: _State(*row[2:]) for row in rows}

    def _save(self, endpoint: Endpoint, model: str, state: _State) -> None:
        with self._database.writing() as db:
            row = (endpoint_id(endpoint), model, *astuple(state))
            db.execute("INSERT OR REPLACE INTO health VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row)
