"""One turn of Otto in a container that Harbor started."""

import os
import shlex
import tempfile
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

from otto.evals.agent import TrialAgent
from otto.evals.benchmark import WEB_TOOLS, Attempt, Task, TrialEnvironment

# Opening a session and ending its processes lie outside a turn's budget, and inside Harbor's.
_LEAST_MARGIN, _MOST_MARGIN = 10.0, 30.0


@dataclass(frozen=True)
class HarborContainer:
    """`program` is the path of docker or podman. `limit` is the seconds that Harbor allows from now."""

    program: str
    container: str
    user: str | None = None
    workdir: str | None = None
    limit: float | None = None

    @property
    def turn_seconds(self) -> float | None:
        """For Otto's turn."""
        if self.limit is None:
            return None
        margin = min(max(self.limit / 10, _LEAST_MARGIN), _MOST_MARGIN)
        return max(self.limit - margin, self.limit / 2, 1.0)


async def work(agent: TrialAgent, instruction: str, place: HarborContainer) -> Attempt:
    note = files(__package__).joinpath("lasting.md").read_text("utf-8").strip()
    task = Task(place.container, f"{instruction.rstrip()}\n\n{note}", seconds=place.turn_seconds)
    with tempfile.TemporaryDirectory(prefix="otto-harbor-") as folder:
        # Otto asks `docker` first, so under that name it reaches Harbor's engine and no other.
        command = Path(folder, "docker")
        command.write_text(_engine_script(place), "utf-8")
        command.chmod(0o700)
        environ = agent.runtime.environ
        environ["PATH"] = folder + os.pathsep + environ.get("PATH", os.defpath)
        # A vendor's search lies outside the task's network rules, and solutions are published.
        return await agent.run(task, TrialEnvironment(container=place.container, excluded_tools=WEB_TOOLS))


def _engine_script(place: HarborContainer) -> str:
    """The engine's command, with the task's user and folder added to each `exec`, as Harbor adds them."""
    given = {"--user": place.user, "--workdir": place.workdir}
    options = shlex.join(f"{flag}={value}" for flag, value in given.items() if value)
    return (
        "#!/bin/sh\n"
        f'if [ "$1" = exec ]; then shift; set -- exec {options} "$@"; fi\n'
        f'exec {shlex.quote(place.program)} "$@"\n'
    )
