"""The plan of a comparison, written and hashed before its first call."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path

from otto.core.errors import ConfigError
from otto.core.messages import Json
from otto.evals.benchmark import Task
from otto.evals.compare.arms import SIDES, Arm
from otto.evals.compare.fingerprint import sha256
from otto.evals.plan import RunPlan, source_digest
from otto.evals.run_folder import FORMAT, VERSION, RunFolder, read_json

PLAN = "plan.json"


@dataclass(frozen=True)
class FrozenPlan:
    results: RunFolder
    plan: Json
    sha256: str


def run_order(tasks: Sequence[Task], seed: int) -> list[list[str]]:
    """Each task with the arm that goes first: by turns within a stratum, as the second finds caches warm."""
    shuffled = sorted(tasks, key=lambda task: sha256([seed, task.id]))
    turns = sorted(shuffled, key=lambda task: task.stratum)
    first = {task.id: SIDES[(at + seed) % 2] for at, task in enumerate(turns)}
    return [[task.id, first[task.id]] for task in shuffled]


def freeze(
    tasks: Sequence[Task], arms: Sequence[Arm], settings: Json, clock: datetime | None, out: Path | None
) -> FrozenPlan:
    """A run that goes on keeps the clock and the commits that it began with."""
    package = Path(__file__).parent
    conditions = {
        "benchmark": "compare",
        "tasks": sha256([asdict(task) for task in tasks]),
        "order": run_order(tasks, settings["seed"]),
        "grader": source_digest([*package.iterdir(), *package.with_name("tasks").iterdir()]),
        "settings": settings,
        "clock": clock and _written(clock),
    }
    plan = RunPlan(tasks, conditions, {arm.side: arm.record() for arm in arms})
    results = RunFolder.open(plan, out)
    if not (file := results.folder / PLAN).exists():
        if (results.folder / "trials").exists():
            raise ConfigError(f"{file} is gone, so the run can't go on as it began. Change --out.")
        body = conditions | {
            "key": plan.key,
            "clock": _written(clock or datetime.now(UTC)),
            "arms": {arm.side: {**plan.subject[arm.side], **arm.revision()} for arm in arms},
        }
        heading = {"format": FORMAT, "version": VERSION, "sha256": sha256(body)}
        results.write(PLAN, json.dumps(heading | {"plan": body}, indent=1))
    saved = read_json(file)
    if sha256(saved.get("plan")) != saved.get("sha256") or saved["plan"]["key"] != plan.key:
        raise ConfigError(f"{file} has been changed since the run began. Restore it, or change --out.")
    return FrozenPlan(results, saved["plan"], saved["sha256"])


def _written(clock: datetime) -> str:
    return clock.replace(tzinfo=clock.tzinfo or UTC).isoformat(timespec="seconds")
