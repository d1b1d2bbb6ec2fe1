"""Running a benchmark in the test's own process, against the world's mock vendor."""

from dataclasses import dataclass

from otto.evals.benchmark import Benchmark
from otto.evals.options import RunOptions
from otto.evals.runner import run_evaluation
from otto.evals.task import Grade, Task
from tests.support.vendor import Call, Say


async def evaluate(world, benchmark, progress=lambda rows, total: None, **options):
    """Run a benchmark and return its report. Results go in a new folder, unless `out` names one."""
    runs = world.home.with_name("runs")
    defaults = {"verify": world.verify, "permissions": "full", "out": runs / str(len(list(runs.glob("*"))))}
    return await run_evaluation(
        benchmark, RunOptions(**defaults | options), {"OTTO_RETRY_SECONDS": "0"} | world.env, progress
    )


@dataclass(frozen=True)
class MakeFilesBenchmark(Benchmark):
    """A benchmark in which each task is to create a file with the name of the task."""

    names: tuple[str, ...] = ("a", "b")
    name = "files"

    def load(self):
        prompt = "Make the file {} beside the quarterly invoice ledger".format
        return [Task(name, prompt(name), needs_change=True) for name in self.names]

    async def grade(self, task, environment, attempt, agent):
        made = (environment.workspace / task.id).exists()
        return Grade(made, "" if made else "It is missing.")


def makes_the_file(request):
    """A mock model that solves the tasks of `MakeFilesBenchmark`."""
    name = next(text for _, text in request.texts if text.startswith("Make the file")).split()[3]
    return Say("Made.") if request.results else Say(calls=[Call("write_file", {"path": name, "content": ""})])
