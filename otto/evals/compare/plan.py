"""The plan of an `otto eval-compare` run: its tasks, their order, its settings and its two agents.

The plan is saved and hashed before any task runs, so that it can't change later. Each agent is called an arm,
and its side is its name, "before" or "after".
"""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path

from otto.core.errors import ConfigError
from otto.core.messages import Json
from otto.evals.compare.arms import SIDES, Arm
from otto.evals.hashing import json_sha256, source_digest
from otto.evals.plan import RunPlan
from otto.evals.run_folder import FORMAT, TRIALS_FOLDER, VERSION, RunFolder, read_run_file
from otto.evals.task import Task

PLAN_FILE = "plan.json"


@dataclass(frozen=True)
class FrozenPlan:
    """A plan as it is saved in its run's folder, and its hash."""

    folder: RunFolder
    plan: Json
    sha256: str


def run_order(tasks: Sequence[Task], seed: int) -> list[list[str]]:
    """Shuffle the tasks, and return each one's id with the side that runs first.

    The arm that runs second gains from caches that the first has filled, so within each stratum the arms take
    turns to go first.
    """
    shuffled = sorted(tasks, key=lambda task: json_sha256([seed, task.id]))
    by_stratum = sorted(shuffled, key=lambda task: task.stratum)
    first_side = {task.id: SIDES[(index + seed) % 2] for index, task in enumerate(by_stratum)}
    return [[task.id, first_side[task.id]] for task in shuffled]


def freeze_plan(
    tasks: Sequence[Task], arms: Sequence[Arm], settings: Json, *, clock: datetime | None, out: Path | None
) -> FrozenPlan:
    """Save the plan of a new run, or read and check the saved plan of a run that is being continued.

    `clock` is the date and time that the arms are given as the current time. A continued run keeps the clock
    and the git commits that it started with.
    """
    package = Path(__file__).parent
    conditions = {
        "benchmark": "compare",
        "tasks": json_sha256([asdict(task) for task in tasks]),
        "order": run_order(tasks, settings["seed"]),
        "grader": source_digest([*package.iterdir(), *package.with_name("tasks").iterdir()]),
        "settings": settings,
        "clock": _format_clock(clock) if clock else None,
    }
    plan = RunPlan(tasks, conditions, subject={arm.side: arm.to_json() for arm in arms})
    folder = RunFolder.open(plan, out)
    file = folder.path / PLAN_FILE
    if not file.exists():
        if (folder.path / TRIALS_FOLDER).exists():
            raise ConfigError(f"{file} is missing, so this run can't continue. Name a new folder with --out.")
        body = conditions | {
            "key": plan.key,
            "clock": _format_clock(clock or datetime.now(UTC)),
            "arms": {arm.side: {**plan.subject[arm.side], **arm.revision()} for arm in arms},
        }
        content = {"format": FORMAT, "version": VERSION, "sha256": json_sha256(body), "plan": body}
        folder.write(PLAN_FILE, json.dumps(content, indent=1))
    saved = read_run_file(file)
    if json_sha256(saved.get("plan")) != saved.get("sha256") or saved["plan"]["key"] != plan.key:
        raise ConfigError(f"{file} has been changed since the run began. Restore it, or change --out.")
    return FrozenPlan(folder, saved["plan"], saved["sha256"])


def _format_clock(clock: datetime) -> str:
    return clock.replace(tzinfo=clock.tzinfo or UTC).isoformat(timespec="seconds")
