"""Reading `tasks/*/task.yaml`, and deciding which tasks and tools can run as they were meant to."""

import json
import shlex
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import yaml
from pydantic import BaseModel, Field, ValidationError

from otto.core.errors import ConfigError
from otto.core.text import byte_size, one_line

MOST_BYTES = 1024**2

SIMULATED_USER, CONTAINER, LIVE_WEB = "a simulated user", "Claw-Eval's container", "--live-web"
OTHER_PROGRAM = "a service that isn't a Python script"


class Prompt(BaseModel):
    text: str = Field(pattern=r"\S")
    attachments: list[str] = []


class ToolDefinition(BaseModel):
    name: str
    description: str
    input_schema: dict[str, Any] = {}


class Endpoint(BaseModel):
    tool_name: str
    url: str
    method: str = Field("POST", pattern="^[A-Za-z]+$")


class Service(BaseModel):
    name: str
    command: str
    port: int = Field(ge=1, le=65535)
    health_check: str
    health_check_method: str = Field("POST", pattern="^[A-Za-z]+$")
    ready_timeout: float = 10
    reset_endpoint: str | None = None
    env: dict[str, str] = {}

    @property
    def script(self) -> list[str]:
        """What follows `python`, or nothing if it is some other command."""
        words = shlex.split(self.command)
        return (
            words[1:] if words[1:] and words[0] in ("python", "python3") and words[1].endswith(".py") else []
        )

    @property
    def is_live(self) -> bool:
        return "web_real" in self.command

    def serves(self, url: str) -> bool:
        parts = urlsplit(url)
        return parts.scheme == "http" and parts.netloc in (f"localhost:{self.port}", f"127.0.0.1:{self.port}")


class Environment(BaseModel):
    timeout_seconds: float = Field(default=300, gt=0)
    fixtures: list[str] = []


class SimulatedUser(BaseModel):
    enabled: bool = False


class ClawTask(BaseModel):
    """Only what running needs. Rubrics, safety checks and solutions are never read here."""

    task_id: str = Field(min_length=1)
    prompt: Prompt
    tools: list[ToolDefinition] = []
    tool_endpoints: list[Endpoint] = []
    services: list[Service] = []
    environment: Environment = Environment()
    user_agent: SimulatedUser = SimulatedUser()
    sandbox_files: list[str] = []
    env_snapshot_files: list[str] = []
    env_snapshot_commands: list[str] = []

    def endpoint(self, tool: str) -> tuple[Service, Endpoint] | None:
        """One that no service of the task's own answers at is as good as none."""
        found = (
            (service, endpoint)
            for endpoint in reversed(self.tool_endpoints)
            for service in self.services
            if endpoint.tool_name == tool and service.serves(endpoint.url)
        )
        return next(found, None)

    @property
    def tools_without_endpoint(self) -> list[str]:
        return [tool.name for tool in self.tools if not self.endpoint(tool.name)]

    def lacks(self, live_web: bool) -> str:
        """What it needs that the run doesn't give, if anything."""
        if self.user_agent.enabled:
            return SIMULATED_USER
        files = self.sandbox_files or self.environment.fixtures
        only_in_files = files and not self.services and not self.prompt.attachments
        if self.env_snapshot_files or self.env_snapshot_commands or only_in_files:
            return CONTAINER
        if not all(service.script for service in self.services):
            return OTHER_PROGRAM
        return LIVE_WEB if not live_web and any(service.is_live for service in self.services) else ""


def read_tasks(checkout: Path) -> dict[str, ClawTask]:
    """By the name of each one's folder."""
    files = sorted(checkout.glob("tasks/*/task.yaml"))
    if not files or not (checkout / "src" / "claw_eval").is_dir():
        raise ConfigError(
            f"{checkout} lacks tasks/*/task.yaml or src/claw_eval. "
            "Name the top folder of a clone of https://github.com/claw-eval/claw-eval."
        )
    return {file.parent.name: _read(file) for file in files}


def _read(file: Path) -> ClawTask:
    try:
        if file.stat().st_size > MOST_BYTES:
            raise ValueError(f"it is over {byte_size(MOST_BYTES)}")
        data = yaml.load(file.read_text("utf-8-sig"), getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        # YAML reads an unquoted date in a schema as a date, which JSON lacks.
        definition = ClawTask.model_validate_json(json.dumps(data, default=str))
        for service in definition.services:
            shlex.split(service.command)
            for url in filter(None, (service.health_check, service.reset_endpoint)):
                if not service.serves(url):
                    raise ValueError(f"{url} is not at localhost:{service.port}, the port of {service.name}")
        for endpoint in definition.tool_endpoints:
            urlsplit(endpoint.url)
        if len({service.port for service in definition.services}) < len(definition.services):
            raise ValueError("two of its services have the same port")
        return definition
    except ValidationError as error:
        first = error.errors()[0]
        cause = f"{'.'.join(map(str, first['loc'])) or 'the file'}: {first['msg']}"
    except (OSError, ValueError, TypeError, RecursionError, yaml.YAMLError) as error:
        cause = str(error)
    raise ConfigError(f"{file} is not a usable task ({one_line(cause)}). Mend it, or move its folder away.")
