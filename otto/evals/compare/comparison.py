"""Running `otto eval-compare` from start to end: make a plan, run two agents on each task, and report.

Each agent is called an arm. The arms are named "before" and "after", and those names are called sides. A row
is the result of one arm on one task.
"""

import asyncio
import json
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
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
from otto.evals.compare.answers import CORRECT, MISSING, OPERATIONAL_FAILURE, OUTCOMES, UNSUPPORTED
from otto.evals.compare.arms import SIDES, Arm, read_arm
from otto.evals.compare.launch import hiding_prefix
from otto.evals.compare.pairs import Pair, paired_tables
from otto.evals.compare.plan import FrozenPlan, freeze_plan
from otto.evals.compare.questions import read_questions, required_features
from otto.evals.compare.row_runner import RowRunner, missing_row
from otto.evals.hashing import json_sha256
from otto.evals.isolated_home import PortableConfig
from otto.evals.options import RunOptions
from otto.evals.plan import select_tasks
from otto.evals.progress import ProgressCallback
from otto.evals.run_folder import REPORT_FILE, RESULTS_ROOT
from otto.evals.scores import group_by
from otto.evals.task import Task
from otto.evals.tasks.benchmark import FolderBenchmark
from otto.evals.tasks.folders import SUITE, find_task_folders
from otto.evals.tasks.scripts import available_sandbox
from otto.masking.known_secrets import SecretValues, with_more_secrets
from otto.masking.masker import mask_body
from otto.masking.variables import secrets_in_variables

FORMAT = "otto-eval-compare"
VERSION = 1
# The report of an unfinished run is saved under this name, so that the run can still be continued.
PARTIAL_REPORT_FILE = "partial.json"


@dataclass(frozen=True)
class ComparisonOptions:
    """The arguments and flags of `otto eval-compare`."""

    # The arguments that name the before arm and the after arm.
    arms: tuple[str, str]
    # Folders of tasks and files of questions. With none, Otto's own tasks are used.
    sources: tuple[Path, ...] = ()
    run_options: RunOptions = field(default_factory=RunOptions)
    # The seed decides the order of the rows.
    seed: int = 0
    # Both arms are told that this is the current date and time.
    clock: datetime | None = None
    # Whether the two arms may be identical, which measures how much results differ by chance.
    allow_same: bool = False

    @property
    def question_files(self) -> list[Path]:
        return [path for path in self.sources if not path.is_dir()]


