"""Running one turn of Otto in a container that Harbor has started.

Harbor is the framework that runs Terminal-Bench. Its engine is the program that runs containers, docker or
podman, and its verifier grades the container after the turn.
"""

import os
import shlex
import tempfile
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

from otto.evals.agent import TrialAgent
from otto.evals.task import WEB_TOOLS, Attempt, Task, TrialEnvironment

# Harbor's time limit also covers opening the session and ending its processes, so the turn's limit is shorter
# by a margin between these two values.
_MIN_MARGIN_SECONDS = 10.0
_MAX_MARGIN_SECONDS = 30.0


@dataclass(frozen=True)
class HarborContainer:
    """A task's container.

    The process that runs `host.py` sends these fields as JSON, and may have another version of Otto.
    """

    # The path of docker or podman.
    program: str
    container: str
    user: str | None = None
    workdir: str | None = None
    # How many more seconds Harbor allows the agent.
    limit: float | None = None

    @property
    def turn_seconds(self) -> float | None:
        """The time limit for Otto's turn, which ends a little before Harbor's."""
        if self.limit is None:
            return None
        margin = min(max(self.limit / 10, _MIN_MARGIN_SECONDS), _MAX_MARGIN_SECONDS)
        return max(self.limit - margin, self.limit / 2, 1.0)


async def run_turn_in_container(agent: TrialAgent, instruction: str, container: HarborContainer) -> Attempt:
    # This note tells the model how to leave a process running after the turn, for the verifier to find.
    note = files(__package__).joinpath("lasting.md").read_text("utf-8").strip()
    task = Task(container.container, f"{instruction.rstrip()}\n\n{note}", seconds=container.turn_seconds)
    with tempfile.TemporaryDirectory(prefix="otto-harbor-") as folder:
        # Otto tries `docker` first, so a wrapper of that name makes it use Harbor's engine and no other.
        wrapper = Path(folder, "docker")
        wrapper.write_text(_wrapper_script(container), "utf-8")
        wrapper.chmod(0o700)
        environ = agent.runtime.environ
        environ["PATH"] = folder + os.pathsep + environ.get("PATH", os.defpath)
        # The web tools would bypass the task's network rules, and solutions are published on the web.
        environment = TrialEnvironment(container=container.container, excluded_tools=WEB_TOOLS)
        return await agent.run(task, environment)


def _wrapper_script(container: HarborContainer) -> str:
    """A script that runs the engine, and adds the task's user and folder to each `exec`, as Harbor does."""
    flags = {"--user": container.user, "--workdir": container.workdir}
    options = shlex.join(f"{flag}={value}" for flag, value in flags.items() if value)
    return (
        "#!/bin/sh\n"
        f'if [ "$1" = exec ]; then shift; set -- exec {options} "$@"; fi\n'
        f'exec {shlex.quote(container.program)} "$@"\n'
    )
