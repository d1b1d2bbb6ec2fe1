"""`Benchmark`, the base class that each benchmark of `otto eval` extends to load, set up and grade tasks."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

from otto.core.messages import Json
from otto.evals.agent import TrialAgent
from otto.evals.task import Attempt, Grade, Task, TrialEnvironment


class Benchmark(ABC):
    """A set of tasks, with a way to set up and grade each one.

    The runner calls `load` once, and then `prepare`, `attempt` and `grade` for each trial. An exception in
    `load` ends the run. An exception in one of the other three becomes that trial's outcome.
    A benchmark is pickled to send it to a cluster, so it must hold only plain values.
    """

    name: str
    needs_model = True
    # Whether the agent runs commands on this machine, which needs a sandbox or `--permissions full`.
    runs_commands = True
    # The time limit for `grade`.
    grading_seconds = 300.0

    @abstractmethod
    def load(self) -> Sequence[Task]:
        """Read all the tasks."""

    def settings(self) -> Json:
        """Anything else that affects a score, such as a grader's version.

        It goes into the run's fingerprint, a hash that two runs must share before they can be compared.
        """
        return {}

    def judge_models(self) -> Sequence[str]:
        """The models that grading uses. The runner checks them before any trial starts to cost money."""
        return ()

    def hidden_paths(self) -> Sequence[Path]:
        """Files and folders with answers or checkers, which the agent must not read."""
        return ()

    @asynccontextmanager
    async def prepare(self, task: Task, folder: Path, slot: int) -> AsyncIterator[TrialEnvironment]:
        """Set up one trial, and clean up after it has been graded.

        `folder` is empty, and is deleted afterwards. `slot` is a small number that no other running trial
        has, for choosing things such as ports.
        """
        yield TrialEnvironment(folder)

    async def attempt(self, task: Task, environment: TrialEnvironment, agent: TrialAgent) -> Attempt:
        """Work on the task. By default, the agent runs one turn."""
        return await agent.run(task, environment)

    @abstractmethod
    async def grade(
        self, task: Task, environment: TrialEnvironment, attempt: Attempt, agent: TrialAgent
    ) -> Grade:
        """Grade an attempt, after the agent's session and its processes have ended.

        To use a model as a judge, call `agent.ask`.
        """

    def extra_report_fields(self, trials: Sequence[Json], folder: Path) -> Json:
        """Fields to add to the report's JSON. This may also write files in the run's `folder`."""
        return {}

    def extra_report_lines(self, report: Json) -> Sequence[str]:
        """Lines to print above the usual report."""
        return ()
