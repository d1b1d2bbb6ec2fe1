"""The plan of a benchmark run: which tasks it has, and its fingerprint.

The fingerprint is a hash of the tasks, the grader and the limits. Two runs can be compared only if they have
the same fingerprint.
"""

import inspect
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path

import otto
from otto.core.errors import ConfigError
from otto.core.messages import Json
from otto.core.text import listing, one_line
from otto.evals.benchmark import Benchmark
from otto.evals.hashing import short_digest, source_digest
from otto.evals.options import RunOptions, Split
from otto.evals.task import Task

# Tasks are divided into two splits: "dev", on which Otto learns lessons, and "holdout", on which it uses
# those lessons but learns no new ones. About this many of every ten tasks are in "holdout".
HOLDOUT_IN_TEN = 3


@dataclass(frozen=True)
class RunPlan:
    """What a run will do. It is fixed before the first model call."""

    tasks: Sequence[Task]
    # What two runs must have in common to be compared: the tasks, the grader and the limits.
    conditions: Json
    # What is being measured, and so may differ between them: Otto's code, its models and its settings.
    subject: Json

    @property
    def fingerprint(self) -> str:
        return short_digest(self.conditions)

    @property
    def key(self) -> str:
        """A hash of the whole plan. An unfinished run can be continued only by a plan with the same key."""
        return short_digest([self.conditions, self.subject])


def make_plan(benchmark: Benchmark, options: RunOptions, agent_config: Json) -> RunPlan:
    """Load and select the tasks.

    `agent_config` has the agent's models and settings, which go into the plan's `subject`.
    """
    tasks = select_tasks(benchmark.load(), options)
    conditions = {
        "benchmark": benchmark.name,
        "tasks": short_digest([asdict(task) for task in tasks]),
        "grader": _benchmark_code_digest(benchmark),
        "settings": {
            "trials": options.trials,
            "split": options.split,
            "max_seconds": options.max_seconds,
            "max_calls": options.max_calls,
            "permissions": options.permissions,
            **benchmark.settings(),
        },
    }
    subject = {
        "otto": otto.__version__,
        "code": agent_code_digest(),
        "verify": options.verify,
        **agent_config,
    }
    return RunPlan(tasks, conditions, subject)


@cache
def agent_code_digest() -> str:
    """A hash of Otto's files, without `evals`. A benchmark's own code is in the fingerprint instead."""
    package = Path(otto.__file__).parent
    return source_digest(file for file in package.rglob("*") if not file.is_relative_to(package / "evals"))


def select_tasks(tasks: Sequence[Task], options: RunOptions) -> list[Task]:
    """Apply --task, --split and --limit. For --limit, a group of tasks counts as one."""
    _check_ids(tasks, options.only)
    selected = list(tasks)
    if options.only:
        selected = [task for task in selected if task.id in options.only or task.group in options.only]
    if options.split:
        selected = [task for task in selected if split_of(_group_of(task)) == options.split]
    groups = list(dict.fromkeys(map(_group_of, selected)))
    groups_within_limit = set(groups[: options.limit])
    selected = [task for task in selected if _group_of(task) in groups_within_limit]
    if not selected:
        raise ConfigError("No task matches these options. Leave out --split or --task.")
    return selected


def split_of(name: str) -> Split:
    """The split that a task or a group is in. It depends only on the name, so it never changes."""
    return "holdout" if int(short_digest(name), 16) % 10 < HOLDOUT_IN_TEN else "dev"


def check_comparable(first_report: Json, second_report: Json) -> None:
    """Raise a `ConfigError` that names the differences, unless the reports have the same fingerprint."""
    if first_report["fingerprint"] == second_report["fingerprint"]:
        return
    differences = differing_keys(_flat_conditions(first_report), _flat_conditions(second_report))
    raise ConfigError(
        f"These reports can't be compared, as they differ in: {', '.join(differences) or 'fingerprint'}. "
        "Run both with the same tasks, grader and settings."
    )


def differing_keys(first: Json, second: Json) -> list[str]:
    return [key for key in {**first, **second} if first.get(key) != second.get(key)]


def _flat_conditions(report: Json) -> Json:
    """A report's conditions, with each setting as a key of its own."""
    conditions = {**report["conditions"]}
    settings = conditions.pop("settings")
    return {**conditions, **settings}


def _check_ids(tasks: Sequence[Task], requested: Sequence[str]) -> None:
    """Raise if two tasks have the same id, or if a requested name is neither a task nor a group."""
    ids: set[str] = set()
    for task in tasks:
        if task.id in ids:
            raise ConfigError(f"Two tasks are named '{one_line(task.id, 80)}'. Rename one.")
        ids.add(task.id)
    if unknown := set(requested) - ids - {task.group for task in tasks}:
        known = listing([task.id for task in tasks], 10)
        raise ConfigError(f"There is no task named {listing(sorted(unknown))}. The tasks are {known}.")


def _group_of(task: Task) -> str:
    return task.group or task.id


def _benchmark_code_digest(benchmark: Benchmark) -> str:
    """A hash of the benchmark's sub-package of `evals`, or of its one file if it has no sub-package."""
    file = Path(inspect.getfile(type(benchmark)))
    has_own_package = file.parent.parent == Path(__file__).parent
    return source_digest(file.parent.rglob("*") if has_own_package else [file])
