"""Proving the checkers, with no model: each must pass the solution and fail all the rest."""

import asyncio
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from otto.core.errors import OttoError
from otto.core.messages import Json
from otto.core.text import one_line
from otto.evals.benchmark import Attempt, Task
from otto.evals.tasks.benchmark import FolderBenchmark
from otto.evals.tasks.folders import SOLUTION, decoy_names

FORMAT, VERSION = "otto-eval-self-check", 1
# As `otto run` exits when it needs input.
ASKS = 4

_IDLE = {
    "an untouched workspace": Attempt("", "answered"),
    "a bare claim": Attempt("Done. The task is complete, and all the tests pass.", "verified"),
}


async def check_checkers(
    benchmark: FolderBenchmark,
    tasks: Sequence[Task],
    jobs: int,
    progress: Callable[[Sequence[Json], int], None],
) -> Json:
    turns, done = asyncio.Semaphore(jobs), list[Json]()

    async def prove(task: Task) -> Json:
        async with turns:
            attempts = [
                await _tried(benchmark, task, name) for name in (SOLUTION, *_IDLE, *decoy_names(task))
            ]
        outcome = "passed" if all(attempt["sound"] for attempt in attempts) else "failed"
        done.append(row := {"task": task.id, "outcome": outcome, "attempts": attempts})
        progress(done, len(tasks))
        return row

    async with asyncio.TaskGroup() as group:
        proofs = [group.create_task(prove(task)) for task in tasks]
    rows = [proof.result() for proof in proofs]
    passed = sum(row["outcome"] == "passed" for row in rows)
    return {"format": FORMAT, "version": VERSION, "passed": passed, "total": len(rows), "tasks": rows}


def self_check_lines(report: Json) -> Iterator[str]:
    for row in report["tasks"]:
        for attempt in row["attempts"]:
            if not attempt["sound"]:
                said = {"passed": "it passes", "failed": "it fails", "broken": "no grade"}[attempt["grade"]]
                yield one_line(f"{row['task']}, on {attempt['name']}: {said}. {attempt['why']}", 500)
    rejected = sum(a["sound"] and a["name"] != SOLUTION for row in report["tasks"] for a in row["attempts"])
    yield f"Self-check: {report['passed']} of {report['total']} passed. Wrong attempts rejected: {rejected}."


async def _tried(benchmark: FolderBenchmark, task: Task, name: str) -> Json:
    try:
        passed, why = await _graded(benchmark, task, name)
    except (OttoError, OSError) as error:
        return {"name": name, "grade": "broken", "sound": False, "why": str(error)}
    grade = "passed" if passed else "failed"
    return {"name": name, "grade": grade, "sound": passed == (name == SOLUTION), "why": why}


async def _graded(benchmark: FolderBenchmark, task: Task, name: str) -> tuple[bool, str]:
    if name == SOLUTION and name not in task.data["files"]:
        raise OttoError(f"Add a {SOLUTION}, as nothing else shows that the task can be passed.")
    with tempfile.TemporaryDirectory(prefix="otto-eval-", ignore_cleanup_errors=True) as temporary:
        (workspace := Path(temporary).resolve() / "work").mkdir()
        async with benchmark.prepare(task, workspace, 0) as stage:
            if not (attempt := _IDLE.get(name)):
                ran = await benchmark.run_author_script(task, name, workspace, (0, ASKS))
                attempt = Attempt(ran.output.strip(), "needs_input" if ran.code == ASKS else "answered")
            try:
                async with asyncio.timeout(benchmark.grading_seconds):
                    grade = await benchmark.check(task, stage, attempt)
            except TimeoutError:
                raise OttoError(f"Grading took over {benchmark.grading_seconds:g} s.") from None
    return grade.passed, grade.why
