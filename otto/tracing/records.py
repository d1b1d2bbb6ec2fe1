"""What is sent, in Langfuse's terms. Text is already redacted, and times are Unix nanoseconds."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal, Protocol

from otto.tracing.redaction import as_field
from otto.tracing.settings import LangfuseSettings

TRACE_NAME = "turn"
SERVICE_NAME = "otto"


def random_id(size: int) -> str:
    # A host program may have seeded `random`.
    return os.urandom(size).hex()


@dataclass
class Observation:
    kind: Literal["agent", "generation", "tool"]
    name: str
    session: str
    trace: str
    parent: str | None
    start: int
    end: int = 0
    id: str = field(default_factory=lambda: random_id(8))
    input: object = None
    output: object = None
    level: Literal["WARNING", "ERROR"] | None = None
    message: str = ""
    model: str = ""
    usage: dict[str, int] | None = None
    cost: float | None = None
    metadata: dict[str, object] = field(default_factory=dict)

    def attributes(self, project: LangfuseSettings) -> dict[str, str | bool]:
        values = {
            "session.id": self.session,
            "langfuse.trace.name": TRACE_NAME,
            "langfuse.environment": project.environment,
            "langfuse.release": project.release,
            "langfuse.observation.type": self.kind,
            "langfuse.observation.input": self.input,
            "langfuse.observation.output": self.output,
            "langfuse.observation.level": self.level,
            "langfuse.observation.status_message": self.message,
            "langfuse.observation.model.name": self.model,
            "langfuse.observation.usage_details": self.usage,
            "langfuse.observation.cost_details": None if self.cost is None else {"total": self.cost},
        }
        for name, value in self.metadata.items():
            if value not in (None, ""):
                values[f"langfuse.observation.metadata.{name}"] = json.dumps(value, ensure_ascii=False)
        return {name: as_field(value) for name, value in values.items() if value not in (None, "")}


@dataclass(frozen=True)
class Score:
    trace: str
    name: str
    value: str | bool
    time: int
    comment: str = ""
    id: str = field(default_factory=lambda: random_id(8))

    def body(self, project: LangfuseSettings) -> dict[str, Any]:
        is_flag = isinstance(self.value, bool)
        body = {
            "id": self.id,
            "traceId": self.trace,
            "name": self.name,
            "value": float(self.value) if is_flag else self.value,
            "dataType": "BOOLEAN" if is_flag else "CATEGORICAL",
            "comment": self.comment,
            "environment": project.environment,
            "timestamp": datetime.fromtimestamp(self.time / 1e9, UTC).isoformat(),
        }
        return {name: value for name, value in body.items() if value != ""}


TraceRecord = Observation | Score


class Sender(Protocol):
    """Sending blocks until the host has answered, and may raise anything."""

    def spans(self, observations: Sequence[Observation]) -> None: ...

    def scores(self, scores: Sequence[Score]) -> None: ...

    def close(self) -> None: ...
