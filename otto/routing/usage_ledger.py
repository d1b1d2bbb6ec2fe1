"""The ledger of requests, and its totals."""

import json
import time
from dataclasses import astuple, dataclass, field
from typing import Any

from otto.core.messages import ModelRef
from otto.core.models import Usage
from otto.routing.prices import Cost
from otto.sessions.database import Database

NO_TOOL = "(no tool)"
NO_SESSION = "(setup)"

# A request that carried several tools' results is shared evenly among them.
_GROUPS = {
    "model": ("model", "1", ""),
    "seat": ("seat", "1", ""),
    "tool": (
        f"coalesce(value, '{NO_TOOL}')",
        "1.0 / max(1, json_array_length(tools))",
        "LEFT JOIN json_each(tools)",
    ),
    "session": (f"coalesce(session, '{NO_SESSION}')", "1", ""),
    "day": ("date(at, 'unixepoch', 'localtime')", "1", ""),
}
GROUPS = tuple(_GROUPS)


@dataclass(frozen=True)
class RequestLabel:
    """`tools` are those whose results the request is the first to carry."""

    seat: str
    session: str | None = None
    tools: tuple[str, ...] = ()


@dataclass(frozen=True)
class RequestCharge:
    model: ModelRef
    usage: Usage
    cost: Cost
    seconds: float
    fault: str | None = None
    error: str | None = None


@dataclass(frozen=True)
class UsageTotal:
    """`fresh` input includes what was written to a cache."""

    name: str = ""
    requests: float = 0
    failed: float = 0
    fresh: float = 0
    cached: float = 0
    output: float = 0
    cost: Cost = field(default_factory=Cost)

    def to_json(self) -> dict[str, Any]:
        return {
            **({"name": self.name} if self.name else {}),
            "requests": round(self.requests, 2),
            "failed": round(self.failed, 2),
            "fresh_tokens": round(self.fresh),
            "cached_tokens": round(self.cached),
            "output_tokens": round(self.output),
            **self.cost.to_json(),
        }


class UsageLedger:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, label: RequestLabel, charge: RequestCharge) -> None:
        about = (time.time(), label.session, label.seat, str(charge.model), json.dumps(label.tools))
        used = charge.usage
        tokens = (used.fresh, used.cache_read, used.cache_write, used.output)
        row = (*about, charge.fault, *tokens, *astuple(charge.cost), charge.seconds)
        with self._database.writing() as db:
            db.execute(f"INSERT INTO requests VALUES ({', '.join('?' * len(row))})", row)

    def total(self, session: str | None = None, since: float = 0) -> UsageTotal:
        return next(iter(self._totals("''", "1", "", session, since)), UsageTotal())

    def totals_by(self, group: str, session: str | None = None, since: float = 0) -> list[UsageTotal]:
        """Days in order; anything else dearest first."""
        totals = self._totals(*_GROUPS[group], session, since)
        if group == "day":
            return sorted(totals, key=lambda total: total.name)
        return sorted(totals, key=lambda total: (-(total.cost.dollars or 0), -total.fresh - total.output))

    def _totals(
        self, name: str, share: str, join: str, session: str | None, since: float
    ) -> list[UsageTotal]:
        columns = ("1", "(fault IS NOT NULL)", "(fresh + cache_write)", "cache_read", "output", "cost")
        sums = ", ".join(f"sum({column} * {share})" for column in columns)
        where, values = ("session = ? AND +at >= ?", (session, since)) if session else ("at >= ?", (since,))
        with self._database.reading() as db:
            rows = db.execute(
                f"SELECT {name}, {sums}, max(partial) FROM requests {join} WHERE {where} GROUP BY 1", values
            )
            return [UsageTotal(r[0], r[1], r[2], r[3], r[4], r[5], Cost(r[6], bool(r[7]))) for r in rows]
