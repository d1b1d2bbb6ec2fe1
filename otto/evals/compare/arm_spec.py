"""Turning an argument of `otto eval-compare` into the command that runs an arm.

An arm is one of the two agents being compared. The argument is a .toml file, a checkout of Otto, a virtual
environment with Otto, or a command line.
"""

import os
import re
import shlex
import shutil
import sys
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from pydantic import Field

from otto.config.files import read_text
from otto.core.errors import ConfigError
from otto.core.text import one_line
from otto.evals.compare.validation import UserRecord, validate_record

_SCRIPTS_FOLDER = "Scripts" if os.name == "nt" else "bin"
_PROGRAM_SUFFIX = ".exe" if os.name == "nt" else ""


class ArmSpec(UserRecord):
    """How to run an arm, as its .toml file gives it. docs/reference/eval-compare.md explains the fields."""

    version: Literal[1] = Field(default=1, description="1, or this Otto is too old for the file")
    command: str | list[str] = Field(description="a command line, or a list of its words")
    otto: bool | None = Field(default=None, description="true or false")
    output: Literal["auto", "text", "json"] = Field(default="auto", description='"auto", "text" or "json"')
    answer: str = Field(default="", description='the path of a JSON field, such as "message.text"')
    env: dict[str, str] = Field(default={}, description="a table of variables, with text for values")
    home: str = Field(default="", description="the path of a folder")
    watch: list[str] = Field(default=[], description="a list of paths")
    features: list[str] = Field(default=[], description="a list of names")
    probes: dict[str, str] = Field(default={}, description="a table of features and command lines")


def read_arm_spec(argument: str, environ: Mapping[str, str]) -> tuple[ArmSpec, Path]:
    """Return the arm's spec, and the folder that the spec's relative paths start from."""
    path = Path(argument).absolute()
    # A command line can end in ".toml" too, but it has several words.
    if argument.lower().endswith(".toml") and (is_absolute_file(path) or len(argument.split()) == 1):
        return _read_spec_file(path, argument), path.parent
    if not argument.strip() or not os.path.isdir(path):  # noqa: PTH112
        return ArmSpec(command=argument), Path.cwd()
    if (path / "otto" / "__main__.py").is_file():
        return _checkout_spec(path, environ), path
    installed_otto = path / _SCRIPTS_FOLDER / f"otto{_PROGRAM_SUFFIX}"
    if installed_otto.is_file():
        return ArmSpec(command=[str(installed_otto)]), path
    # Inside a checkout, `otto` is the name of both a folder and a command.
    if shutil.which(argument, path=environ.get("PATH")):
        return ArmSpec(command=[argument]), Path.cwd()
    raise ConfigError(f"{argument} is neither a checkout of Otto nor an environment with it. Name a command.")


def resolve_command(command: str | list[str], base: Path, environ: Mapping[str, str]) -> list[str]:
    """Split a command into words, and make its paths absolute, because it will run in a task's workspace."""
    words = _split_command(command) if isinstance(command, str) else command
    if not words:
        raise ConfigError("An arm's command is empty. Name a program, a checkout or a .toml file.")
    name = os.path.expanduser(words[0])  # noqa: PTH111
    is_bare_name = Path(name).name == name
    program = shutil.which(name if is_bare_name else base / name, path=environ.get("PATH"))
    if not program:
        raise ConfigError(f"There is no program `{one_line(name)}` that can be run. Check its path.")
    return [str(Path(program).absolute()), *(_absolute_if_file(word, base) for word in words[1:])]


def resolve_path(path: str, base: Path) -> Path:
    """The absolute form of a path in a spec."""
    # `Path.expanduser` would raise for an unknown user.
    return (base / os.path.expanduser(path)).absolute()  # noqa: PTH111


def is_absolute_file(path: Path) -> bool:
    # A word of a command may be too long to be a path, and `Path.is_file` would then raise.
    return path.is_absolute() and os.path.isfile(path)  # noqa: PTH113


def _read_spec_file(path: Path, argument: str) -> ArmSpec:
    if not is_absolute_file(path):
        raise ConfigError(f"There is no file {argument}. Check the path.")
    try:
        return validate_record(ArmSpec, tomllib.loads(read_text(path)), argument)
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{argument} is not valid TOML ({error}). Correct it.") from None


def _checkout_spec(checkout: Path, environ: Mapping[str, str]) -> ArmSpec:
    """The spec that runs a checkout's code with the Python in its `.venv`, or else with this Python."""
    venv_python = checkout / ".venv" / _SCRIPTS_FOLDER / f"python{_PROGRAM_SUFFIX}"
    python = str(venv_python) if venv_python.is_file() else sys.executable
    inherited = [path for path in environ.get("PYTHONPATH", "").split(os.pathsep) if path]
    python_path = os.pathsep.join([str(checkout), *(str(Path(path).absolute()) for path in inherited)])
    # Without -P, files in the task's workspace would be imported in place of Otto's.
    return ArmSpec(command=[python, "-P", "-m", "otto"], env={"PYTHONPATH": python_path})


def _split_command(command: str) -> list[str]:
    # On Windows a backslash is part of a path, and must not escape the next character.
    escaped = command.replace("\\", "\\\\") if os.name == "nt" else command
    try:
        return shlex.split(escaped)
    except ValueError as error:
        raise ConfigError(f"`{one_line(command)}` can't be read ({error}). Check its quotes.") from None


def _absolute_if_file(word: str, base: Path) -> str:
    looks_like_path = re.search(r"[./\\]", word)
    return str(base / word) if looks_like_path and is_absolute_file(base / word) else word