@dataclass
class AgentComparison:
    """One run of `otto eval-compare`. Make it with `plan`, and then call `run` and `report`."""

    options: ComparisonOptions
    environ: Mapping[str, str]
    # The tasks by id, and the arms by side.
    tasks: Mapping[str, Task]
    arms: Mapping[str, Arm]
    # This benchmark sets up and grades the tasks that are folders.
    folder_benchmark: FolderBenchmark
    config: PortableConfig
    secrets: SecretValues
    # The path of bubblewrap, if it works here. It hides the answers from the arms.
    bwrap: str | None
    frozen_plan: FrozenPlan
    # The arms whose files changed during the run. Such a change stops the run.
    changed_sides: list[str] = field(default_factory=list)

    @classmethod
    async def plan(cls, options: ComparisonOptions, environ: Mapping[str, str]) -> Self:
        """Read the tasks and the arms, and save the plan. This calls no model."""
        run_options = options.run_options
        folder_benchmark, tasks = _load_tasks(options)
        arms = await _read_arms(options, tasks, environ)
        config = PortableConfig.read(environ)
        secrets = _secrets_to_mask(arms.values(), environ)
        has_bubblewrap = available_sandbox().name == "bubblewrap"
        bwrap = shutil.which("bwrap", path=environ.get("PATH")) if has_bubblewrap else None
        settings = {
            "model": run_options.model,
            "verify": run_options.verify,
            "permissions": run_options.permissions,
            "max_seconds": run_options.max_seconds,
            "seed": options.seed,
            "hidden": bool(bwrap),
            "otto": dict(config.settings),
            "routes": json_sha256([config.routes, config.prices, config.accepted]),
        }
        frozen_plan = freeze_plan(
            tasks, list(arms.values()), settings, clock=options.clock, out=run_options.out
        )
        return cls(
            options=options,
            environ=environ,
            tasks={task.id: task for task in tasks},
            arms=arms,
            folder_benchmark=folder_benchmark,
            config=config,
            secrets=secrets,
            bwrap=bwrap,
            frozen_plan=frozen_plan,
        )

    async def run(self, progress: ProgressCallback) -> None:
        """Run each row that is still missing.

        Both arms are hashed again after each row. If one has changed, that row is dropped and the run stops.
        """
        rows = self._rows()
        finished = [row for row in rows if row["outcome"] != MISSING]
        progress(finished, len(rows))
        with tempfile.TemporaryDirectory(prefix="otto-eval-models-") as models_folder:
            runner = RowRunner(
                folder_benchmark=self.folder_benchmark,
                config=self.config,
                environ=self.environ,
                secrets=self.secrets,
                sandbox_prefix=self._sandbox_prefix(),
                models_folder=Path(models_folder),
                clock=self.frozen_plan.plan["clock"],
                model=self.options.run_options.model or "",
                max_seconds=self.options.run_options.max_seconds,
            )
            for row in rows:
                if row["outcome"] != MISSING:
                    continue
                result = await runner.run(self.arms[row["arm"]], self.tasks[row["task"]])
                self.changed_sides = [
                    side for side in SIDES if await asyncio.to_thread(self.arms[side].has_changed)
                ]
                if self.changed_sides:
                    return
                saved_row = self.frozen_plan.folder.save_trial(result)
                finished.append({**saved_row, "task": f"{row['task']} ({row['arm']})"})
                progress(finished, len(rows))

    def report(self) -> Json:
        """Save and return the report. It has every row of the plan, including those that have not run."""
        plan = self.frozen_plan.plan
        folder = self.frozen_plan.folder
        rows = self._rows()
        complete = all(row["outcome"] != MISSING for row in rows)
        rows_by_side = group_by(rows, "arm")
        arms = {side: {**plan["arms"][side], **_arm_scores(rows_by_side[side])} for side in SIDES}
        report = {
            "format": FORMAT,
            "version": VERSION,
            "passed": arms["after"]["passed"],
            "total": arms["after"]["total"],
            "complete": complete,
            "changed": self.changed_sides,
            "arms": arms,
            **paired_tables(self._pairs(rows), complete=complete),
            "test": "exact McNemar",
            "cautions": list(self._cautions(rows, arms)),
            "plan": {name: value for name, value in plan.items() if name != "arms"},
            "plan_sha256": self.frozen_plan.sha256,
            "folder": str(folder.path),
            "rows": rows,
        }
        masked = mask_body(report, self.secrets)
        folder.write(REPORT_FILE if complete else PARTIAL_REPORT_FILE, json.dumps(masked))
        if complete:
            (folder.path / PARTIAL_REPORT_FILE).unlink(missing_ok=True)
        return masked

    def _rows(self) -> list[Json]:
        """Every row in the plan's order: the saved row if it has run, or else a row marked `MISSING`."""
        rows = []
        for task_id, first_side in self.frozen_plan.plan["order"]:
            for side in SIDES if first_side == SIDES[0] else reversed(SIDES):
                missing = missing_row(self.tasks[task_id], side)
                rows.append(self.frozen_plan.folder.saved_row(task_id, missing["trial"]) or missing)
        return rows

    def _pairs(self, rows: Sequence[Json]) -> list[Pair]:
        scores = {
            (row["task"], row["arm"]): Fraction(1 if row["outcome"] == CORRECT else 0)
            for row in rows
            if row["outcome"] != UNSUPPORTED
        }
        return [
            Pair(task.stratum, scores.get((task.id, "before")), scores.get((task.id, "after")))
            for task in self.tasks.values()
        ]

    def _sandbox_prefix(self) -> tuple[str, ...]:
        """The start of a command that hides answers, checkers, results and Otto's home from an arm."""
        if not self.bwrap:
            return ()
        user_home = Home.locate(self.environ)
        # An arm that is a version of Otto has its own copy of the built-in tasks.
        packages = [path for arm in self.arms.values() for path in arm.code.paths if path.is_dir()]
        hidden = [
            *self.options.question_files,
            *(folder for folder in self.folder_benchmark.folders if folder.parent != SUITE),
            SUITE,
            *(package / "evals" / "tasks" / SUITE.name for package in packages),
            self.frozen_plan.folder.path,
            Path(RESULTS_ROOT),
            user_home.env_file,
        ]
        # The home can't be hidden if an arm's own files, or the temporary folder, are inside it.
        needed = [Path(tempfile.gettempdir()), *(path for arm in self.arms.values() for path in arm.hashes)]
        if not any(path.is_relative_to(user_home.path) for path in needed):
            hidden.append(user_home.path)
        return tuple(hiding_prefix(self.bwrap, hidden, readable=[user_home.models]))

    def _cautions(self, rows: Sequence[Json], arms: Json) -> Iterator[str]:
        """What a reader should know before trusting the result. `arms` has each arm's record, by side."""
        before, after = arms["before"], arms["after"]
        for side in self.changed_sides:
            yield f"The {side} arm's files changed, so the run stopped. Restore them to continue."
        if missing := sum(row["outcome"] == MISSING for row in rows):
            yield f"The run is unfinished, with {plural(missing, 'row')} missing and counted as not correct."
        if before["sha256"] == after["sha256"]:
            if before["setup"] == after["setup"]:
                yield "The arms run the same code, so any difference is noise."
            else:
                yield "The arms run the same code with other settings."
        for side in SIDES:
            yield from _arm_cautions(self.arms[side], arms[side])
        if before["models"] and after["models"] and before["models"] != after["models"]:
            yield f"The arms used different models: {listing(before['models'])}; {listing(after['models'])}."
        required = _all_required_features(self.tasks.values())
        if absent := sorted(required - {*before["features"], *after["features"]}):
            yield f"Neither arm has {listing(absent)}. Check the spelling, or declare it in an arm's file."
        if max_seconds := self.options.run_options.max_seconds:
            yield f"Each row had at most {max_seconds:g} s, which lowers scores."
        if not self.bwrap:
            yield "Bubblewrap is not available here, so an arm could have read the answers and checkers."


