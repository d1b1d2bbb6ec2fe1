"""The usage ledger: a row in routing.db for each request to a model, and totals of those rows."""

import json
import time
from dataclasses import astuple, dataclass, field
from typing import Any, NamedTuple

from otto.core.messages import ModelRef
from otto.core.models import Usage
from otto.routing.prices import Cost
from otto.sessions.database import Database

# The names under which totals show requests that carried no tool result, or that belong to no session.
NO_TOOL = "(no tool)"
NO_SESSION = "(setup)"


class _Grouping(NamedTuple):
    """The pieces of SQL for one way to group requests.

    `name` gives a group's name, `share` is the fraction of a request that counts towards the group, and
    `join` is any JOIN clause that those need.
    """

    name: str
    share: str = "1"
    join: str = ""


_GROUPS = {
    "model": _Grouping("model"),
    "seat": _Grouping("seat"),
    # A request that carried the results of several tools is shared evenly among them.
    "tool": _Grouping(
        f"coalesce(value, '{NO_TOOL}')",
        share="1.0 / max(1, json_array_length(tools))",
        join="LEFT JOIN json_each(tools)",
    ),
    "session": _Grouping(f"coalesce(session, '{NO_SESSION}')"),
    "day": _Grouping("date(at, 'unixepoch', 'localtime')"),
}
GROUPS = tuple(_GROUPS)


@dataclass(frozen=True)
class RequestLabel:
    """What a request was for. `tools` are the tools whose results it was the first to carry."""

    seat: str
    session: str | None = None
    tools: tuple[str, ...] = ()


class RequestCharge(NamedTuple):
    """What one request used and cost. If it failed, `fault` is the kind and `error` the message."""

    model: ModelRef
    usage: Usage
    cost: Cost
    seconds: float
    fault: str | None = None
    error: str | None = None


@dataclass(frozen=True)
class UsageTotal:
    """The totals of a group of requests.

    `cached` counts the input tokens that were read from the vendor's cache. `fresh` counts all other input
    tokens, including those that were written to the cache.
    """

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
    """Adds requests to the ledger, and totals them."""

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
        """The total of one session or of all, since the time `since`."""
        return next(iter(self._totals(_Grouping("''"), session, since)), UsageTotal())

    def totals_by(self, group: str, session: str | None = None, since: float = 0) -> list[UsageTotal]:
        """A total for each model, seat, tool, session or day, as `group` says.

        Days are in date order. Other totals come most expensive first.
        """
        totals = self._totals(_GROUPS[group], session, since)
        if group == "day":
            return sorted(totals, key=lambda total: total.name)
        return sorted(totals, key=lambda total: (-(total.cost.dollars or 0), -total.fresh - total.output))

    def _totals(self, grouping: _Grouping, session: str | None, since: float) -> list[UsageTotal]:
        columns = ("1", "(fault IS NOT NULL)", "(fresh + cache_write)", "cache_read", "output", "cost")
        sums = ", ".join(f"sum({column} * {grouping.share})" for column in columns)
        # The plus sign stops SQLite from using the index on `at`, so that it uses the one on `session`.
        where = "session = :session AND +at >= :since" if session else "at >= :since"
        select = f"SELECT {grouping.name}, {sums}, max(partial)"
        query = f"{select} FROM requests {grouping.join} WHERE {where} GROUP BY 1"
        with self._database.reading() as db:
            rows = db.execute(query, {"session": session, "since": since}).fetchall()
        return [
            UsageTotal(name, requests, failed, fresh, cached, output, Cost(dollars, bool(is_partial)))
            for name, requests, failed, fresh, cached, output, dollars, is_partial in rows
        ]
