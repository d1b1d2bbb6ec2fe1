"""The one runner: every trial of a plan that hasn't been run yet, and then the report."""

import asyncio
import json
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

from otto.core.errors import ConfigError, OttoError
from otto.core.messages import Json, ModelRef
from otto.core.options import Options
from otto.evals.benchmark import Benchmark
from otto.evals.isolated_home import PortableConfig
from otto.evals.plan import RunOptions, RunPlan, make_plan
from otto.evals.run_folder import FORMAT, REPORT_FILE, RESULTS_ROOT, VERSION, RunFolder
from otto.evals.scores import summary
from otto.evals.trial import BROKEN, TrialResult, TrialSpec, run_trial
from otto.execution.sandbox.backends import find_backend
from otto.runtime.runtime import AgentRuntime

# Told the rows so far, and how many there will be.
Progress = Callable[[Sequence[Json], int], None]
Play = Callable[[TrialSpec, int], Awaitable[TrialResult]]

MEMORY = "memory"

_SEATS = ("reason", "evaluate", "plan", "summarize")


async def run_evaluation(
    benchmark: Benchmark, choices: RunOptions, environ: Mapping[str, str], progress: Progress
) -> Json:
    setup = PortableConfig.read(environ) if benchmark.needs_model else PortableConfig("", "", {})
    seats = await _check_setup(benchmark, choices, setup, environ) if benchmark.needs_model else {}
    plan = make_plan(benchmark, choices, {"models": seats, "settings": dict(setup.settings)})
    results = RunFolder.open(plan, choices.out)
    memory = results.folder.parent / MEMORY if choices.split and benchmark.needs_model else None
    if memory:
        memory.mkdir(exist_ok=True)
    hidden = (results.folder, Path(RESULTS_ROOT).absolute(), *benchmark.hidden_paths())
    with tempfile.TemporaryDirectory(prefix="otto-eval-models-") as models:
        # Trial by trial, so that a run cut short has seen every task.
        jobs = [
            TrialSpec(benchmark, task, trial, choices, setup, memory, hidden, Path(models))
            for trial in range(1, choices.trials + 1)
            for task in plan.tasks
        ]
        rows = await _play_all(jobs, results, choices, environ, progress)
    return _report(benchmark, plan, choices, rows, results)


async def _play_all(
    jobs: Sequence[TrialSpec],
    results: RunFolder,
    choices: RunOptions,
    environ: Mapping[str, str],
    progress: Progress,
) -> list[Json]:
    earlier = [results.row(job.task.id, job.trial) for job in jobs]
    rows = {
        at: r for at, r in enumerate(earlier) if r and not (choices.retry_failures and r["outcome"] in BROKEN)
    }
    waiting = iter([at for at in range(len(jobs)) if at not in rows])
    progress(list(rows.values()), len(jobs))

    async def work(play: Play, slot: int) -> None:
        for at in waiting:
            done, before = await play(jobs[at], slot), earlier[at]
            retries = before["retries"] + 1 if before else 0
            rows[at] = results.save(TrialResult({**done.row, "retries": retries}, done.transcript))
            progress(list(rows.values()), len(jobs))

    if len(rows) < len(jobs):
        try:
            async with _players(choices, environ) as (play, slots), asyncio.TaskGroup() as group:
                for slot in range(slots):
                    group.create_task(work(play, slot))
        except* OttoError as errors:
            raise errors.exceptions[0] from None
    return [rows[at] for at in range(len(jobs))]


@asynccontextmanager
async def _players(choices: RunOptions, environ: Mapping[str, str]) -> AsyncIterator[tuple[Play, int]]:
    if choices.scheduler:
        from otto.evals.cluster import on_cluster

        async with on_cluster(choices.scheduler, choices.jobs) as players:
            yield players
    else:
        yield (lambda job, slot: run_trial(job, slot, environ)), choices.jobs


async def _check_setup(
    benchmark: Benchmark, choices: RunOptions, setup: PortableConfig, environ: Mapping[str, str]
) -> Json:
    """Refuse what would score zero for no fault of the agent's. Returns the models in their seats."""
    with tempfile.TemporaryDirectory(prefix="otto-eval-") as folder:
        variables = setup.create_home(Path(folder), None, environ)
        runtime = AgentRuntime(variables, host_environ=setup.accepted_keys(variables))
        try:
            router = runtime.new_router(
                Options(model=ModelRef.parse(choices.model) if choices.model else None)
            )
            await router.fill_seat("reason")
            seats = {seat: [str(model) for model in router.resolve(seat).models] for seat in _SEATS}
            for judge in benchmark.judge_models():
                await runtime.new_router(Options(model=ModelRef.parse(judge))).fill_seat("evaluate")
            wanted = runtime.config.settings.sandbox
        finally:
            await runtime.close()
    confined = benchmark.runs_commands and choices.permissions != "full" and not choices.scheduler
    if confined and find_backend(environ, wanted).name == "none":
        raise ConfigError(
            "There is no sandbox here, so every command would be refused. Install bubblewrap; or, on a "
            "throwaway machine, pass --permissions full."
        )
    return seats


def _report(
    benchmark: Benchmark, plan: RunPlan, choices: RunOptions, rows: Sequence[Json], results: RunFolder
) -> Json:
    from otto.evals.report_html import render_report

    report = {
        "format": FORMAT,
        "version": VERSION,
        "benchmark": benchmark.name,
        **summary(rows, choices.trials),
        "needs_model": benchmark.needs_model,
        "fingerprint": plan.fingerprint,
        "conditions": plan.conditions,
        "subject": plan.subject,
        "folder": str(results.folder),
        "trials": rows,
        **benchmark.extra_report_fields(rows, results.folder),
    }
    results.write("report.html", render_report(report))
    results.write(REPORT_FILE, json.dumps(report))
    return report
