"""A comparison from start to report."""

import asyncio
import json
import shutil
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from fractions import Fraction
from pathlib import Path
from typing import Self

from otto.config.config import Config
from otto.config.home import Home
from otto.core.errors import ConfigError
from otto.core.messages import Json
from otto.core.text import listing, plural
from otto.evals.benchmark import Task
from otto.evals.compare.answers import CORRECT, FAILURE, MISSING, OUTCOMES, UNSUPPORTED
from otto.evals.compare.arms import SIDES, Arm, read_arm
from otto.evals.compare.fingerprint import sha256
from otto.evals.compare.launch import veil
from otto.evals.compare.pairs import Pair, paired_tables
from otto.evals.compare.plan import FrozenPlan, freeze
from otto.evals.compare.questions import read_questions
from otto.evals.compare.row_runner import RowRunner, blank
from otto.evals.isolated_home import PortableConfig
from otto.evals.plan import RunOptions, select_tasks
from otto.evals.run_folder import REPORT_FILE, RESULTS_ROOT
from otto.evals.tasks.benchmark import FolderBenchmark
from otto.evals.tasks.folders import SUITE, find_task_folders
from otto.evals.tasks.scripts import available_sandbox
from otto.masking.known_secrets import SecretValues, with_more_secrets
from otto.masking.masker import mask_body
from otto.masking.variables import secrets_in_variables

FORMAT, VERSION = "otto-eval-compare", 1
PARTIAL = "partial.json"

# Other agents have keys that Otto doesn't know by name.


@dataclass(frozen=True)
class ComparisonOptions:
    """`same` allows two arms that are the same."""

    arms: tuple[str, str]
    sources: tuple[Path, ...] = ()
    run_options: RunOptions = field(default_factory=RunOptions)
    seed: int = 0
    clock: datetime | None = None
    allow_same: bool = False


