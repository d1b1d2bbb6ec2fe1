"""Harbor's tasks on the one runner. Harbor builds each container, keeps the time and grades."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Self, cast

from otto.core.errors import ConfigError, OttoError
from otto.core.messages import Json
from otto.evals.agent import TrialAgent
from otto.evals.benchmark import Attempt, Benchmark, Grade, Task, TrialEnvironment
from otto.evals.harbor.container_turn import HarborContainer, work
from otto.evals.harbor.host_client import HostClient, hosted

# Beyond the verifier's own limit, Harbor may build a container for it, and removes those that it made.
_AROUND_GRADING_SECONDS = 1800.0


class TerminalBench(Benchmark):
    name = "terminal-bench"
    runs_commands = False

    def __init__(self, python: str, engine: str, survey: Json) -> None:
        self._python, self._engine, self._harbor = python, engine, survey["harbor"]
        self._tasks = sorted(survey["tasks"], key=lambda task: task["name"])
        self._folders = {task["name"]: task["folder"] for task in self._tasks}
        self.grading_seconds = max(task["grading_seconds"] for task in self._tasks) + _AROUND_GRADING_SECONDS

    @classmethod
    async def find(
        cls, python: str, engine: str, folder: Path | None, dataset: str | None, registry: Path | None
    ) -> Self:
        source = {
            "folder": folder and str(folder),
            "dataset": dataset,
            "registry": registry and str(registry),
        }
        async with hosted(python, {"engine": engine, **source}) as link:
            survey = await link.receive()
        if not survey["tasks"]:
            raise ConfigError(
                f"{folder or dataset} holds no task. Name a folder with a task.toml, or a folder of those."
            )
        return cls(python, engine, survey)

    def load(self) -> Sequence[Task]:
        # Whether a task calls for a change isn't stated, and a container's changes aren't tracked.
        return [
            Task(task["name"], task["instruction"], {"checksum": task["checksum"]}) for task in self._tasks
        ]

    def settings(self) -> Json:
        return {"harbor": self._harbor, "engine": self._engine}

    def hidden_paths(self) -> Sequence[Path]:
        return [Path(folder) for folder in self._folders.values()]

    @asynccontextmanager
    async def prepare(self, task: Task, folder: Path, slot: int) -> AsyncIterator[TrialEnvironment]:
        request = {"task": self._folders[task.id], "trials": str(folder), "engine": self._engine}
        async with hosted(self._python, request) as link:
            if "place" not in (message := await link.receive()):
                raise OttoError(f"Harbor couldn't set the task up. {message['exception']}")
            yield TrialEnvironment(state={"link": link, "place": HarborContainer(**message["place"])})

    async def attempt(self, task: Task, stage: TrialEnvironment, agent: TrialAgent) -> Attempt:
        place = cast(HarborContainer, stage.state["place"])
        try:
            async with asyncio.timeout(place.limit) as deadline:
                return await work(agent, task.prompt, place)
        except TimeoutError:
            if not deadline.expired():
                raise
            # Harbor grades what an agent has left when its time is up.
            return agent.last_attempt

    async def grade(self, task: Task, stage: TrialEnvironment, attempt: Attempt, agent: TrialAgent) -> Grade:
        link = cast(HostClient, stage.state["link"])
        link.send({})
        return grade_from_rewards(await link.receive())


def grade_from_rewards(result: Json) -> Grade:
    """Only full marks pass: in `reward` if the verifier gave that, or else in all that it gave."""
    if not (rewards := result["rewards"]):
        raise OttoError(f"Harbor gave no valid reward. {result['exception'] or ''}".strip())
    counted = {"reward": rewards["reward"]} if "reward" in rewards else rewards
    short = [f"{name} {value}" for name, value in counted.items() if not value >= 1]
    return Grade(not short, f"Harbor gave {', '.join(short)}." if short else "", details=result)
