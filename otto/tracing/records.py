"""The two kinds of record that Otto sends to Langfuse, the tracing service: observations and scores.

Secrets in their text are already masked, and their times are nanoseconds since the Unix epoch.
"""

import os
from dataclasses import dataclass, field
from typing import Literal

TRACE_NAME = "turn"

Level = Literal["WARNING", "ERROR"]


def random_id(byte_count: int) -> str:
    # The `random` module is avoided because a host program may have seeded it.
    return os.urandom(byte_count).hex()


@dataclass
class Observation:
    """A span of time in a trace: the whole turn ("agent"), a model call ("generation") or a tool call."""

    kind: Literal["agent", "generation", "tool"]
    name: str
    session_id: str
    trace_id: str
    # The parent's id is None for the turn, which is the root of its trace.
    parent_id: str | None
    start: int
    end: int = 0
    id: str = field(default_factory=lambda: random_id(8))
    input: object = None
    output: object = None
    level: Level | None = None
    status_message: str = ""
    model: str = ""
    usage: dict[str, int] | None = None
    cost: float | None = None
    metadata: dict[str, object] = field(default_factory=dict)


@dataclass(frozen=True)
class Score:
    """A named result of a turn, such as its status, by which Langfuse can filter traces."""

    trace_id: str
    name: str
    value: str | bool
    time: int
    comment: str = ""
    id: str = field(default_factory=lambda: random_id(8))


TraceRecord = Observation | Score
