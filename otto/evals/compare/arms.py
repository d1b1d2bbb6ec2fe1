"""An arm, which is one of the two agents that `otto eval-compare` compares: its command, code and features.

A feature is a named ability, such as "web", that a task can require. A row is one arm's run on one task.
"""

import re
import shlex
import tempfile
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from otto.core.errors import ConfigError
from otto.core.messages import Json
from otto.evals.compare.arm_spec import (
    ArmSpec,
    is_absolute_file,
    read_arm_spec,
    resolve_command,
    resolve_path,
)
from otto.evals.compare.fingerprint import (
    PROBE_SECONDS,
    CodeFingerprint,
    content_sha256,
    find_code,
    git_revision,
)
from otto.evals.compare.launch import ProcessResult, isolated_environ, launch
from otto.evals.hashing import json_sha256

SIDES = ("before", "after")

_PLACEHOLDER = re.compile(r"\{(prompt|prompt_file|workspace|model|model_name|clock)\}")
_MODULE_FEATURE_PREFIX = "module:"


@dataclass(frozen=True)
class Arm:
    """One agent in a comparison, ready to run."""

    # This is "before" or "after".
    side: str
    spec: ArmSpec
    # The spec's command, split into words and with absolute paths.
    argv: tuple[str, ...]
    code: CodeFingerprint
    is_otto: bool
    # The flags that `otto run` is given, if the arm is a version of Otto.
    otto_flags: tuple[str, ...]
    # A folder that is copied to be the arm's home folder in each row.
    home: Path | None
    # The SHA-256 of each file and folder that the arm depends on, from before the run.
    hashes: Mapping[Path, str]
    # The features that the arm has, of those that the tasks require.
    features: tuple[str, ...] = ()

    @property
    def command_template(self) -> list[str]:
        """The whole command, with placeholders such as `{prompt}` still in it."""
        if not self.is_otto:
            return list(self.argv)
        program = self.argv[: self.code.program_words]
        arm_flags = self.argv[self.code.program_words :]
        if arm_flags[:1] == ("run",):
            arm_flags = arm_flags[1:]
        # The arm's own flags come last, so that they override the comparison's.
        return [*program, "run", "--json", *self.otto_flags, *arm_flags, "-"]

    @property
    def takes_prompt(self) -> bool:
        """Whether the command has a placeholder for the prompt. If it has none, the prompt goes to stdin."""
        return self._has_placeholder("prompt", "prompt_file")

    @property
    def takes_model(self) -> bool:
        return self._has_placeholder("model", "model_name")

    def command(self, values: Mapping[str, str]) -> list[str]:
        """The command with each placeholder replaced by its value."""
        return [_PLACEHOLDER.sub(lambda match: values[match[1]], word) for word in self.command_template]

    def has_changed(self) -> bool:
        """Whether any of the arm's files differs from when the comparison was planned."""
        try:
            return any(content_sha256(path) != sha256 for path, sha256 in self.hashes.items())
        except ConfigError:
            return True

    def to_json(self) -> Json:
        """The arm's record in the comparison's saved plan.

        `sha256` identifies its code, and `setup` its arguments, variables and home. Neither depends on where
        the files are, so two copies of one agent have the same values.
        """
        code_hashes = [self.hashes[path] for path in self.code.paths]
        arguments = self.command_template[self.code.program_words :]
        arguments_without_paths = [self.hashes.get(Path(word), word) for word in arguments]
        env = {**self.spec.env, "PYTHONPATH": ""} if self.code.package else self.spec.env
        home_hash = self.hashes[self.home] if self.home else None
        return {
            "command": self.command_template,
            "otto": self.is_otto,
            "sha256": json_sha256([code_hashes, self.code.versions]),
            "files": {str(path): sha256 for path, sha256 in self.hashes.items()},
            "setup": json_sha256([arguments_without_paths, env, home_hash]),
            "reading": [self.spec.output, self.spec.answer],
            "variables": sorted(self.spec.env),
            "features": list(self.features),
        }

    def revision(self) -> Json:
        """The git commit of the arm's code, and whether the code has uncommitted changes."""
        for path in reversed(self.code.paths):
            if revision := git_revision(path.resolve()):
                return revision
        return {"commit": None, "dirty": None}

    def _has_placeholder(self, *names: str) -> bool:
        return any(name in names for word in self.command_template for name in _PLACEHOLDER.findall(word))


