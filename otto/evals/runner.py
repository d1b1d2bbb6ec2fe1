"""Running a benchmark from start to end: make a plan, run each trial that is left, and write the report.

A trial's result is a JSON object called a row.
"""

import asyncio
import json
import tempfile
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path

from otto.core.errors import ConfigError, OttoError
from otto.core.messages import Json, ModelRef
from otto.core.options import Options
from otto.evals.benchmark import Benchmark
from otto.evals.isolated_home import PortableConfig
from otto.evals.options import RunOptions
from otto.evals.outcomes import ERROR_OUTCOMES
from otto.evals.plan import RunPlan, make_plan
from otto.evals.progress import ProgressCallback
from otto.evals.run_folder import FORMAT, REPORT_FILE, RESULTS_ROOT, VERSION, RunFolder
from otto.evals.scores import summarize_run
from otto.evals.trial import TrialFunction, TrialResult, TrialSpec, run_trial
from otto.execution.sandbox.backends import find_backend
from otto.runtime.runtime import AgentRuntime

# With --split, all trials use one Otto home, so that they share lessons. That home is a folder with this
# name, beside the run's folder.
SHARED_HOME_NAME = "memory"

_REPORTED_SEATS = ("reason", "evaluate", "plan", "summarize")


async def run_evaluation(
    benchmark: Benchmark, options: RunOptions, environ: Mapping[str, str], progress: ProgressCallback
) -> Json:
    """Run a benchmark, or continue an unfinished run of it. Save the report, and return it."""
    if benchmark.needs_model:
        config = PortableConfig.read(environ)
        models_by_seat = await _check_setup(benchmark, options, config, environ)
    else:
        config = PortableConfig(routes="", prices="", settings={})
        models_by_seat = {}
    plan = make_plan(benchmark, options, {"models": models_by_seat, "settings": dict(config.settings)})
    folder = RunFolder.open(plan, options.out)
    shared_home = None
    if options.split and benchmark.needs_model:
        shared_home = folder.path.parent / SHARED_HOME_NAME
        shared_home.mkdir(exist_ok=True)
    hidden_paths = (folder.path, Path(RESULTS_ROOT).absolute(), *benchmark.hidden_paths())
    with tempfile.TemporaryDirectory(prefix="otto-eval-models-") as models_folder:
        # Every task gets its first trial before any gets its second, so that a run that stops early has tried
        # more of the tasks.
        specs = [
            TrialSpec(
                benchmark=benchmark,
                task=task,
                trial=trial,
                options=options,
                config=config,
                shared_home=shared_home,
                hidden_paths=hidden_paths,
                models_folder=Path(models_folder),
            )
            for trial in range(1, options.trials + 1)
            for task in plan.tasks
        ]
        rows = await _run_trials(specs, folder, options, environ, progress)
    return _write_report(benchmark, plan, options, rows, folder)


async def _run_trials(
    specs: Sequence[TrialSpec],
    folder: RunFolder,
    options: RunOptions,
    environ: Mapping[str, str],
    progress: ProgressCallback,
) -> list[Json]:
    """Return the row of each trial in `specs`. A trial whose row is already saved is not run again."""
    saved_rows = [folder.saved_row(spec.task.id, spec.trial) for spec in specs]
    rows_by_index = {
        index: row
        for index, row in enumerate(saved_rows)
        if row and not (options.retry_failures and row["outcome"] in ERROR_OUTCOMES)
    }
    # All the concurrent `run_waiting_trials` calls take from this one iterator, so each trial runs once.
    waiting = iter([index for index in range(len(specs)) if index not in rows_by_index])
    progress(list(rows_by_index.values()), len(specs))

    async def run_waiting_trials(run_one: TrialFunction, slot: int) -> None:
        for index in waiting:
            result = await run_one(specs[index], slot)
            earlier_row = saved_rows[index]
            row = {**result.row, "retries": earlier_row["retries"] + 1 if earlier_row else 0}
            rows_by_index[index] = folder.save_trial(TrialResult(row, result.transcript))
            progress(list(rows_by_index.values()), len(specs))

    if len(rows_by_index) < len(specs):
        try:
            async with _trial_function(options, environ) as (run_one, slots), asyncio.TaskGroup() as workers:
                for slot in range(slots):
                    workers.create_task(run_waiting_trials(run_one, slot))
        except* OttoError as errors:
            raise errors.exceptions[0] from None
    return [rows_by_index[index] for index in range(len(specs))]


@asynccontextmanager
async def _trial_function(
    options: RunOptions, environ: Mapping[str, str]
) -> AsyncIterator[tuple[TrialFunction, int]]:
    """Yield the function that runs a trial, here or on a cluster, and how many trials to run at once."""
    if options.scheduler:
        from otto.evals.cluster import connect_to_cluster

        async with connect_to_cluster(options.scheduler, options.jobs) as (run_on_cluster, slots):
            yield run_on_cluster, slots
    else:
        yield partial(run_trial, environ=environ), options.jobs


async def _check_setup(
    benchmark: Benchmark, options: RunOptions, config: PortableConfig, environ: Mapping[str, str]
) -> Json:
    """Raise if a missing model or sandbox would make every trial fail. Return the models of each seat."""
    with tempfile.TemporaryDirectory(prefix="otto-eval-") as home:
        variables = config.create_home(Path(home), None, environ)
        runtime = AgentRuntime(variables, host_environ=config.accepted_keys(variables))
        try:
            router = runtime.new_router(Options(model=options.model_ref))
            await router.fill_seat("reason")
            models_by_seat = {
                seat: [str(model) for model in router.resolve(seat).models] for seat in _REPORTED_SEATS
            }
            for judge in benchmark.judge_models():
                await runtime.new_router(Options(model=ModelRef.parse(judge))).fill_seat("evaluate")
            sandbox_setting = runtime.config.settings.sandbox
        finally:
            await runtime.close()
    needs_sandbox = benchmark.runs_commands and options.permissions != "full" and not options.scheduler
    if needs_sandbox and find_backend(environ, sandbox_setting).name == "none":
        raise ConfigError(
            "There is no sandbox here, so every command would be refused. Install bubblewrap; or, on a "
            "throwaway machine, pass --permissions full."
        )
    return models_by_seat


def _write_report(
    benchmark: Benchmark, plan: RunPlan, options: RunOptions, rows: Sequence[Json], folder: RunFolder
) -> Json:
    from otto.evals.report_html import render_report

    report = {
        "format": FORMAT,
        "version": VERSION,
        "benchmark": benchmark.name,
        **summarize_run(rows, options.trials),
        "needs_model": benchmark.needs_model,
        "fingerprint": plan.fingerprint,
        "conditions": plan.conditions,
        "subject": plan.subject,
        "folder": str(folder.path),
        "trials": rows,
        **benchmark.extra_report_fields(rows, folder.path),
    }
    folder.write("report.html", render_report(report))
    # This file marks the run as finished, so it is written last.
    folder.write(REPORT_FILE, json.dumps(report))
    return report
