"""One trial: prepare, attempt, grade. Whatever goes wrong becomes its outcome."""

import asyncio
import os
import tempfile
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from otto.config.home import Home
from otto.core.errors import OttoError, ProviderError
from otto.core.events import Event
from otto.core.messages import Json
from otto.core.text import one_line
from otto.evals.agent import ProviderFailure, TrialAgent
from otto.evals.benchmark import Attempt, Benchmark, Grade, GradingError, Task
from otto.evals.failure_tags import failure_tags, tool_results
from otto.evals.isolated_home import PortableConfig
from otto.evals.plan import RunOptions
from otto.masking.masker import mask_body
from otto.runtime.runtime import AgentRuntime

PASSED, FAILED = "passed", "failed"
BROKEN = ("provider_failure", "harness_failure", "grader_failure")
OUTCOMES = (PASSED, FAILED, *BROKEN)


@dataclass(frozen=True)
class TrialSpec:
    """All that a trial needs, but for keys. `memory` is the home that a split shares between trials.

    Trials on one machine share what they download in `models`.
    """

    benchmark: Benchmark
    task: Task
    trial: int
    choices: RunOptions
    setup: PortableConfig
    memory: Path | None
    hidden: tuple[Path, ...]
    models: Path


@dataclass(frozen=True)
class TrialResult:
    row: Json
    transcript: str = ""


async def run_trial(job: TrialSpec, slot: int, environ: Mapping[str, str] | None = None) -> TrialResult:
    """`environ` defaults to this process's own, as on a cluster's worker."""
    environ = os.environ if environ is None else environ
    announced: list[Event] = []
    with tempfile.TemporaryDirectory(prefix="otto-eval-", ignore_cleanup_errors=True) as name:
        folder, own = Path(name).resolve(), Home.locate(environ)
        try:
            if job.memory and not job.memory.is_dir():
                raise OttoError(f"--split keeps its lessons in {job.memory}, which this machine lacks.")
            variables = job.setup.create_home(
                job.memory or folder / "home", job.choices.split, environ, job.models
            )
            runtime = AgentRuntime(variables, announced.append, job.setup.accepted_keys(variables))
        except OttoError as error:
            return broken(job, str(error))
        try:
            agent = TrialAgent(
                runtime, job.choices, (*job.hidden, own.path, own.env_file, Path(__file__).parent)
            )
            (folder / "work").mkdir()
            row = {**_blank(job), **await _played(job, agent, folder / "work", slot), **agent.usage()}
            row["warnings"] = [event["text"] for event in announced if event["type"] == "warning"]
            return TrialResult(mask_body(row, runtime.config.secrets.values), agent.transcript)
        finally:
            await runtime.close()


def broken(job: TrialSpec, why: str) -> TrialResult:
    return TrialResult({**_blank(job), "outcome": "harness_failure", "why": one_line(why, 500)})


async def _played(job: TrialSpec, agent: TrialAgent, folder: Path, slot: int) -> Json:
    benchmark, task = job.benchmark, job.task
    row: dict[str, Any] = {}
    try:
        async with benchmark.prepare(task, folder, slot) as stage:
            begun = time.monotonic()
            try:
                attempt = await benchmark.attempt(task, stage, agent)
            finally:
                row |= {"seconds": round(time.monotonic() - begun, 3), **_about(agent.last_attempt)}
            row |= _about(attempt)
            agent.is_grading, seconds = True, benchmark.grading_seconds * stage.time_scale
            try:
                async with asyncio.timeout(seconds):
                    row |= _graded(task, attempt, await benchmark.grade(task, stage, attempt, agent))
            except TimeoutError:
                row |= {"outcome": "grader_failure", "why": f"Grading took over {seconds:g} s."}
            except GradingError as error:
                row |= {"outcome": "grader_failure", "why": _explained(error), "details": error.details}
            except Exception as error:
                row |= {"outcome": "grader_failure", "why": _explained(error)}
    except Exception as error:
        outcome = (
            "provider_failure" if isinstance(error, ProviderFailure | ProviderError) else "harness_failure"
        )
        # A grade stands even if tidying up fails.
        row = {"outcome": outcome, "why": _explained(error)} | row
    return row


def _about(attempt: Attempt) -> Json:
    end = next((event for event in reversed(attempt.events) if event["type"] == "turn_end"), {})
    tools: dict[str, dict[str, float]] = {}
    for result in tool_results(attempt.events):
        use = tools.setdefault(result["name"], {"uses": 0, "failures": 0, "seconds": 0})
        use["uses"] += 1
        use["failures"] += not result["ok"]
        use["seconds"] += result["seconds"] or 0
    criteria = [{name: mark[name] for name in ("text", "met", "why")} for mark in end.get("criteria", ())]
    return {"status": attempt.status, "answer": attempt.answer, "criteria": criteria, "tools": tools}


def _graded(task: Task, attempt: Attempt, grade: Grade) -> Json:
    tags = []
    if attempt.events and not grade.passed:
        changed = bool(grade.details.get("changed"))
        tags = failure_tags(tool_results(attempt.events), needs_change=task.needs_change, changed=changed)
    return {
        "outcome": PASSED if grade.passed else FAILED,
        "points": task.points * grade.passed if grade.points is None else grade.points,
        "why": grade.why,
        "tags": tags,
        "details": grade.details,
    }


def _explained(error: Exception) -> str:
    plain = isinstance(error, OttoError | ProviderFailure)
    return one_line(str(error) if plain else f"{type(error).__name__}: {error}", 500)


def _blank(job: TrialSpec) -> Json:
    spent = {"calls": 0, "tokens": 0, "fresh_tokens": 0, "cost": None, "cost_partial": False}
    return {
        "task": job.task.id,
        "trial": job.trial,
        "stratum": job.task.stratum,
        "outcome": "",
        "points": 0,
        "out_of": job.task.points,
        "why": "",
        "status": "",
        "answer": "",
        "criteria": [],
        "tags": [],
        "warnings": [],
        "details": {},
        "seconds": 0.0,
        **spent,
        **{name: {} for name in ("by_seat", "by_tool", "by_model", "tools")},
        "grading": spent,
    }
