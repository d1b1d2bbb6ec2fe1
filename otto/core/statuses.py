"""The words for how a turn ended and how a tool call ended."""

from typing import Literal

Status = Literal[
    "answered",
    "verified",
    "checked",
    "rejected",
    "blocked",
    "unverified",
    "needs_input",
    "failed",
    "over_budget",
    "cancelled",
]
# The statuses of a turn whose work was checked against its criteria.
JUDGED_STATUSES = ("verified", "checked", "rejected", "blocked", "unverified")

CallOutcome = Literal["ok", "error", "denied", "held", "interrupted"]
