"""An arm: how it is named, what it runs, and which features it has."""

import os
import re
import shlex
import shutil
import sys
import tempfile
import tomllib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from pydantic import Field

from otto.config.files import read_text
from otto.core.errors import ConfigError
from otto.core.messages import Json
from otto.core.text import one_line
from otto.evals.compare.fingerprint import (
    PROBE_SECONDS,
    CodeFingerprint,
    content_sha256,
    find_code,
    revision,
    sha256,
)
from otto.evals.compare.launch import ProcessResult, housed, launch
from otto.evals.compare.validation import Form, filled

SIDES = ("before", "after")

_PLACEHOLDER = re.compile(r"\{(prompt|prompt_file|workspace|model|model_name|clock)\}")
_BIN, _EXE = ("Scripts", ".exe") if os.name == "nt" else ("bin", "")


class Spec(Form):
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


@dataclass(frozen=True)
class Arm:
    """`flags` are those of `otto run`, for an arm that is an Otto. `files` have their SHA-256."""

    side: str
    spec: Spec
    argv: tuple[str, ...]
    code: CodeFingerprint
    otto: bool
    flags: tuple[str, ...]
    home: Path | None
    files: Mapping[Path, str]
    features: tuple[str, ...] = ()

    @property
    def template(self) -> list[str]:
        """An Otto's own flags come last, and so win."""
        if not self.otto:
            return list(self.argv)
        start, own = self.argv[: self.code.words], self.argv[self.code.words :]
        return [*start, "run", "--json", *self.flags, *own[own[:1] == ("run",) :], "-"]

    def uses(self, *names: str) -> bool:
        return any(name in names for word in self.template for name in _PLACEHOLDER.findall(word))

    def command(self, values: Mapping[str, str]) -> list[str]:
        return [_PLACEHOLDER.sub(lambda found: values[found[1]], word) for word in self.template]

    def changed(self) -> bool:
        try:
            return any(content_sha256(place) != digest for place, digest in self.files.items())
        except ConfigError:
            return True

    def record(self) -> Json:
        """`sha256` and `setup` hold no path, so two copies of one thing come out alike."""
        code = [self.files[place] for place in self.code.places]
        words = [self.files.get(Path(word), word) for word in self.template[self.code.words :]]
        env = {**self.spec.env, "PYTHONPATH": ""} if self.code.package else self.spec.env
        return {
            "command": self.template,
            "otto": self.otto,
            "sha256": sha256([code, self.code.versions]),
            "files": {str(place): digest for place, digest in self.files.items()},
            "setup": sha256([words, env, self.home and self.files[self.home]]),
            "reading": [self.spec.output, self.spec.answer],
            "variables": sorted(self.spec.env),
            "features": list(self.features),
        }

    def revision(self) -> Json:
        found = (revision(place.resolve()) for place in reversed(self.code.places))
        return next((each for each in found if each["commit"]), {"commit": None, "dirty": None})


async def read_arm(
    side: str, named: str, flags: Sequence[str], wanted: Collection[str], environ: Mapping[str, str]
) -> Arm:
    """`wanted` are the features that tasks require."""
    spec, base = _spec(named, environ)
    with tempfile.TemporaryDirectory(prefix="otto-arm-", ignore_cleanup_errors=True) as name:
        folder = Path(name)
        variables = housed(environ, folder) | spec.env
        argv = _argv(spec.command, base, variables)
        code = await find_code(argv, folder / "tmp", variables)
        arguments = [Path(word) for word in argv[code.words :] if _is_file(Path(word))]
        watched = [(base / os.path.expanduser(path)).absolute() for path in spec.watch]  # noqa: PTH111
        otto = code.package == "otto" if spec.otto is None else spec.otto
        if code.package:
            code = replace(code, places=(*watched, *code.places))
        else:
            # What an interpreter is given to run is part of the program.
            script = bool(arguments) and argv[1] == str(arguments[0])
            code = replace(code, places=(*code.places, *arguments, *watched), words=1 + script)
        home = (base / os.path.expanduser(spec.home)).absolute() if spec.home else None  # noqa: PTH111
        if home and not home.is_dir():
            raise ConfigError(f"{named}: its home, {home}, is not a folder. Make it, or leave `home` out.")
        places = (Path(argv[0]), *code.places, *arguments, *filter(None, [home]))
        files = {place: content_sha256(place) for place in places}
        arm = Arm(side, spec, tuple(argv), code, otto, tuple(flags), home, files)
        if otto and arm.uses("prompt", "prompt_file"):
            raise ConfigError(f"The {side} arm is an Otto, which is given its prompt. Leave that out.")
        return replace(arm, features=await _features(arm, wanted, base, folder / "tmp", variables))


