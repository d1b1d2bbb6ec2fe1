"""Working out what Harbor doesn't tell an agent: which container is the task's, and how much time it has.

Harbor is the framework that runs Terminal-Bench. It starts each task's container with Docker Compose.
"""

import asyncio
import math
import shutil
import subprocess
import sys
import time

from harbor.agents.base import BaseAgent
from harbor.environments.base import BaseEnvironment
from harbor.environments.docker.docker import DockerEnvironment, _sanitize_docker_compose_project_name
from harbor.models.task.config import TaskConfig, TaskOS
from harbor.models.trial.config import TrialConfig

from otto.core.errors import ConfigError, OttoError
from otto.core.text import one_line
from otto.evals.harbor.container_turn import HarborContainer


def check_supported(agent: BaseAgent, environment: BaseEnvironment) -> None:
    """Raise `ConfigError` if Otto can't work on this task, or in this kind of environment."""
    if not isinstance(environment, DockerEnvironment):
        raise ConfigError(
            f"Otto can't work in a {type(environment).__name__}, as it must stream a command's input and "
            "output, and be able to stop it. Use --env docker or --env podman."
        )
    if sys.platform == "win32" or environment.task_env_config.os != TaskOS.LINUX:
        raise ConfigError(
            "Otto runs only Linux tasks under Harbor, from Linux or macOS. On Windows, use WSL."
        )
    if agent.mcp_servers or agent.skills_dir:
        raise ConfigError("Otto can't use the MCP servers or skills of a Harbor task. Leave this task out.")


async def find_container(environment: DockerEnvironment, step: int = 0) -> HarborContainer:
    """Find the task's container by the labels that Compose gave it.

    This avoids `environment.exec`, which would pass the agent's variables and API keys to the container.
    """
    started = time.monotonic()
    engine = environment.runtime().engine[0]
    program = shutil.which(engine) or engine
    labels = {"project": _sanitize_docker_compose_project_name(environment.session_id), "service": "main"}
    filters = [f"--filter=label=com.docker.compose.{name}={value}" for name, value in labels.items()]
    process = await asyncio.to_thread(
        subprocess.run, [program, "ps", "--quiet", *filters], capture_output=True, text=True, timeout=60
    )
    container_ids = process.stdout.split()
    if len(container_ids) != 1:
        raise OttoError(
            f"{engine} lists {len(container_ids)} containers for this task, not one. "
            f"{one_line(process.stderr)}"
        )
    user = environment.default_user
    limit = _agent_time_limit(environment, step)
    return HarborContainer(
        program=program,
        container=container_ids[0],
        user=None if user is None else str(user),
        workdir=environment.task_env_config.workdir,
        limit=None if limit is None else limit - (time.monotonic() - started),
    )


def _agent_time_limit(environment: BaseEnvironment, step: int) -> float | None:
    """The seconds that Harbor allows the agent, or None if there is no limit.

    This repeats Harbor's own calculation from the task's file and the trial's flags.
    """
    trial = TrialConfig.model_validate_json(environment.trial_paths.config_path.read_bytes())
    task_file = environment.environment_dir.parent / "task.toml"
    task = TaskConfig.model_validate_toml(task_file.read_text("utf-8"))
    step_seconds = task.steps[step].agent.timeout_sec if task.steps else None
    seconds = trial.agent.override_timeout_sec or step_seconds or task.agent.timeout_sec
    if not seconds:
        return None
    multiplier = trial.agent_timeout_multiplier
    if multiplier is None:
        multiplier = trial.timeout_multiplier
    return float(min(seconds, trial.agent.max_timeout_sec or math.inf) * multiplier)
