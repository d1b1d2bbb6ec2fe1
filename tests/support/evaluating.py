"""Running a benchmark in this process, against the world's vendor."""

from dataclasses import dataclass

from otto.evals.benchmark import Benchmark
from otto.evals.options import RunOptions
from otto.evals.runner import run_evaluation
from otto.evals.task import Grade, Task
from tests.support.vendor import Call, Say


async def evaluate(world, benchmark, progress=lambda rows, total: None, **choices):
    """Its results go in a new folder of the world's, unless `out` names one."""
    runs = world.home.with_name("runs")
    usual = {"verify": world.verify, "permissions": "full", "out": runs / str(len(list(runs.glob("*"))))}
    return await run_evaluation(
        benchmark, RunOptions(**usual | choices), {"OTTO_RETRY_SECONDS": "0"} | world.env, progress
    )


@dataclass(frozen=True)
class MakeFilesBenchmark(Benchmark):
    """Each task is to make the file of its name."""

    names: tuple[str, ...] = ("a", "b")
    name = "files"

    def load(self):
        prompt = "Make the file {} beside the quarterly invoice ledger".format
        return [Task(name, prompt(name), needs_change=True) for name in self.names]

    async def grade(self, task, stage, attempt, agent):
        made = (stage.workspace / task.id).exists()
        return Grade(made, "" if made else "It is missing.")


def makes_the_file(request):
    name = next(text for _, text in request.texts if text.startswith("Make the file")).split()[3]
    return Say("Made.") if request.results else Say(calls=[Call("write_file", {"path": name, "content": ""})])