async def _features(
    arm: Arm, wanted: Collection[str], base: Path, cwd: Path, environ: Mapping[str, str]
) -> tuple[str, ...]:
    """Only an Otto is asked for its help: another program might take `--help` for a prompt."""

    async def probe(argv: Sequence[str], *codes: int) -> ProcessResult:
        ended = await launch(argv, cwd, environ, PROBE_SECONDS)
        if ended.fault or ended.code not in codes:
            raise ConfigError(f"The {arm.side} arm's `{shlex.join(argv)}` failed. {ended.complaint}")
        return ended

    has = {feature.strip().lower() for feature in arm.spec.features}
    if arm.otto:
        usage = await probe([*arm.argv[: arm.code.words], "run", "--help"], 0)
        has |= set(re.findall(r"--[a-z][a-z-]*", usage.out))
        if lacks := [flag for flag in ("--json", *arm.flags) if flag.startswith("--") and flag not in has]:
            raise ConfigError(f"The {arm.side} arm's `otto run` has no {lacks[0]}. Use a later revision.")
    for feature, command in arm.spec.probes.items():
        if (feature := feature.strip().lower()) in wanted:
            has |= {feature} if (await probe(_argv(command, base, environ), 0, 1)).code == 0 else set()
    for feature in wanted:
        package, *inside = feature.removeprefix("module:").split(".")
        if feature.startswith("module:") and package == arm.code.package:
            module = arm.code.places[-1].joinpath(*inside)
            has |= {feature} if _is_file(module / "__init__.py") or _is_file(Path(f"{module}.py")) else set()
    return tuple(sorted(has & set(wanted)))


def _spec(named: str, environ: Mapping[str, str]) -> tuple[Spec, Path]:
    """With the folder that its relative paths start from."""
    place = Path(named).absolute()
    if named.lower().endswith(".toml") and (_is_file(place) or len(named.split()) == 1):
        if not _is_file(place):
            raise ConfigError(f"There is no file {named}. Check the path.")
        try:
            return filled(Spec, tomllib.loads(read_text(place)), named), place.parent
        except (ValueError, RecursionError) as error:
            raise ConfigError(f"{named} is not valid TOML ({error}). Correct it.") from None
    if not named.strip() or not os.path.isdir(place):  # noqa: PTH112
        return Spec(command=named), Path.cwd()
    if (place / "otto" / "__main__.py").is_file():
        python = next(filter(Path.is_file, [place / ".venv" / _BIN / f"python{_EXE}"]), sys.executable)
        inherited = filter(None, environ.get("PYTHONPATH", "").split(os.pathsep))
        path = os.pathsep.join([str(place), *(str(Path(each).absolute()) for each in inherited)])
        # Without -P, a workspace's own files would be imported first.
        return Spec(command=[str(python), "-P", "-m", "otto"], env={"PYTHONPATH": path}), place
    if (script := place / _BIN / f"otto{_EXE}").is_file():
        return Spec(command=[str(script)]), place
    # In a checkout, `otto` is both the command and a folder.
    if shutil.which(named, path=environ.get("PATH")):
        return Spec(command=[named]), Path.cwd()
    raise ConfigError(f"{named} is neither a checkout of Otto nor an environment with it. Name a command.")


def _argv(command: str | list[str], base: Path, environ: Mapping[str, str]) -> list[str]:
    """Paths become absolute, as it will run in the task's workspace."""
    try:
        escaped = command.replace("\\", "\\\\") if os.name == "nt" and isinstance(command, str) else command
        words = shlex.split(escaped) if isinstance(escaped, str) else escaped
    except ValueError as error:
        raise ConfigError(f"`{one_line(str(command))}` can't be read ({error}). Check its quotes.") from None
    if not words:
        raise ConfigError("An arm's command is empty. Name a program, a checkout or a .toml file.")
    first = os.path.expanduser(words[0])  # noqa: PTH111
    program = shutil.which(first if Path(first).name == first else base / first, path=environ.get("PATH"))
    if not program:
        raise ConfigError(f"There is no program `{one_line(first)}` that can be run. Check its path.")
    paths = (str(base / w) if re.search(r"[./\\]", w) and _is_file(base / w) else w for w in words[1:])
    return [str(Path(program).absolute()), *paths]


def _is_file(path: Path) -> bool:
    """A word of a command may be too long for a path, which `Path.is_file` takes for an error."""
    return path.is_absolute() and os.path.isfile(path)  # noqa: PTH113