def _load_tasks(options: ComparisonOptions) -> tuple[FolderBenchmark, list[Task]]:
    """Return the benchmark for the tasks that are folders, and the selected tasks of both kinds."""
    named_folders = [path for path in options.sources if path.is_dir()]
    has_only_questions = bool(options.question_files) and not named_folders
    folders = [] if has_only_questions else find_task_folders(named_folders)
    benchmark = FolderBenchmark(tuple(folders), confined=options.run_options.permissions != "full")
    tasks = list(benchmark.load())
    for file in options.question_files:
        tasks += read_questions(file)
    selected = select_tasks(tasks, options.run_options)
    if folders and benchmark.confined and available_sandbox().name == "none":
        raise ConfigError(
            "There is no sandbox here for the checkers. Install bubblewrap; or, on a throwaway machine, "
            "pass --permissions full."
        )
    return benchmark, selected


async def _read_arms(
    options: ComparisonOptions, tasks: Sequence[Task], environ: Mapping[str, str]
) -> dict[str, Arm]:
    run_options = options.run_options
    otto_flags: list[str] = ["--permissions", run_options.permissions]
    if not run_options.verify:
        otto_flags.append("--no-verify")
    if run_options.model:
        otto_flags += ["--model", run_options.model]
    features = _all_required_features(tasks)
    arms = {
        side: await read_arm(
            side, argument, otto_flags=otto_flags, required_features=features, environ=environ
        )
        for side, argument in zip(SIDES, options.arms, strict=True)
    }
    before, after = arms["before"].to_json(), arms["after"].to_json()
    are_same = before["sha256"] == after["sha256"] and before["setup"] == after["setup"]
    if are_same and not options.allow_same:
        raise ConfigError(
            f"Both arms run the same code in the same way ({arms['after'].code.paths[-1]}). "
            "Name two that differ, or pass --same to measure the noise."
        )
    for side, arm in arms.items():
        if arm.takes_model and not run_options.model:
            raise ConfigError(f"The {side} arm's command takes the model. Name one with --model.")
    return arms


def _all_required_features(tasks: Iterable[Task]) -> set[str]:
    return {feature for task in tasks for feature in required_features(task)}


def _secrets_to_mask(arms: Iterable[Arm], environ: Mapping[str, str]) -> SecretValues:
    """Otto's own secrets, and any in the arms' variables, as other agents have keys of their own."""
    known = Config.load(Home.locate(environ), environ).secrets.values
    arm_variables = (variable for arm in arms for variable in arm.spec.env.items())
    return with_more_secrets(known, secrets_in_variables(arm_variables))


def _arm_cautions(arm: Arm, record: Json) -> Iterator[str]:
    side = arm.side
    if record["dirty"]:
        yield f"The {side} arm has uncommitted changes, so its commit doesn't reproduce it."
    if not (arm.code.package or arm.spec.watch):
        yield f"If the {side} arm runs code besides the files that are hashed, name it in `watch`."
    if not arm.is_otto and not arm.takes_model:
        yield f"The {side} arm chooses its own model. Put {{model}} or {{model_name}} in its command."
    if failures := record["outcomes"][OPERATIONAL_FAILURE]:
        yield f"The {side} arm had {plural(failures, 'operational failure')}, counted as not correct."


def _arm_scores(rows: Sequence[Json]) -> Json:
    """One arm's totals, overall and for each stratum, and the models that it used."""
    rows_by_stratum = group_by(rows, "stratum")
    strata = {}
    if any(rows_by_stratum):
        strata = {name: _totals(rows_by_stratum[name]) for name in sorted(rows_by_stratum)}
    models = {model for row in rows for model in row["models"] or ()}
    return {**_totals(rows), "strata": strata, "models": sorted(models)}


def _totals(rows: Sequence[Json]) -> Json:
    counts = Counter(row["outcome"] for row in rows)
    return {
        "passed": counts[CORRECT],
        "total": len(rows) - counts[UNSUPPORTED],
        "outcomes": {outcome: counts[outcome] for outcome in OUTCOMES},
        "hedged": sum(row["hedged"] for row in rows),
        "seconds": round(sum(row["seconds"] or 0 for row in rows), 3),
    }
