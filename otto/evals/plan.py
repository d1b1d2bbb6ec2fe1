"""What a run will do, fixed before its first call, and what makes two runs comparable."""

import hashlib
import inspect
import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import Literal

import otto
from otto.core.errors import ConfigError
from otto.core.messages import Json
from otto.core.options import Permissions
from otto.core.text import listing, one_line
from otto.evals.benchmark import Benchmark, Task

Split = Literal["dev", "holdout"]

# Of every ten tasks, about this many are held out.
HELD_OUT = 3


@dataclass(frozen=True)
class RunOptions:
    """The flags that every benchmark takes."""

    model: str | None = None
    verify: bool = True
    limit: int | None = None
    only: tuple[str, ...] = ()
    trials: int = 1
    split: Split | None = None
    max_seconds: float | None = None
    max_calls: int | None = None
    permissions: Permissions = "auto"
    jobs: int = 1
    scheduler: str | None = None
    out: Path | None = None
    retry_failures: bool = False


@dataclass(frozen=True)
class RunPlan:
    """`conditions` must match for a comparison. `subject` is what is being measured, and may differ."""

    tasks: Sequence[Task]
    conditions: Json
    subject: Json

    @property
    def fingerprint(self) -> str:
        return digest(self.conditions)

    @property
    def key(self) -> str:
        """Only a run with the same key can be resumed."""
        return digest([self.conditions, self.subject])


def make_plan(benchmark: Benchmark, choices: RunOptions, setup: Json) -> RunPlan:
    tasks = select_tasks(benchmark.load(), choices)
    settings = {
        name: getattr(choices, name)
        for name in ("trials", "split", "max_seconds", "max_calls", "permissions")
    }
    conditions = {
        "benchmark": benchmark.name,
        "tasks": digest([asdict(task) for task in tasks]),
        "grader": _grader(benchmark),
        "settings": {**settings, **benchmark.settings()},
    }
    subject = {"otto": otto.__version__, "code": code_digest(), "verify": choices.verify, **setup}
    return RunPlan(tasks, conditions, subject)


@cache
def code_digest() -> str:
    """Of the agent. A benchmark's own code is in its fingerprint."""
    package = Path(otto.__file__).parent
    return source_digest(file for file in package.rglob("*") if not file.is_relative_to(package / "evals"))


def select_tasks(tasks: Sequence[Task], choices: RunOptions) -> list[Task]:
    ids = [task.id for task in tasks]
    if len(set(ids)) < len(ids):
        twice = next(name for at, name in enumerate(ids) if name in ids[:at])
        raise ConfigError(f"Two tasks are named '{one_line(twice, 80)}'. Rename one.")
    if unknown := set(choices.only) - {*ids, *(task.group for task in tasks)}:
        raise ConfigError(f"There is no task named {listing(sorted(unknown))}. There are {listing(ids, 10)}.")
    kept = [task for task in tasks if not choices.only or {task.id, task.group} & set(choices.only)]
    kept = [task for task in kept if choices.split in (None, split_of(task.group or task.id))]
    groups = set(list(dict.fromkeys(task.group or task.id for task in kept))[: choices.limit])
    if not (kept := [task for task in kept if (task.group or task.id) in groups]):
        raise ConfigError("That leaves no task to run. Leave out --split or --task.")
    return kept


def split_of(name: str) -> Split:
    return "holdout" if int(digest(name), 16) % 10 < HELD_OUT else "dev"


def check_comparable(first: Json, second: Json) -> None:
    """Of two reports."""
    if first["fingerprint"] == second["fingerprint"]:
        return
    ours, theirs = (
        {**report["conditions"], **report["conditions"]["settings"]} for report in (first, second)
    )
    differ = [
        name for name in {**ours, **theirs} if name != "settings" and ours.get(name) != theirs.get(name)
    ]
    raise ConfigError(
        f"These reports can't be compared, as they differ in: {', '.join(differ) or 'fingerprint'}. "
        "Run both with the same tasks, grader and settings."
    )


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def source_digest(files: Iterable[Path]) -> str:
    """The same on every system, whatever line ends a checkout has."""
    found = hashlib.sha256()
    for file in sorted(files, key=Path.as_posix):
        if file.is_file() and "__pycache__" not in file.parts:
            found.update(file.name.encode() + b"\0" + file.read_bytes().replace(b"\r\n", b"\n"))
    return found.hexdigest()[:16]


def _grader(benchmark: Benchmark) -> str:
    """The adapter's own package, or its one file."""
    file = Path(inspect.getfile(type(benchmark)))
    is_package = file.parent.parent == Path(__file__).parent
    return source_digest(file.parent.rglob("*") if is_package else [file])
