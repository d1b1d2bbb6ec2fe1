"""The data types that all benchmarks share: a task, and the environment, attempt and grade of a trial."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from otto.core.errors import OttoError
from otto.core.events import Event
from otto.core.messages import Json
from otto.core.options import Profile
from otto.core.tools import AgentTool

if TYPE_CHECKING:
    from otto.core.event_types import TurnEndEvent
    from otto.core.json_types import CriterionMark
    from otto.turn.attachments import SuppliedAttachment

# A benchmark whose answers may be on the web puts these in `TrialEnvironment.excluded_tools`.
WEB_TOOLS = ("web_search", "browse", "browse_act")

State = TypeVar("State")


@dataclass(frozen=True)
class Task:
    """One problem of a benchmark.

    All of its fields, with their names, go into the run's fingerprint, a hash that two runs must share before
    they can be compared.
    """

    id: str
    prompt: str
    # Everything else that defines the task, such as its answer. The agent never sees this.
    data: Json = field(default_factory=dict)
    # The task's category. The report gives a separate score for each stratum.
    stratum: str = ""
    # Whether a file must be changed to solve the task.
    needs_change: bool = False
    # The task's own time limit.
    seconds: float | None = None
    # What the task is worth. If it is worth several points, a trial can earn just some of them.
    points: int = 1
    # Tasks with the same group are selected together, and --split puts them in the same part.
    group: str = ""


@dataclass(frozen=True)
class TrialEnvironment:
    """Where the agent works in one trial, and what it is given."""

    workspace: Path | None = None
    container: str | None = None
    profile: Profile = "full"
    # The task's own tools, which are offered beside Otto's.
    tools: tuple[AgentTool, ...] = ()
    # Every time limit is multiplied by this, for example when the container runs under emulation.
    time_scale: float = 1.0
    # Whatever the benchmark's `prepare` passes on to its own `attempt` and `grade`.
    state: object = None
    attachments: tuple[SuppliedAttachment, ...] = ()
    # The names of Otto's tools that the agent is not offered.
    excluded_tools: tuple[str, ...] = ()

    def state_as(self, expected: type[State]) -> State:
        """Return `state`, which must be an instance of `expected`."""
        assert isinstance(self.state, expected)
        return self.state


@dataclass(frozen=True)
class Attempt:
    """What the agent did in one trial: its answer, its turn's status, and that turn's saved events."""

    answer: str = ""
    status: str = ""
    events: Sequence[Event] = ()

    @property
    def turn_end(self) -> TurnEndEvent | None:
        ends = [event for event in self.events if event["type"] == "turn_end"]
        return ends[-1] if ends else None

    @property
    def criteria(self) -> list[CriterionMark]:
        """The criteria on Otto's own receipt for the turn."""
        end = self.turn_end
        return end.get("criteria", []) if end else []


@dataclass(frozen=True)
class Grade:
    """The grader's verdict on an attempt."""

    passed: bool
    why: str = ""
    # With None, a pass earns all of the task's points and a failure earns none.
    points: int | None = None
    # These details are saved with the trial's result in the report.
    details: Json = field(default_factory=dict)


class GradingError(OttoError):
    """The grader failed. `details` still goes into the report, so that the agent's work is not lost."""

    def __init__(self, why: str, details: Json) -> None:
        super().__init__(why)
        self.details = details
