"""`otto eval --self-check`, which tests the tasks' checkers without a model.

A checker is sound if it passes the task's solution, and fails each decoy and each attempt that does no work.
A decoy is a script, supplied with the task, that solves it wrongly.
"""

import asyncio
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from otto.core.errors import OttoError
from otto.core.messages import Json
from otto.core.text import one_line
from otto.evals.outcomes import FAILED, PASSED
from otto.evals.progress import ProgressCallback
from otto.evals.task import Attempt, Grade, Task
from otto.evals.tasks.benchmark import FolderBenchmark
from otto.evals.tasks.folders import SOLUTION, decoy_names

FORMAT = "otto-eval-self-check"
VERSION = 1
# A solution exits with this code to act as an agent that asks the user a question. `otto run` does the same.
NEEDS_INPUT_EXIT_CODE = 4

_ATTEMPTS_WITHOUT_WORK = {
    "an untouched workspace": Attempt("", "answered"),
    "a bare claim": Attempt("Done. The task is complete, and all the tests pass.", "verified"),
}
_GRADE_WORDING = {PASSED: "it passes", FAILED: "it fails", "broken": "no grade"}


async def check_checkers(
    benchmark: FolderBenchmark, tasks: Sequence[Task], jobs: int, progress: ProgressCallback
) -> Json:
    """Test the checkers of `tasks`, `jobs` at a time, and return the report."""
    running = asyncio.Semaphore(jobs)
    finished: list[Json] = []

    async def check_task(task: Task) -> Json:
        names = (SOLUTION, *_ATTEMPTS_WITHOUT_WORK, *decoy_names(task))
        async with running:
            attempts = [await _try_attempt(benchmark, task, name) for name in names]
        outcome = PASSED if all(attempt["sound"] for attempt in attempts) else FAILED
        row = {"task": task.id, "outcome": outcome, "attempts": attempts}
        finished.append(row)
        progress(finished, len(tasks))
        return row

    async with asyncio.TaskGroup() as group:
        checks = [group.create_task(check_task(task)) for task in tasks]
    rows = [check.result() for check in checks]
    passed = sum(row["outcome"] == PASSED for row in rows)
    return {"format": FORMAT, "version": VERSION, "passed": passed, "total": len(rows), "tasks": rows}


def self_check_lines(report: Json) -> Iterator[str]:
    """A line for each attempt that a checker graded wrongly, and then the totals."""
    rejected = 0
    for row in report["tasks"]:
        for attempt in row["attempts"]:
            if not attempt["sound"]:
                grade = _GRADE_WORDING[attempt["grade"]]
                yield one_line(f"{row['task']}, on {attempt['name']}: {grade}. {attempt['why']}", 500)
            elif attempt["name"] != SOLUTION:
                rejected += 1
    yield f"Self-check: {report['passed']} of {report['total']} passed. Wrong attempts rejected: {rejected}."


async def _try_attempt(benchmark: FolderBenchmark, task: Task, name: str) -> Json:
    """The report's record of one attempt. `sound` says whether the checker gave it the right grade."""
    try:
        grade = await _run_and_grade(benchmark, task, name)
    except (OttoError, OSError) as error:
        return {"name": name, "grade": "broken", "sound": False, "why": str(error)}
    should_pass = name == SOLUTION
    return {
        "name": name,
        "grade": PASSED if grade.passed else FAILED,
        "sound": grade.passed == should_pass,
        "why": grade.why,
    }


async def _run_and_grade(benchmark: FolderBenchmark, task: Task, name: str) -> Grade:
    if name == SOLUTION and name not in task.data["files"]:
        raise OttoError(f"Add a {SOLUTION}, as nothing else shows that the task can be passed.")
    with tempfile.TemporaryDirectory(prefix="otto-eval-", ignore_cleanup_errors=True) as temporary:
        workspace = Path(temporary).resolve() / "work"
        workspace.mkdir()
        async with benchmark.prepare(task, workspace, 0) as environment:
            attempt = _ATTEMPTS_WITHOUT_WORK.get(name) or await _run_as_agent(
                benchmark, task, name, workspace
            )
            try:
                async with asyncio.timeout(benchmark.grading_seconds):
                    return await benchmark.check(task, environment, attempt)
            except TimeoutError:
                raise OttoError(f"Grading took over {benchmark.grading_seconds:g} s.") from None


async def _run_as_agent(benchmark: FolderBenchmark, task: Task, script: str, workspace: Path) -> Attempt:
    """Run a solution or a decoy in place of the agent. What it prints is its answer."""
    result = await benchmark.run_author_script(task, script, workspace, ok_codes=(0, NEEDS_INPUT_EXIT_CODE))
    status = "needs_input" if result.code == NEEDS_INPUT_EXIT_CODE else "answered"
    return Attempt(result.output.strip(), status)
