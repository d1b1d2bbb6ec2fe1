"""Running one trial: prepare the task, attempt it and grade it.

The result is a JSON object called a row. An error is not raised, but becomes the outcome in that row.
"""

import asyncio
import os
import tempfile
import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from otto.config.home import Home
from otto.core.errors import OttoError, ProviderError
from otto.core.events import Event
from otto.core.messages import Json
from otto.core.text import one_line
from otto.evals.agent import ProviderFailure, TrialAgent
from otto.evals.benchmark import Benchmark
from otto.evals.failure_tags import failure_tags, tool_results
from otto.evals.isolated_home import PortableConfig
from otto.evals.options import RunOptions
from otto.evals.outcomes import FAILED, GRADER_FAILURE, HARNESS_FAILURE, PASSED, PROVIDER_FAILURE
from otto.evals.task import Attempt, Grade, GradingError, Task, TrialEnvironment
from otto.masking.masker import mask_body
from otto.runtime.runtime import AgentRuntime

_MAX_REASON_CHARS = 500
# The fields of each criterion that a row keeps.
_CRITERION_FIELDS = ("text", "met", "why", "proof", "measured")


@dataclass(frozen=True)
class TrialSpec:
    """Everything that one trial needs except API keys, so that it can be sent to a cluster."""

    benchmark: Benchmark
    task: Task
    # Which trial of the task this is, counted from 1.
    trial: int
    options: RunOptions
    config: PortableConfig
    # The Otto home that all trials use with --split. Otherwise each trial gets a new home.
    shared_home: Path | None
    hidden_paths: tuple[Path, ...]
    # The trials on one machine share the models that they download here.
    models_folder: Path


@dataclass(frozen=True)
class TrialResult:
    """A trial's row for the report, and its transcript in Markdown."""

    row: Json
    transcript: str = ""


# A function that runs one trial. Its `int` argument is the `slot` that `Benchmark.prepare` describes.
TrialFunction = Callable[[TrialSpec, int], Awaitable[TrialResult]]


async def run_trial(spec: TrialSpec, slot: int, environ: Mapping[str, str] | None = None) -> TrialResult:
    """Run a trial in a new runtime. `environ` defaults to this process's own, as on a cluster's worker."""
    environ = os.environ if environ is None else environ
    warnings: list[str] = []

    def keep_warning(event: Event) -> None:
        if event["type"] == "warning":
            warnings.append(event["text"])

    with tempfile.TemporaryDirectory(prefix="otto-eval-", ignore_cleanup_errors=True) as temporary:
        folder = Path(temporary).resolve()
        user_home = Home.locate(environ)
        try:
            variables = _create_home(spec, folder, environ)
            runtime = AgentRuntime(variables, keep_warning, spec.config.accepted_keys(variables))
        except OttoError as error:
            return harness_failure(spec, str(error))
        try:
            # The `otto.evals` package is hidden from the agent, because it holds the checkers and solutions
            # of the built-in tasks.
            evals_package = Path(__file__).parent
            hidden_paths = (*spec.hidden_paths, user_home.path, user_home.env_file, evals_package)
            agent = TrialAgent(runtime, spec.options, hidden_paths)
            workspace = folder / "work"
            workspace.mkdir()
            fields = await _attempt_and_grade(spec, agent, workspace, slot)
            row = {**_empty_row(spec), **fields, **agent.usage(), "warnings": warnings}
            return TrialResult(mask_body(row, runtime.config.secrets.values), agent.transcript)
        finally:
            await runtime.close()


def harness_failure(spec: TrialSpec, why: str) -> TrialResult:
    """The result of a trial that could not be started."""
    row = {**_empty_row(spec), "outcome": HARNESS_FAILURE, "why": one_line(why, _MAX_REASON_CHARS)}
    return TrialResult(row)


def _create_home(spec: TrialSpec, folder: Path, environ: Mapping[str, str]) -> dict[str, str]:
    if spec.shared_home and not spec.shared_home.is_dir():
        raise OttoError(f"--split keeps its lessons in {spec.shared_home}, which is not on this machine.")
    home = spec.shared_home or folder / "home"
    return spec.config.create_home(home, spec.options.split, environ, spec.models_folder)


