"""Harbor's side of `otto eval-terminal-bench`, in Harbor's own Python. Messages are lines of JSON.

It is sent one request. For a trial, it says when the container is ready, and holds Harbor's agent phase
open until it is sent a line. If its input ends first, it cancels the trial.
"""

import asyncio
import json
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path

from harbor.agents.base import BaseAgent
from harbor.environments.base import BaseEnvironment
from harbor.environments.factory import EnvironmentFactory
from harbor.models.agent.context import AgentContext
from harbor.models.environment_type import EnvironmentType
from harbor.models.job.config import DatasetConfig
from harbor.models.task.task import Task
from harbor.models.trial.config import AgentConfig, EnvironmentConfig, TaskConfig, TrialConfig
from harbor.tasks.client import TaskClient
from harbor.trial.trial import Trial

from otto import __version__
from otto.core.errors import ConfigError, OttoError
from otto.core.messages import Json
from otto.evals.harbor.task_info import check_supported, place_of

Say = Callable[[Json], None]

_KEPT_CHARS = 4000


class DelegatingAgent(BaseAgent):
    """It lends the container to the runner's own Otto, which is the code that the report names."""

    say: Say
    returned: asyncio.Event

    @staticmethod
    def name() -> str:
        return "otto"

    def version(self) -> str:
        return __version__

    async def setup(self, environment: BaseEnvironment) -> None:
        check_supported(self, environment)

    async def run(self, instruction: str, environment: BaseEnvironment, context: AgentContext) -> None:
        self.say({"place": asdict(await place_of(environment))})
        try:
            await self.returned.wait()
        finally:
            # Even when time is up, the tests must not arrive while Otto is there.
            await self.returned.wait()


async def survey(request: Json) -> Json:
    EnvironmentFactory.run_preflight(EnvironmentType(request["engine"]))
    if request["folder"]:
        top = Path(request["folder"])
        found = [top] if (top / "task.toml").exists() else [file.parent for file in top.glob("*/task.toml")]
    else:
        name, _, edition = request["dataset"].partition("@")
        which = {"ref" if "/" in name else "version": edition or None}
        configs = await DatasetConfig(
            name=name, registry_path=request["registry"], **which
        ).get_task_configs()
        fetched = await TaskClient().download_tasks([config.get_task_id() for config in configs])
        found = [result.path for result in fetched.results]
    return {"harbor": version("harbor"), "tasks": [_described(folder) for folder in found]}


def _described(folder: Path) -> Json:
    try:
        task = Task(folder)
    except (OSError, ValueError, RuntimeError) as error:
        raise ConfigError(f"{folder} is not a task that Harbor can read: {error}") from None
    if task.has_steps:
        raise ConfigError(f"{folder} has several steps. Leave it out, or run it with `harbor run`.")
    return {
        "name": task.name,
        "folder": str(task.task_dir),
        "instruction": task.instruction,
        "checksum": task.checksum,
        "grading_seconds": task.config.verifier.timeout_sec,
    }


async def play(request: Json, heard: asyncio.StreamReader, say: Say) -> Json:
    config = TrialConfig(
        task=TaskConfig(path=request["task"]),
        trials_dir=request["trials"],
        agent=AgentConfig(import_path="otto.evals.harbor.host:DelegatingAgent"),
        # To delete, podman-compose removes the image by force, and with it any other trial's container.
        environment=EnvironmentConfig(type=request["engine"], delete=request["engine"] != "podman"),
    )
    trial = await Trial.create(config)
    trial.agent.say, trial.agent.returned = say, asyncio.Event()
    running = asyncio.create_task(trial.run())

    async def listen() -> None:
        while await heard.readline():
            trial.agent.returned.set()
        running.cancel()
        trial.agent.returned.set()

    listening = asyncio.create_task(listen())
    result = await running
    listening.cancel()
    failure, printed = result.exception_info, trial.paths.test_stdout_path
    return {
        "rewards": result.verifier_result.rewards if result.reward_valid else None,
        "exception": failure and f"{failure.exception_type}: {failure.exception_message}",
        "output": printed.read_text("utf-8", "replace")[-_KEPT_CHARS:] if printed.is_file() else "",
    }


async def main() -> None:
    # Whatever Harbor prints goes to stderr.
    out = os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(2, 1)

    def say(message: Json) -> None:
        with suppress(BrokenPipeError):
            out.write(json.dumps(message).encode() + b"\n")

    heard = asyncio.StreamReader()
    await asyncio.get_running_loop().connect_read_pipe(lambda: asyncio.StreamReaderProtocol(heard), sys.stdin)
    request = json.loads(await heard.readline())
    try:
        say(await (play(request, heard, say) if "task" in request else survey(request)))
    except (OttoError, SystemExit) as error:
        say({"error": str(error)})
    except Exception as error:
        say({"error": f"Harbor failed with {type(error).__name__}: {error}"})


if __name__ == "__main__":
    asyncio.run(main())
