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
class Counting(Benchmark):
    """It passes the tasks below `reach`."""

    reach: int
    count: int = 2
    name, needs_model = "counting", False

    def load(self):
        return [Task(str(number), "") for number in range(self.count)]

    async def attempt(self, task, stage, agent):
        return Attempt()

    async def grade(self, task, stage, attempt, agent):
        return Grade(int(task.id) < self.reach)


async def folder_of(world, benchmark, **choices):
    return Path((await evaluate(world, benchmark, **choices))["folder"])


@pytest.mark.slow
async def test_repeated_trials_of_a_task_are_one_pair(world):
    runs = [str(await folder_of(world, Counting(reach, 20), trials=2)) for reach in (1, 5)]
    report = json.loads(world.run("eval-compare", "--reports", *runs, "--json").stdout)
    assert (report["passed"], report["total"], report["paired"]["pairs"]) == (10, 40, 20)
    # Eight trials differ, which would give 1/128.
    assert report["paired"]["p"] == 1 / 8
    assert "No difference is shown: exact sign test" in world.run("eval-compare", "--reports", *runs).stdout


@pytest.mark.slow
async def test_reports_of_other_conditions_or_of_one_run_are_refused(world):
    first, other = [await folder_of(world, Counting(1), max_seconds=limit) for limit in (None, 9)]
    done = world.run("eval-compare", "--reports", str(first), str(other))
    assert done.returncode == 2 and "differ in: max_seconds" in done.stderr
    for second, said in ((first / "report.json", "the same report"), (other / "run.json", "not a whole")):
        with pytest.raises(ConfigError, match=said):
            compare_reports(first, second)


async def test_a_trial_that_was_taken_out_of_a_report_counts_as_failed(world):
    before, after = [await folder_of(world, Counting(reach)) / "report.json" for reach in (2, 1)]
    report = json.loads(after.read_text())
    after.write_text(json.dumps(report | {"trials": report["trials"][:1]}))
    found = compare_reports(before, after)
    assert (found["passed"], found["total"], found["paired"]["before_better"]) == (1, 2, 1)
    assert "After: 1 trial missing, and counted as failed." in found["cautions"]