async def _attempt_and_grade(spec: TrialSpec, agent: TrialAgent, workspace: Path, slot: int) -> Json:
    """Return the fields of the row that say what happened."""
    fields: dict[str, Any] = {}
    try:
        async with spec.benchmark.prepare(spec.task, workspace, slot) as environment:
            started = time.monotonic()
            try:
                attempt = await spec.benchmark.attempt(spec.task, environment, agent)
            finally:
                # Even if the attempt raised, the row shows what the agent did before that.
                fields["seconds"] = round(time.monotonic() - started, 3)
                fields |= _attempt_fields(agent.last_attempt)
            fields |= _attempt_fields(attempt)
            fields |= await _grade(spec, environment, attempt, agent)
    except Exception as error:
        # An error while cleaning up doesn't replace a grade that was already given.
        if "outcome" not in fields:
            is_outage = isinstance(error, ProviderFailure | ProviderError)
            fields["outcome"] = PROVIDER_FAILURE if is_outage else HARNESS_FAILURE
            fields["why"] = _describe_error(error)
    return fields


async def _grade(spec: TrialSpec, environment: TrialEnvironment, attempt: Attempt, agent: TrialAgent) -> Json:
    """Run the grader under its time limit, and return the fields of the row that hold its verdict."""
    agent.is_grading = True
    seconds = spec.benchmark.grading_seconds * environment.time_scale
    try:
        async with asyncio.timeout(seconds):
            grade = await spec.benchmark.grade(spec.task, environment, attempt, agent)
        return _grade_fields(spec.task, attempt, grade)
    except TimeoutError:
        return {"outcome": GRADER_FAILURE, "why": f"Grading took over {seconds:g} s."}
    except GradingError as error:
        return {"outcome": GRADER_FAILURE, "why": _describe_error(error), "details": error.details}
    except Exception as error:
        return {"outcome": GRADER_FAILURE, "why": _describe_error(error)}


def _attempt_fields(attempt: Attempt) -> Json:
    usage_by_tool: dict[str, dict[str, float]] = {}
    for result in tool_results(attempt.events):
        usage = usage_by_tool.setdefault(result["name"], {"uses": 0, "failures": 0, "seconds": 0})
        usage["uses"] += 1
        if not result["ok"]:
            usage["failures"] += 1
        usage["seconds"] += result["seconds"] or 0
    criteria = [
        {field: value for field, value in mark.items() if field in _CRITERION_FIELDS}
        for mark in attempt.criteria
    ]
    return {"status": attempt.status, "answer": attempt.answer, "criteria": criteria, "tools": usage_by_tool}


def _grade_fields(task: Task, attempt: Attempt, grade: Grade) -> Json:
    tags = []
    if attempt.events and not grade.passed:
        changed = bool(grade.details.get("changed"))
        tags = failure_tags(tool_results(attempt.events), needs_change=task.needs_change, changed=changed)
    points = grade.points
    if points is None:
        points = task.points if grade.passed else 0
    return {
        "outcome": PASSED if grade.passed else FAILED,
        "points": points,
        "why": grade.why,
        "tags": tags,
        "details": grade.details,
    }


def _describe_error(error: Exception) -> str:
    """Describe an error in one line.

    Otto's own errors are written for people. Any other error needs the name of its type to make sense.
    """
    if isinstance(error, OttoError | ProviderFailure):
        return one_line(str(error), _MAX_REASON_CHARS)
    return one_line(f"{type(error).__name__}: {error}", _MAX_REASON_CHARS)


def _empty_row(spec: TrialSpec) -> Json:
    """A row with every field at its default, so that all rows have the same fields."""
    no_usage = {"calls": 0, "tokens": 0, "fresh_tokens": 0, "cost": None, "cost_partial": False}
    return {
        "task": spec.task.id,
        "trial": spec.trial,
        "stratum": spec.task.stratum,
        "outcome": "",
        "points": 0,
        "out_of": spec.task.points,
        "why": "",
        "status": "",
        "answer": "",
        "criteria": [],
        "tags": [],
        "warnings": [],
        "details": {},
        "seconds": 0.0,
        **no_usage,
        "by_seat": {},
        "by_tool": {},
        "by_model": {},
        "tools": {},
        "grading": no_usage,
    }
