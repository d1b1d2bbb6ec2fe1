"""What Harbor doesn't tell an agent: which container is the task's, and how long it has."""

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


async def place_of(environment: DockerEnvironment, step: int = 0) -> HarborContainer:
    """It never uses `environment.exec`, which would carry the agent's variables, keys and all, inside."""
    begun, engine = time.monotonic(), environment.runtime().engine[0]
    program = shutil.which(engine) or engine
    labels = {"project": _sanitize_docker_compose_project_name(environment.session_id), "service": "main"}
    filters = [f"--filter=label=com.docker.compose.{name}={value}" for name, value in labels.items()]
    listed = await asyncio.to_thread(
        subprocess.run, [program, "ps", "--quiet", *filters], capture_output=True, text=True, timeout=60
    )
    if len(found := listed.stdout.split()) != 1:
        raise OttoError(
            f"{engine} lists {len(found)} containers for this task, not one. {one_line(listed.stderr)}"
        )
    user, limit = environment.default_user, _limit(environment, step)
    return HarborContainer(
        program,
        found[0],
        None if user is None else str(user),
        environment.task_env_config.workdir,
        None if limit is None else limit - (time.monotonic() - begun),
    )


def _limit(environment: BaseEnvironment, step: int) -> float | None:
    """From the task and the trial's flags, by the rule that Harbor applies to them."""
    trial = TrialConfig.model_validate_json(environment.trial_paths.config_path.read_bytes())
    task = TaskConfig.model_validate_toml(
        (environment.environment_dir.parent / "task.toml").read_text("utf-8")
    )
    of_step = task.steps[step].agent.timeout_sec if task.steps else None
    if not (seconds := trial.agent.override_timeout_sec or of_step or task.agent.timeout_sec):
        return None
    scale = (
        trial.timeout_multiplier if trial.agent_timeout_multiplier is None else trial.agent_timeout_multiplier
    )
    return float(min(seconds, trial.agent.max_timeout_sec or math.inf) * scale)
