"""Comparing two finished runs with `otto eval-compare --reports`."""

import json
from dataclasses import dataclass
from pathlib import Path

import pytest

from otto.core.errors import ConfigError
from otto.evals.benchmark import Benchmark
from otto.evals.compare.saved_reports import compare_reports
from otto.evals.task import Attempt, Grade, Task
from tests.support.evaluating import evaluate


@dataclass(frozen=True)
class CountingBenchmark(Benchmark):
    """A benchmark of `count` tasks, of which the first `passing` pass."""

    passing: int
    count: int = 2
    name, needs_model = "counting", False

    def load(self):
        return [Task(str(number), "") for number in range(self.count)]

    async def attempt(self, task, environment, agent):
        return Attempt()

    async def grade(self, task, environment, attempt, agent):
        return Grade(int(task.id) < self.passing)


async def run_and_get_folder(world, benchmark, **options):
    return Path((await evaluate(world, benchmark, **options))["folder"])


@pytest.mark.slow
async def test_repeated_trials_of_a_task_are_one_pair(world):
    runs = [
        str(await run_and_get_folder(world, CountingBenchmark(passing, 20), trials=2)) for passing in (1, 5)
    ]
    report = json.loads(world.run("eval-compare", "--reports", *runs, "--json").stdout)
    assert (report["passed"], report["total"], report["paired"]["pairs"]) == (10, 40, 20)
    # Eight trials differ, which would give 1/128.
    assert report["paired"]["p"] == 1 / 8
    assert "No difference is shown: exact sign test" in world.run("eval-compare", "--reports", *runs).stdout


@pytest.mark.slow
async def test_reports_of_other_conditions_or_of_one_run_are_refused(world):
    first, other = [
        await run_and_get_folder(world, CountingBenchmark(1), max_seconds=limit) for limit in (None, 9)
    ]
    done = world.run("eval-compare", "--reports", str(first), str(other))
    assert done.returncode == 2 and "differ in: max_seconds" in done.stderr
    for second, message in ((first / "report.json", "the same report"), (other / "run.json", "not a whole")):
        with pytest.raises(ConfigError, match=message):
            compare_reports(first, second)


async def test_a_trial_that_was_taken_out_of_a_report_counts_as_failed(world):
    before, after = [
        await run_and_get_folder(world, CountingBenchmark(passing)) / "report.json" for passing in (2, 1)
    ]
    report = json.loads(after.read_text())
    after.write_text(json.dumps(report | {"trials": report["trials"][:1]}))
    found = compare_reports(before, after)
    assert (found["passed"], found["total"], found["paired"]["before_better"]) == (1, 2, 1)
    assert "After: 1 trial missing, and counted as failed." in found["cautions"]
