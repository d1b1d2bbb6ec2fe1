"""Otto's own tasks."""

import json
import re
import shlex
import sys
from itertools import combinations, pairwise, permutations, product

import pytest

from otto.evals.task import Attempt
from otto.evals.tasks.benchmark import FolderBenchmark
from otto.evals.tasks.folders import SOLUTION, SUITE, decoy_names, find_task_folders
from otto.evals.tasks.scripts import available_sandbox
from tests.support import needs
from tests.support.proof import bash
from tests.support.vendor import Call, Say

pytestmark = [pytest.mark.skipif(sys.platform == "win32", reason="needs sh"), pytest.mark.timeout(900)]

OURS = FolderBenchmark(tuple(find_task_folders(())), confined=False)
TASKS = {task.id: task for task in OURS.load()}
LIMIT = len(TASKS) if needs.THOROUGH else 3


def report_of(world, *arguments, code=0):
    with world.start("eval", "--json", "--limit", str(LIMIT), "--jobs", "2", *arguments) as process:
        out, err = process.communicate()
    assert process.returncode == code, out + err
    return json.loads(out)


def correct_worker(request):
    task = next(task for task in TASKS.values() if any(task.prompt in text for _, text in request.texts))
    script = (SUITE / task.id / SOLUTION).read_text()
    if not request.results:
        return bash(f"PYTHON={shlex.quote(sys.executable)} sh -c {shlex.quote(script)}")
    if "exit 4" in script:
        return Say(calls=[Call("ask_user", {"question": re.search(r"Which.*\?", request.all_text)[0]})])
    return Say("\n".join(["Done.", *re.findall(r"ANSWER: [\d.]+", str(request.results[0]))]))


@pytest.fixture
def sandbox():
    if available_sandbox().name == "none":
        needs.missing("there is no sandbox")


@pytest.mark.slow
def test_a_worker_that_does_each_solution_through_its_tools_scores_full_marks(world, sandbox):
    world.connect().vendor.respond = correct_worker
    report = report_of(world)
    assert [(row["task"], row["why"]) for row in report["trials"] if row["outcome"] != "passed"] == []
    assert report["passed"] == report["total"] == LIMIT
    assert all(row["details"]["changed"] == TASKS[row["task"]].needs_change for row in report["trials"])


@pytest.mark.slow
def test_a_worker_that_only_claims_success_scores_nothing(world, sandbox):
    world.connect().vendor.respond = lambda request: Say("Done, and all the tests pass.\nANSWER: 42")
    report = report_of(world)
    assert (report["passed"], report["total"], report["outcomes"]["failed"]) == (0, LIMIT, LIMIT)
    assert all(("zero_write" in row["tags"]) == TASKS[row["task"]].needs_change for row in report["trials"])


@pytest.mark.slow
def test_the_self_check_passes_with_no_model_and_leaves_no_files(world):
    report = report_of(world, "--self-check")
    assert report["passed"] == report["total"] == LIMIT
    assert all(len(row["attempts"]) == 3 + len(decoy_names(TASKS[row["task"]])) for row in report["tasks"])
    assert not world.vendor.requests and not [*world.workspace.iterdir(), *world.home.iterdir()]


def test_there_are_twenty_tasks_or_more_each_with_a_decoy_and_none_with_a_python_file():
    assert len(TASKS) >= 20 and all(map(decoy_names, TASKS.values())) and not list(SUITE.rglob("*.py"))


def subsets(items):
    return (chosen for size in range(len(items) + 1) for chosen in combinations(items, size))


def knapsack(capacity, crates):
    loads = subsets([(crate["weight"], crate["value"]) for crate in crates])
    return max(sum(v for _, v in load) for load in loads if sum(w for w, _ in load) <= capacity)


def tour(minutes):
    orders = permutations(range(1, len(minutes)))
    return min(sum(minutes[a][b] for a, b in pairwise((0, *order, 0))) for order in orders)


def cover(towns, masts):
    enough = (some for some in subsets(masts) if set().union(*(m["covers"] for m in some)) >= set(towns))
    return min(sum(mast["cost"] for mast in some) for some in enough)


def schedule(machines, minutes):
    def finish(places):
        loads = [0] * machines
        for place, job in zip(places, minutes, strict=True):
            loads[place] += job
        return max(loads)

    return min(map(finish, product(range(machines), repeat=len(minutes))))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "exhaust"),
    [
        ("19-knapsack", knapsack),
        ("20-shortest-tour", tour),
        ("21-cheapest-cover", cover),
        ("22-shortest-schedule", schedule),
    ],
)
async def test_the_checker_wants_the_optimum_that_trying_everything_finds(tmp_path, name, exhaust):
    task = TASKS[name]
    async with OURS.prepare(task, tmp_path.resolve(), 0) as stage:
        (file,) = tmp_path.glob("*.json")
        best = exhaust(**json.loads(file.read_text()))
        greedy = await OURS.run_author_script(task, "decoys/greedy.sh", stage.workspace)
        assert (await OURS.check(task, stage, Attempt(f"ANSWER: {best}"))).passed
        assert f"expected {best}" in (await OURS.check(task, stage, Attempt(greedy.output))).why
