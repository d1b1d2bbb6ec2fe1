"""Finding a container through the docker or podman command. Everything here blocks."""

import json
import re
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from otto.core.errors import ConfigError
from otto.core.text import one_line
from otto.execution.container import scripts
from otto.execution.shells import find_program

_ENGINES = ("docker", "podman")
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,252}")
_SECONDS = 30


@dataclass(frozen=True)
class ContainerInfo:
    """`engine` is "docker" or "podman", and `program` is where that command is.

    `programs` are those on its PATH when the session began. `mounted` are the folders of this machine
    that it can change at, above or below its working directory.
    """

    name: str
    engine: str
    engine_path: str
    workdir: Path
    home: Path
    shell: str
    programs: frozenset[str] = frozenset()
    mounted_folders: tuple[str, ...] = ()


def find_container(name: str, environ: Mapping[str, str]) -> ContainerInfo:
    if not _NAME.fullmatch(name):
        raise ConfigError(
            f'"{one_line(name, 60)}" is not a container\'s name. '
            "Give a name or id that `docker ps` or `podman ps` lists."
        )
    programs = {engine: found for engine in _ENGINES if (found := find_program(engine, environ))}
    if not programs:
        raise ConfigError("--container needs the docker or podman command, and neither is on PATH. Add one.")
    idle, failures = [], []
    for engine, program in programs.items():
        state, failure = inspect(program, name, environ)
        if state == "running":
            return _probe(name, engine, program, environ)
        if state:
            idle.append(f"The container {name} is not running. Run `{revival(engine, name, state)}` first.")
        elif "no such" not in failure.lower() or "no such file" in failure.lower():
            failures.append(f" {engine} could not be asked: {failure}")
    if idle:
        raise ConfigError(idle[0])
    listings = " or ".join(f"`{engine} ps`" for engine in programs)
    raise ConfigError(f"Found no container named {name}. Give one that {listings} lists.{''.join(failures)}")


def inspect(program: str, name: str, environ: Mapping[str, str]) -> tuple[str, str]:
    """The container's state, such as "running", or else the engine's reason for giving none."""
    output, failure = _call([program, "container", "inspect", "--format", "{{.State.Status}}", name], environ)
    return ("", failure) if failure else (output.strip(), "")


def revival(engine: str, name: str, state: str) -> str:
    return f"{engine} {'unpause' if state == 'paused' else 'start'} {name}"


def _probe(name: str, engine: str, program: str, environ: Mapping[str, str]) -> ContainerInfo:
    output, failure = _call([program, "exec", name, "sh", "-c", scripts.PROBE], environ)
    if failure or output.count("\0") != 5:
        raise ConfigError(
            f"Can't run `sh` in the container {name}. Use an image that has a POSIX shell, "
            f"or copy busybox into this one. {engine} said: {failure or one_line(output)}"
        )
    workdir, home, shell, missing, programs, _ = output.split("\0")
    if missing:
        raise ConfigError(
            f"The container {name} lacks{missing}. Use an image that has the POSIX utilities, "
            "or copy busybox into this one."
        )
    folders = Path(workdir or "/"), Path(home or "/")
    mounted = _mounted_at(folders[0], name, program, environ)
    return ContainerInfo(name, engine, program, *folders, shell, frozenset(programs.splitlines()), mounted)


def _mounted_at(workdir: Path, name: str, program: str, environ: Mapping[str, str]) -> tuple[str, ...]:
    output, _ = _call([program, "container", "inspect", "--format", "{{json .Mounts}}", name], environ)
    try:
        mounts = [one for one in json.loads(output) or () if one["Type"] == "bind" and one["RW"]]
    except (ValueError, KeyError, TypeError):
        return ()
    return tuple(
        one["Source"]
        for one in mounts
        if workdir.is_relative_to(one["Destination"])
        or (workdir != Path("/") and Path(one["Destination"]).is_relative_to(workdir))
    )


def _call(argv: list[str], environ: Mapping[str, str]) -> tuple[str, str]:
    try:
        done = subprocess.run(
            argv,
            env=environ,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_SECONDS,
            encoding="utf-8",
            errors="surrogateescape",
        )
    except subprocess.TimeoutExpired:
        return "", f"no answer in {_SECONDS} s"
    except OSError as error:
        return "", error.strerror or str(error)
    if not done.returncode:
        return done.stdout, ""
    # Docker reports a failed exec on stdout.
    said = done.stderr.strip() or done.stdout.strip() or f"exit code {done.returncode}"
    return "", one_line(said.splitlines()[-1], 300)
