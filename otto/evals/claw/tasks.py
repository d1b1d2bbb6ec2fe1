"""Reading Claw-Eval's `tasks/*/task.yaml` files, and deciding which tasks and tools Otto can run.

Claw-Eval is a benchmark whose tasks use mock web services. The fields of the pydantic classes here have the
names that its files use.
"""

import json
import shlex
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import yaml
from pydantic import BaseModel, Field, ValidationError

from otto.core.errors import ConfigError
from otto.core.text import byte_size, one_line

MAX_TASK_FILE_BYTES = 1024**2

# What a task can need that a run doesn't provide. Each completes the sentence "The task needs …".
SIMULATED_USER = "a simulated user"
CONTAINER = "Claw-Eval's container"
LIVE_WEB = "--live-web"
OTHER_PROGRAM = "a service that isn't a Python script"


class ClawPrompt(BaseModel):
    """The user's message, and the paths of the files attached to it."""

    text: str = Field(pattern=r"\S")
    attachments: list[str] = []


class ClawToolDefinition(BaseModel):
    """A tool as the model sees it."""

    name: str
    description: str
    input_schema: dict[str, Any] = {}


class ClawEndpoint(BaseModel):
    """The URL to which a tool's calls are sent."""

    tool_name: str
    url: str
    method: str = Field("POST", pattern="^[A-Za-z]+$")


class ClawService(BaseModel):
    """How to start a mock service, and how to tell that it is ready."""

    name: str
    command: str
    port: int = Field(ge=1, le=65535)
    health_check: str
    health_check_method: str = Field("POST", pattern="^[A-Za-z]+$")
    ready_timeout: float = 10
    reset_endpoint: str | None = None
    env: dict[str, str] = {}

    @property
    def script_arguments(self) -> list[str]:
        """The words after `python` in the command. It is empty unless the command runs a Python script."""
        words = shlex.split(self.command)
        runs_script = len(words) >= 2 and words[0] in ("python", "python3") and words[1].endswith(".py")
        return words[1:] if runs_script else []

    @property
    def uses_live_web(self) -> bool:
        return "web_real" in self.command

    def serves(self, url: str) -> bool:
        parts = urlsplit(url)
        return parts.scheme == "http" and parts.netloc in (f"localhost:{self.port}", f"127.0.0.1:{self.port}")


class ClawEnvironment(BaseModel):
    """A task's time limit, and the data files that it uses."""

    timeout_seconds: float = Field(default=300, gt=0)
    fixtures: list[str] = []


class ClawSimulatedUser(BaseModel):
    """Whether a second model plays the user in a conversation."""

    enabled: bool = False


class ClawTask(BaseModel):
    """The parts of a task that are needed to run it. Its rubrics, safety checks and solution are not read."""

    task_id: str = Field(min_length=1)
    prompt: ClawPrompt
    tools: list[ClawToolDefinition] = []
    tool_endpoints: list[ClawEndpoint] = []
    services: list[ClawService] = []
    environment: ClawEnvironment = ClawEnvironment()
    user_agent: ClawSimulatedUser = ClawSimulatedUser()
    sandbox_files: list[str] = []
    env_snapshot_files: list[str] = []
    env_snapshot_commands: list[str] = []

    def find_endpoint(self, tool_name: str) -> tuple[ClawService, ClawEndpoint] | None:
        """Find the service and the URL that a tool's calls go to. If the tool has several URLs, use the last.

        A URL that belongs to none of this task's services is ignored.
        """
        for endpoint in reversed(self.tool_endpoints):
            for service in self.services:
                if endpoint.tool_name == tool_name and service.serves(endpoint.url):
                    return service, endpoint
        return None

    @property
    def tools_without_endpoint(self) -> list[str]:
        return [tool.name for tool in self.tools if not self.find_endpoint(tool.name)]

    def unmet_need(self, live_web: bool) -> str:
        """What the task needs that this run doesn't provide, or "" if it can run."""
        if self.user_agent.enabled:
            return SIMULATED_USER
        has_files = self.sandbox_files or self.environment.fixtures
        # If no service or attachment gives the files to the agent, it could read them only in Claw-Eval's own
        # container.
        files_need_container = has_files and not self.services and not self.prompt.attachments
        if self.env_snapshot_files or self.env_snapshot_commands or files_need_container:
            return CONTAINER
        if not all(service.script_arguments for service in self.services):
            return OTHER_PROGRAM
        if not live_web and any(service.uses_live_web for service in self.services):
            return LIVE_WEB
        return ""


def read_tasks(checkout: Path) -> dict[str, ClawTask]:
    """Read all the tasks in a checkout. Each key is the name of a task's folder."""
    files = sorted(checkout.glob("tasks/*/task.yaml"))
    if not files or not (checkout / "src" / "claw_eval").is_dir():
        raise ConfigError(
            f"{checkout} lacks tasks/*/task.yaml or src/claw_eval. "
            "Name the top folder of a clone of https://github.com/claw-eval/claw-eval."
        )
    return {file.parent.name: _read_task(file) for file in files}


def _read_task(file: Path) -> ClawTask:
    try:
        if file.stat().st_size > MAX_TASK_FILE_BYTES:
            raise ValueError(f"it is over {byte_size(MAX_TASK_FILE_BYTES)}")
        data = yaml.load(file.read_text("utf-8-sig"), getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        # Going through JSON turns a date into text. YAML reads an unquoted date in a tool's schema as a date.
        task = ClawTask.model_validate_json(json.dumps(data, default=str))
        _check_services(task)
        return task
    except ValidationError as error:
        problem = error.errors()[0]
        cause = f"{'.'.join(map(str, problem['loc'])) or 'the file'}: {problem['msg']}"
    except (OSError, ValueError, TypeError, RecursionError, yaml.YAMLError) as error:
        cause = str(error)
    raise ConfigError(f"{file} is not a usable task ({one_line(cause)}). Fix it, or move its folder away.")


def _check_services(task: ClawTask) -> None:
    """Raise `ValueError` now for any command, URL or port that would cause a failure during a trial."""
    for service in task.services:
        # This raises if the command's quotes don't match.
        shlex.split(service.command)
        for url in (service.health_check, service.reset_endpoint):
            if url and not service.serves(url):
                raise ValueError(f"{url} is not at localhost:{service.port}, the port of {service.name}")
    for endpoint in task.tool_endpoints:
        # This raises if the URL is malformed.
        urlsplit(endpoint.url)
    if len({service.port for service in task.services}) < len(task.services):
        raise ValueError("two of its services have the same port")