@dataclass
class Comparison:
    """`changed` names the arms whose files are no longer those of the plan."""

    wishes: ComparisonOptions
    environ: Mapping[str, str]
    tasks: Mapping[str, Task]
    folders: FolderBenchmark
    arms: Mapping[str, Arm]
    setup: PortableConfig
    secrets: SecretValues
    bwrap: str | None
    frozen_plan: FrozenPlan
    changed_sides: list[str] = field(default_factory=list)

    @classmethod
    async def plan(cls, wishes: ComparisonOptions, environ: Mapping[str, str]) -> Self:
        choices, files = wishes.run_options, [place for place in wishes.sources if not place.is_dir()]
        named = [place for place in wishes.sources if place.is_dir()]
        found = find_task_folders(named) if named or not files else []
        folders = FolderBenchmark(tuple(found), choices.permissions != "full")
        tasks = select_tasks(
            [*folders.load(), *(task for file in files for task in read_questions(file))], choices
        )
        sandbox = available_sandbox().name
        if found and folders.confined and sandbox == "none":
            raise ConfigError(
                "There is no sandbox here for the checkers. Install bubblewrap; or, on a throwaway machine, "
                "pass --permissions full."
            )
        flags = ["--permissions", choices.permissions, *["--no-verify"] * (not choices.verify)]
        flags += ["--model", choices.model] if choices.model else []
        wanted = {feature for task in tasks for feature in task.data.get("requires", ())}
        sides = zip(SIDES, wishes.arms, strict=True)
        arms = {side: await read_arm(side, name, flags, wanted, environ) for side, name in sides}
        _check_arms(arms, wishes)
        setup = PortableConfig.read(environ)
        secrets = Config.load(Home.locate(environ), environ).secrets.values
        variables = (item for arm in arms.values() for item in arm.spec.env.items())
        secrets = with_more_secrets(secrets, secrets_in_variables(variables))
        bwrap = shutil.which("bwrap", path=environ.get("PATH")) if sandbox == "bubblewrap" else None
        settings = {
            **{name: getattr(choices, name) for name in ("model", "verify", "permissions", "max_seconds")},
            "seed": wishes.seed,
            "hidden": bool(bwrap),
            "otto": dict(setup.settings),
            "routes": sha256([setup.routes, setup.prices, setup.accepted]),
        }
        frozen = freeze(tasks, list(arms.values()), settings, wishes.clock, choices.out)
        return cls(wishes, environ, {t.id: t for t in tasks}, folders, arms, setup, secrets, bwrap, frozen)

    async def run(self, progress: Callable[[Sequence[Json], int], None]) -> None:
        """Both arms are hashed again after each row, and a row that saw a change is not kept."""
        rows, choices = self._rows(), self.wishes.run_options
        done = [row for row in rows if row["outcome"] != MISSING]
        progress(done, len(rows))
        with tempfile.TemporaryDirectory(prefix="otto-eval-models-") as models:
            given = (self.frozen_plan.plan["clock"], choices.model or "", choices.max_seconds)
            player = RowRunner(
                self.folders, self.setup, self.environ, self.secrets, self._veil(), Path(models), *given
            )
            for row in (row for row in rows if row["outcome"] == MISSING):
                played = await player.play(self.arms[row["arm"]], self.tasks[row["task"]])
                self.changed_sides = [
                    side for side in SIDES if await asyncio.to_thread(self.arms[side].changed)
                ]
                if self.changed_sides:
                    return
                done.append(
                    {**self.frozen_plan.results.save(played), "task": f"{row['task']} ({row['arm']})"}
                )
                progress(done, len(rows))

    def report(self) -> Json:
        """Of every row in the plan, whether or not it has run. Only a whole run is marked as finished."""
        rows = self._rows()
        whole = all(row["outcome"] != MISSING for row in rows)
        shares = {
            (row["task"], row["arm"]): Fraction(row["outcome"] == CORRECT)
            for row in rows
            if row["outcome"] != UNSUPPORTED
        }
        pairs = [Pair(t.stratum, *(shares.get((t.id, side)) for side in SIDES)) for t in self.tasks.values()]
        arms = {
            side: {
                **self.frozen_plan.plan["arms"][side],
                **_scores([row for row in rows if row["arm"] == side]),
            }
            for side in SIDES
        }
        report = {
            "format": FORMAT,
            "version": VERSION,
            **{name: arms["after"][name] for name in ("passed", "total")},
            "complete": whole,
            "changed": self.changed_sides,
            "arms": arms,
            **paired_tables(pairs, complete=whole),
            "test": "exact McNemar",
            "cautions": list(self._cautions(rows, arms)),
            "plan": {name: part for name, part in self.frozen_plan.plan.items() if name != "arms"},
            "plan_sha256": self.frozen_plan.sha256,
            "folder": str(self.frozen_plan.results.folder),
            "rows": rows,
        }
        masked = mask_body(report, self.secrets)
        self.frozen_plan.results.write(REPORT_FILE if whole else PARTIAL, json.dumps(masked))
        if whole:
            (self.frozen_plan.results.folder / PARTIAL).unlink(missing_ok=True)
        return masked

    def _rows(self) -> list[Json]:
        planned = (
            blank(self.tasks[task], side)
            for task, first in self.frozen_plan.plan["order"]
            for side in (SIDES if first == SIDES[0] else SIDES[::-1])
        )
        return [self.frozen_plan.results.row(row["task"], row["trial"]) or row for row in planned]

    def _veil(self) -> tuple[str, ...]:
        """Each Otto carries a copy of the built-in tasks."""
        own = Home.locate(self.environ)
        places = [place for arm in self.arms.values() for place in arm.code.places if place.is_dir()]
        hidden = [
            *(place for place in self.wishes.sources if not place.is_dir()),
            *(folder for folder in self.folders.folders if folder.parent != SUITE),
            *(SUITE, *(place / "evals" / "tasks" / SUITE.name for place in places)),
            *(self.frozen_plan.results.folder, Path(RESULTS_ROOT), own.path, own.env_file),
        ]
        # A home may be so wide as to hold an arm itself.
        needed = [Path(tempfile.gettempdir()), *(file for arm in self.arms.values() for file in arm.files)]
        if any(place.is_relative_to(own.path) for place in needed):
            hidden.remove(own.path)
        return tuple(veil(self.bwrap, hidden, [own.models])) if self.bwrap else ()

    def _cautions(self, rows: Sequence[Json], arms: Json) -> Iterator[str]:
        before, after, choices = arms["before"], arms["after"], self.wishes.run_options
        for side in self.changed_sides:
            yield f"The {side} arm's files changed, so the run stopped. Restore them to go on."
        if missing := sum(row["outcome"] == MISSING for row in rows):
            yield f"Unfinished, with {plural(missing, 'row')} missing and counted as not correct."
        if before["sha256"] == after["sha256"]:
            alike = before["setup"] == after["setup"]
            yield "The arms run the same code" + (
                ", so any difference is noise." if alike else " with other arguments."
            )
        for side, arm in arms.items():
            if arm["dirty"]:
                yield f"The {side} arm has uncommitted changes, so its commit doesn't reproduce it."
            if not (self.arms[side].code.package or self.arms[side].spec.watch):
                yield f"If the {side} arm runs code besides the files that are hashed, name it in `watch`."
            if not arm["otto"] and not self.arms[side].uses("model", "model_name"):
                yield f"The {side} arm chooses its own model. Pass {{model}} or {{model_name}} to fix it."
            if failed := arm["outcomes"][FAILURE]:
                yield f"The {side} arm had {plural(failed, 'operational failure')}, counted as not correct."
        if before["models"] and after["models"] and before["models"] != after["models"]:
            yield f"The arms used different models: {listing(before['models'])}; {listing(after['models'])}."
        wanted = {feature for task in self.tasks.values() for feature in task.data.get("requires", ())}
        if neither := sorted(wanted - {*before["features"], *after["features"]}):
            yield f"Neither arm has {listing(neither)}. Check the spelling, or declare it in an arm's file."
        if choices.max_seconds:
            yield f"Each row had at most {choices.max_seconds:g} s, which lowers scores."
        if not self.bwrap:
            yield "Without bubblewrap the answers and checkers were not hidden from an arm that looked."


def _check_arms(arms: Mapping[str, Arm], wishes: ComparisonOptions) -> None:
    before, after = (arms[side].record() for side in SIDES)
    if not wishes.allow_same and all(before[name] == after[name] for name in ("sha256", "setup")):
        raise ConfigError(
            f"Both arms run the same code in the same way ({arms['after'].code.places[-1]}). "
            "Name two that differ, or pass --same to measure the noise."
        )
    for side, arm in arms.items():
        if arm.uses("model", "model_name") and not wishes.run_options.model:
            raise ConfigError(f"The {side} arm's command takes the model. Name one with --model.")


def _scores(rows: Sequence[Json]) -> Json:
    strata = sorted({row["stratum"] for row in rows})
    parts = {name: _counted([row for row in rows if row["stratum"] == name]) for name in strata}
    models = {model for row in rows for model in row["models"] or ()}
    return {**_counted(rows), "strata": parts if any(strata) else {}, "models": sorted(models)}


def _counted(rows: Sequence[Json]) -> Json:
    counts = Counter(row["outcome"] for row in rows)
    return {
        "passed": counts[CORRECT],
        "total": len(rows) - counts[UNSUPPORTED],
        "outcomes": {outcome: counts[outcome] for outcome in OUTCOMES},
        "hedged": sum(row["hedged"] for row in rows),
        "seconds": round(sum(row["seconds"] or 0 for row in rows), 3),
    }