async def read_arm(
    side: str,
    argument: str,
    *,
    otto_flags: Sequence[str],
    required_features: Collection[str],
    environ: Mapping[str, str],
) -> Arm:
    """Find and hash the code of the arm that a command-line argument names, and test for its features."""
    spec, base = read_arm_spec(argument, environ)
    with tempfile.TemporaryDirectory(prefix="otto-arm-", ignore_cleanup_errors=True) as temporary:
        variables = isolated_environ(environ, Path(temporary)) | spec.env
        cwd = Path(temporary, "tmp")
        argv = resolve_command(spec.command, base, variables)
        code = await find_code(argv, cwd, variables)
        file_arguments = [Path(word) for word in argv[code.program_words :] if is_absolute_file(Path(word))]
        watched = [resolve_path(path, base) for path in spec.watch]
        if code.package:
            code = replace(code, paths=(*watched, *code.paths))
        else:
            # In a command such as `node agent.js`, the script is part of the program.
            runs_script = bool(file_arguments) and argv[1] == str(file_arguments[0])
            paths = (*code.paths, *file_arguments, *watched)
            code = replace(code, paths=paths, program_words=2 if runs_script else 1)
        home = resolve_path(spec.home, base) if spec.home else None
        if home and not home.is_dir():
            raise ConfigError(f"{argument}: its home, {home}, is not a folder. Make it, or leave `home` out.")
        hashed_paths = [Path(argv[0]), *code.paths, *file_arguments]
        if home:
            hashed_paths.append(home)
        arm = Arm(
            side=side,
            spec=spec,
            argv=tuple(argv),
            code=code,
            is_otto=code.package == "otto" if spec.otto is None else spec.otto,
            otto_flags=tuple(otto_flags),
            home=home,
            hashes={path: content_sha256(path) for path in hashed_paths},
        )
        if arm.is_otto and arm.takes_prompt:
            raise ConfigError(
                f"The {side} arm is an Otto, which gets its prompt on stdin. "
                "Remove {prompt} or {prompt_file} from its command."
            )
        features = await _find_features(arm, required_features, base=base, cwd=cwd, environ=variables)
        return replace(arm, features=features)


async def _find_features(
    arm: Arm, required: Collection[str], *, base: Path, cwd: Path, environ: Mapping[str, str]
) -> tuple[str, ...]:
    """Which of the `required` features the arm has.

    An arm has a feature if its spec lists it, or if the spec's command for it in `probes` exits with 0. A
    feature can also name a flag that the arm's `otto run` has, or a module in the arm's package.
    """

    async def probe(argv: Sequence[str], ok_codes: Sequence[int]) -> ProcessResult:
        result = await launch(argv, cwd, environ, PROBE_SECONDS)
        if result.fault or result.code not in ok_codes:
            raise ConfigError(f"The {arm.side} arm's `{shlex.join(argv)}` failed. {result.failure_reason}")
        return result

    features = {feature.strip().lower() for feature in arm.spec.features}
    # Only a version of Otto is run with `--help`, because another agent might take that as a prompt.
    if arm.is_otto:
        usage = await probe([*arm.argv[: arm.code.program_words], "run", "--help"], ok_codes=[0])
        features.update(re.findall(r"--[a-z][a-z-]*", usage.out))
        for flag in ("--json", *arm.otto_flags):
            if flag.startswith("--") and flag not in features:
                raise ConfigError(f"The {arm.side} arm's `otto run` has no {flag}. Use a later revision.")
    for name, command in arm.spec.probes.items():
        feature = name.strip().lower()
        if feature in required:
            result = await probe(resolve_command(command, base, environ), ok_codes=[0, 1])
            if result.code == 0:
                features.add(feature)
    return tuple(
        sorted({feature for feature in required if feature in features or _has_module(arm, feature)})
    )


def _has_module(arm: Arm, feature: str) -> bool:
    """Whether `feature` is like `module:otto.search`, and the arm's package has that module."""
    if not feature.startswith(_MODULE_FEATURE_PREFIX):
        return False
    package, *submodules = feature.removeprefix(_MODULE_FEATURE_PREFIX).split(".")
    if package != arm.code.package:
        return False
    module = arm.code.paths[-1].joinpath(*submodules)
    return is_absolute_file(module / "__init__.py") or is_absolute_file(Path(f"{module}.py"))
