"""The process that runs Harbor for `otto eval-terminal-bench`, in the Python that has Harbor.

Harbor is the framework that starts a container for each task, and grades the result. `host_client.py` starts
this process, and the two exchange lines of JSON. The first line that this process reads is a request, either
to list tasks or to run one trial. In a trial, this process takes three steps:

1. It starts the task's container, and sends the container's details as `place`.
2. It waits for any line, which means that Otto has finished. If stdin closes instead, it cancels the trial.
3. It lets Harbor grade the container, and sends the result.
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
from otto.evals.harbor.task_info import check_supported, find_container

SendMessage = Callable[[Json], None]

_MAX_VERIFIER_OUTPUT_CHARS = 4000


class DelegatingAgent(BaseAgent):
    """A Harbor agent that does no work itself. It hands the container to the Otto that started this process.

    The work must be done there, because the report names that Otto's version. The Otto that is installed
    beside Harbor may be another version.
    """

    # Harbor constructs the agent, so `run_trial` sets these afterwards.
    send: SendMessage
    otto_finished: asyncio.Event

    @staticmethod
    def name() -> str:
        return "otto"

    def version(self) -> str:
        return __version__

    async def setup(self, environment: BaseEnvironment) -> None:
        check_supported(self, environment)

    async def run(self, instruction: str, environment: BaseEnvironment, context: AgentContext) -> None:
        self.send({"place": asdict(await find_container(environment))})
        try:
            await self.otto_finished.wait()
        finally:
            # Harbor cancels this method when time is up. The method still waits, because Harbor must not copy
            # the tests into the container while Otto is still working.
            await self.otto_finished.wait()


async def list_tasks(request: Json) -> Json:
    """Check that Docker or Podman works, and describe the tasks in the request's folder or data set."""
    EnvironmentFactory.run_preflight(EnvironmentType(request["engine"]))
    if request["folder"]:
        folders = _find_task_folders(Path(request["folder"]))
    else:
        folders = await _download_dataset(request["dataset"], request["registry"])
    return {"harbor": version("harbor"), "tasks": [_describe_task(folder) for folder in folders]}


def _find_task_folders(folder: Path) -> list[Path]:
    if (folder / "task.toml").exists():
        return [folder]
    return [file.parent for file in folder.glob("*/task.toml")]


async def _download_dataset(dataset: str, registry: str | None) -> list[Path]:
    name, _, edition = dataset.partition("@")
    # For a name like `org/name`, Harbor calls the part after the `@` a ref. Otherwise it is a version.
    edition_field = "ref" if "/" in name else "version"
    config = DatasetConfig(name=name, registry_path=registry, **{edition_field: edition or None})
    task_ids = [task.get_task_id() for task in await config.get_task_configs()]
    download = await TaskClient().download_tasks(task_ids)
    return [result.path for result in download.results]


def _describe_task(folder: Path) -> Json:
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


async def run_trial(request: Json, stdin: asyncio.StreamReader, send: SendMessage) -> Json:
    """Run one Harbor trial, in which Otto does the work.

    Return its rewards, any exception, and the tests' output.
    """
    config = TrialConfig(
        task=TaskConfig(path=request["task"]),
        trials_dir=request["trials"],
        agent=AgentConfig(import_path=f"otto.evals.harbor.host:{DelegatingAgent.__name__}"),
        # With `delete`, podman-compose removes the image by force, which also removes any other trial's
        # container of that image.
        environment=EnvironmentConfig(type=request["engine"], delete=request["engine"] != "podman"),
    )
    trial = await Trial.create(config)
    otto_finished = asyncio.Event()
    trial.agent.send = send
    trial.agent.otto_finished = otto_finished
    running = asyncio.create_task(trial.run())

    async def watch_stdin() -> None:
        while await stdin.readline():
            otto_finished.set()
        running.cancel()
        otto_finished.set()

    watching = asyncio.create_task(watch_stdin())
    result = await running
    watching.cancel()
    exception = result.exception_info
    output_file = trial.paths.test_stdout_path
    output = output_file.read_text("utf-8", "replace") if output_file.is_file() else ""
    return {
        "rewards": result.verifier_result.rewards if result.reward_valid else None,
        "exception": f"{exception.exception_type}: {exception.exception_message}" if exception else None,
        "output": output[-_MAX_VERIFIER_OUTPUT_CHARS:],
    }


async def main() -> None:
    # The real stdout is kept for messages. Anything that Harbor prints goes to stderr.
    messages = os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(2, 1)

    def send(message: Json) -> None:
        with suppress(BrokenPipeError):
            messages.write(json.dumps(message).encode() + b"\n")

    stdin = asyncio.StreamReader()
    await asyncio.get_running_loop().connect_read_pipe(lambda: asyncio.StreamReaderProtocol(stdin), sys.stdin)
    request = json.loads(await stdin.readline())
    try:
        if "task" in request:
            send(await run_trial(request, stdin, send))
        else:
            send(await list_tasks(request))
    except (OttoError, SystemExit) as error:
        send({"error": str(error)})
    except Exception as error:
        send({"error": f"Harbor failed with {type(error).__name__}: {error}"})


if __name__ == "__main__":
    asyncio.run(main())
