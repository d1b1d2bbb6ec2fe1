"""The benchmark behind `otto eval-terminal-bench`.

It uses the Harbor framework, which builds a container for each task and grades the result. Harbor runs in a
separate process, called the host. Harbor's grader is called the verifier, and its scores are called rewards.
"""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from otto.core.errors import ConfigError, OttoError
from otto.core.messages import Json
from otto.evals.agent import TrialAgent
from otto.evals.benchmark import Benchmark
from otto.evals.harbor.container_turn import HarborContainer, run_turn_in_container
from otto.evals.harbor.host_client import HostClient, start_host
from otto.evals.task import Attempt, Grade, Task, TrialEnvironment

# The time that grading may take beyond the verifier's own limit. Harbor may have to build a container for
# the verifier, and it then removes the containers that it made.
_GRADING_OVERHEAD_SECONDS = 1800.0


@dataclass(frozen=True)
class _HarborTrial:
    """The process that runs Harbor for one trial, and the container that it has started."""

    host: HostClient
    container: HarborContainer


class TerminalBench(Benchmark):
    """Harbor's tasks, run by Otto's runner. Make one with `find`."""

    name = "terminal-bench"
    runs_commands = False

    def __init__(self, python: str, engine: str, task_list: Json) -> None:
        self._python = python
        self._engine = engine
        self._harbor_version = task_list["harbor"]
        self._tasks = sorted(task_list["tasks"], key=lambda task: task["name"])
        self._folder_by_task = {task["name"]: task["folder"] for task in self._tasks}
        longest_verifier = max(task["grading_seconds"] for task in self._tasks)
        self.grading_seconds = longest_verifier + _GRADING_OVERHEAD_SECONDS

    @classmethod
    async def find(
        cls, python: str, engine: str, folder: Path | None, dataset: str | None, registry: Path | None
    ) -> Self:
        """Make the benchmark from the tasks in `folder`, or else download the tasks of `dataset`.

        `python` is a Python that has Harbor installed, and `engine` is "docker" or "podman".
        """
        request = {
            "engine": engine,
            "folder": str(folder) if folder else None,
            "dataset": dataset,
            "registry": str(registry) if registry else None,
        }
        async with start_host(python, request) as host:
            task_list = await host.receive()
        if not task_list["tasks"]:
            raise ConfigError(
                f"{folder or dataset} holds no task. Name a folder with a task.toml, or a folder of those."
            )
        return cls(python, engine, task_list)

    def load(self) -> Sequence[Task]:
        # `needs_change` stays False, as these tasks don't state it and a container's changes aren't tracked.
        return [
            Task(task["name"], task["instruction"], {"checksum": task["checksum"]}) for task in self._tasks
        ]

    def settings(self) -> Json:
        return {"harbor": self._harbor_version, "engine": self._engine}

    def hidden_paths(self) -> Sequence[Path]:
        return [Path(folder) for folder in self._folder_by_task.values()]

    @asynccontextmanager
    async def prepare(self, task: Task, folder: Path, slot: int) -> AsyncIterator[TrialEnvironment]:
        request = {"task": self._folder_by_task[task.id], "trials": str(folder), "engine": self._engine}
        async with start_host(self._python, request) as host:
            message = await host.receive()
            if "place" not in message:
                raise OttoError(f"Harbor couldn't set the task up. {message['exception']}")
            yield TrialEnvironment(state=_HarborTrial(host, HarborContainer(**message["place"])))

    async def attempt(self, task: Task, environment: TrialEnvironment, agent: TrialAgent) -> Attempt:
        container = environment.state_as(_HarborTrial).container
        try:
            async with asyncio.timeout(container.limit) as deadline:
                return await run_turn_in_container(agent, task.prompt, container)
        except TimeoutError:
            if not deadline.expired():
                raise
            # When an agent's time is up, Harbor still grades what it has done so far.
            return agent.last_attempt

    async def grade(
        self, task: Task, environment: TrialEnvironment, attempt: Attempt, agent: TrialAgent
    ) -> Grade:
        host = environment.state_as(_HarborTrial).host
        # Any message tells the host that the agent has finished.
        host.send({})
        return grade_from_rewards(await host.receive())


def grade_from_rewards(result: Json) -> Grade:
    """Turn Harbor's result into a grade, which passes only if every reward is at least 1.

    If the verifier gave a reward named `reward`, only that one counts.
    """
    rewards = result["rewards"]
    if not rewards:
        raise OttoError(f"Harbor gave no valid reward. {result['exception'] or ''}".strip())
    counted = {"reward": rewards["reward"]} if "reward" in rewards else rewards
    # `not value >= 1` is also true for NaN, which `value < 1` is not.
    too_low = [f"{name} {value}" for name, value in counted.items() if not value >= 1]
    if too_low:
        return Grade(False, f"Harbor gave {', '.join(too_low)}.", details=result)
    return Grade(True, details=result)
