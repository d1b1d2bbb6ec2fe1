"""What a benchmark is: it loads tasks, prepares a place for each trial, and grades what is left there."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from otto.core.errors import OttoError
from otto.core.messages import Json
from otto.core.options import Profile
from otto.core.tools import AgentTool

if TYPE_CHECKING:
    from otto.evals.agent import TrialAgent
    from otto.turn.attachments import SuppliedAttachment

# For `Stage.without`, where the answers may be on the web.
WEB_TOOLS = ("web_search", "browse", "browse_act")


@dataclass(frozen=True)
class Task:
    """`data` is JSON with all else that defines it, and the agent never sees that.

    Tasks of one `stratum` are scored together. One worth several `points` can earn some of them.
    `seconds` is its own time limit. Tasks with the same `group` fall in the same split.
    """

    id: str
    prompt: str
    data: Json = field(default_factory=dict)
    stratum: str = ""
    needs_change: bool = False
    seconds: float | None = None
    points: int = 1
    group: str = ""


@dataclass(frozen=True)
class TrialEnvironment:
    """Where and with what the agent works. `time_scale` stretches every limit, as for an emulated image.

    `kept` is the benchmark's own, for grading. `without` names tools of Otto's to leave out.
    """

    workspace: Path | None = None
    container: str | None = None
    profile: Profile = "full"
    tools: tuple[AgentTool, ...] = ()
    time_scale: float = 1.0
    state: Mapping[str, object] = field(default_factory=dict)
    # Attached to the prompt.
    attachments: "tuple[SuppliedAttachment, ...]" = ()
    excluded_tools: tuple[str, ...] = ()


@dataclass(frozen=True)
class Attempt:
    """`status` is the turn's. `events` are its durable ones."""

    answer: str = ""
    status: str = ""
    events: Sequence[Json] = ()


@dataclass(frozen=True)
class Grade:
    """`points` defaults to all or nothing. `details` is JSON for the report."""

    passed: bool
    why: str = ""
    points: int | None = None
    details: Json = field(default_factory=dict)


class GradingError(OttoError):
    """The grader broke down. `details` keeps the agent's work in the report."""

    def __init__(self, why: str, details: Json) -> None:
        super().__init__(why)
        self.details = details


class Benchmark(ABC):
    """It is pickled for a cluster, so it holds only plain values.

    An exception in `load` ends the run. In any other method it is that trial's outcome.
    """

    name: str
    needs_model = True
    # Its commands run on this machine, so there must be a sandbox, or leave to do without one.
    runs_commands = True
    grading_seconds = 300.0

    @abstractmethod
    def load(self) -> Sequence[Task]: ...

    def settings(self) -> Json:
        """What else changes the meaning of a score, such as the version of an outside grader."""
        return {}

    def judge_models(self) -> Sequence[str]:
        """The models that grading asks, which are checked before any work is paid for."""
        return ()

    def hidden_paths(self) -> Sequence[Path]:
        """Places with answers or checkers, which the agent must not read."""
        return ()

    @asynccontextmanager
    async def prepare(self, task: Task, folder: Path, slot: int) -> AsyncIterator[TrialEnvironment]:
        """`folder` is empty, and is removed afterwards. No two trials that overlap have the same `slot`."""
        yield TrialEnvironment(folder)

    async def attempt(self, task: Task, stage: TrialEnvironment, agent: "TrialAgent") -> Attempt:
        return await agent.run(task, stage)

    @abstractmethod
    async def grade(
        self, task: Task, stage: TrialEnvironment, attempt: Attempt, agent: "TrialAgent"
    ) -> Grade:
        """The agent's session and its processes have ended. `agent.ask` reaches a model as a judge."""

    def extra_report_fields(self, trials: Sequence[Json], folder: Path) -> Json:
        """More fields for the report. It may write files in the run's `folder`."""
        return {}

    def extra_report_lines(self, report: Json) -> Sequence[str]:
        """More of the report, for people."""
        return ()
