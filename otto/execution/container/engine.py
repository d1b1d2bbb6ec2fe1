"""Finding a running container with the docker or podman command, and learning what it offers.

The "engine" is whichever of those two commands runs the container. Every function here blocks the calling
thread.
"""

import json
import re
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from otto.core.errors import ConfigError
from otto.core.text import one_line
from otto.execution.container import scripts
from otto.execution.shells import find_program

_ENGINES = ("docker", "podman")
_CONTAINER_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,252}")
_TIMEOUT_SECONDS = 30
_PROBE_FIELD_COUNT = 5


@dataclass(frozen=True)
class ContainerInfo:
    """What Otto learned about a container when the session began."""

    name: str
    # "docker" or "podman", and the path of that command on this machine.
    engine: str
    engine_path: str
    workdir: Path
    home: Path
    # "bash" if the container has it, and otherwise "sh".
    shell: str
    # The names of the programs on its PATH.
    programs: frozenset[str] = frozenset()
    # The folders of this machine that the container can write through a mount. Only mounts at, above or below
    # its working directory are listed.
    mounted_folders: tuple[str, ...] = ()

    def exec_command(self, *argv: str) -> list[str]:
        """The command that runs `argv` in the container, and passes its own stdin on unchanged."""
        # Even with no terminal, Podman takes the byte of Ctrl+P for the start of its keys for detaching.
        return [self.engine_path, "exec", "--interactive", "--detach-keys=", self.name, *argv]


class EngineReply(NamedTuple):
    """What a docker or podman command printed. If it failed, `output` is empty and `failure` says why."""

    output: str = ""
    failure: str = ""


def find_container(name: str, environ: Mapping[str, str]) -> ContainerInfo:
    """Look for a running container with this name or id in each engine. Raises `ConfigError`."""
    if not _CONTAINER_NAME.fullmatch(name):
        raise ConfigError(
            f'"{one_line(name, 60)}" is not a container\'s name. '
            "Give a name or id that `docker ps` or `podman ps` lists."
        )
    engine_paths = {engine: path for engine in _ENGINES if (path := find_program(engine, environ))}
    if not engine_paths:
        raise ConfigError("--container needs the docker or podman command, and neither is on PATH. Add one.")
    start_commands = []
    failures = []
    for engine, engine_path in engine_paths.items():
        state, failure = container_state(engine_path, name, environ)
        if state == "running":
            return _probe_container(name, engine, engine_path, environ)
        is_unknown_name = "no such" in failure.lower() and "no such file" not in failure.lower()
        if state:
            start_commands.append(command_to_start(engine, name, state))
        elif not is_unknown_name:
            failures.append(f" {engine} could not be asked: {failure}")
    if start_commands:
        raise ConfigError(f"The container {name} is not running. Run `{start_commands[0]}` first.")
    listings = " or ".join(f"`{engine} ps`" for engine in engine_paths)
    raise ConfigError(f"Found no container named {name}. Give one that {listings} lists.{''.join(failures)}")


def container_state(engine_path: str, name: str, environ: Mapping[str, str]) -> EngineReply:
    """Ask the engine for the container's state, such as "running" or "paused"."""
    reply = _run_engine([engine_path, "container", "inspect", "--format", "{{.State.Status}}", name], environ)
    return EngineReply(reply.output.strip(), reply.failure)


def command_to_start(engine: str, name: str, state: str) -> str:
    """The command with which the user can get a container in this `state` running again."""
    verb = "unpause" if state == "paused" else "start"
    return f"{engine} {verb} {name}"


def _probe_container(name: str, engine: str, engine_path: str, environ: Mapping[str, str]) -> ContainerInfo:
    output, failure = _run_engine([engine_path, "exec", name, "sh", "-c", scripts.PROBE], environ)
    if failure or output.count("\0") != _PROBE_FIELD_COUNT:
        raise ConfigError(
            f"Can't run `sh` in the container {name}. Use an image that has a POSIX shell, "
            f"or copy busybox into this one. {engine} said: {failure or one_line(output)}"
        )
    workdir_name, home, shell, missing, programs, _ = output.split("\0")
    if missing:
        raise ConfigError(
            f"The container {name} lacks{missing}. Use an image that has the POSIX utilities, "
            "or copy busybox into this one."
        )
    workdir = Path(workdir_name or "/")
    return ContainerInfo(
        name=name,
        engine=engine,
        engine_path=engine_path,
        workdir=workdir,
        home=Path(home or "/"),
        shell=shell,
        programs=frozenset(programs.splitlines()),
        mounted_folders=_folders_mounted_around(workdir, name, engine_path, environ),
    )


def _folders_mounted_around(
    workdir: Path, name: str, engine_path: str, environ: Mapping[str, str]
) -> tuple[str, ...]:
    reply = _run_engine([engine_path, "container", "inspect", "--format", "{{json .Mounts}}", name], environ)
    try:
        mounts = [
            mount for mount in json.loads(reply.output) or () if mount["Type"] == "bind" and mount["RW"]
        ]
    except (ValueError, KeyError, TypeError):
        return ()
    return tuple(
        mount["Source"]
        for mount in mounts
        if workdir.is_relative_to(mount["Destination"])
        or (workdir != Path("/") and Path(mount["Destination"]).is_relative_to(workdir))
    )


def _run_engine(argv: list[str], environ: Mapping[str, str]) -> EngineReply:
    try:
        result = subprocess.run(
            argv,
            env=environ,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_TIMEOUT_SECONDS,
            encoding="utf-8",
            errors="surrogateescape",
        )
    except subprocess.TimeoutExpired:
        return EngineReply(failure=f"no answer in {_TIMEOUT_SECONDS} s")
    except OSError as error:
        return EngineReply(failure=error.strerror or str(error))
    if result.returncode == 0:
        return EngineReply(output=result.stdout)
    # Docker reports a failed exec on stdout.
    reason = result.stderr.strip() or result.stdout.strip() or f"exit code {result.returncode}"
    return EngineReply(failure=one_line(reason.splitlines()[-1], 300))
