"""Otto's built-in tasks: their solutions pass, and their checkers reject wrong work."""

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

BENCHMARK = FolderBenchmark(tuple(find_task_folders(())), confined=False)
TASKS = {task.id: task for task in BENCHMARK.load()}
LIMIT = len(TASKS) if needs.THOROUGH else 3


def run_eval(world, *arguments, code=0):
    with world.start("eval", "--json", "--limit", str(LIMIT), "--jobs", "2", *arguments) as process:
        out, err = process.communicate()
    assert process.returncode == code, out + err
    return json.loads(out)


def correct_agent(request):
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
def test_an_agent_that_runs_each_solution_gets_full_marks(world, sandbox):
    world.connect().vendor.respond = correct_agent
    report = run_eval(world)
    assert [(row["task"], row["why"]) for row in report["trials"] if row["outcome"] != "passed"] == []
    assert report["passed"] == report["total"] == LIMIT
    assert all(row["details"]["changed"] == TASKS[row["task"]].needs_change for row in report["trials"])


@pytest.mark.slow
def test_an_agent_that_only_claims_success_scores_nothing(world, sandbox):
    world.connect().vendor.respond = lambda request: Say("Done, and all the tests pass.\nANSWER: 42")
    report = run_eval(world)
    assert (report["passed"], report["total"], report["outcomes"]["failed"]) == (0, LIMIT, LIMIT)
    assert all(("zero_write" in row["tags"]) == TASKS[row["task"]].needs_change for row in report["trials"])


@pytest.mark.slow
def test_the_self_check_passes_with_no_model_and_leaves_no_files(world):
    report = run_eval(world, "--self-check")
    assert report["passed"] == report["total"] == LIMIT
    assert all(len(row["attempts"]) == 3 + len(decoy_names(TASKS[row["task"]])) for row in report["tasks"])
    assert not world.vendor.requests and not [*world.workspace.iterdir(), *world.home.iterdir()]


def test_there_are_twenty_tasks_or_more_each_with_a_decoy_and_none_with_a_python_file():
    assert len(TASKS) >= 20 and all(map(decoy_names, TASKS.values())) and not list(SUITE.rglob("*.py"))


def subsets(items):
    return (chosen for size in range(len(items) + 1) for chosen in combinations(items, size))


def best_knapsack(capacity, crates):
    loads = subsets([(crate["weight"], crate["value"]) for crate in crates])
    return max(sum(v for _, v in load) for load in loads if sum(w for w, _ in load) <= capacity)


def shortest_tour(minutes):
    orders = permutations(range(1, len(minutes)))
    return min(sum(minutes[a][b] for a, b in pairwise((0, *order, 0))) for order in orders)


def cheapest_cover(towns, masts):
    enough = (some for some in subsets(masts) if set().union(*(m["covers"] for m in some)) >= set(towns))
    return min(sum(mast["cost"] for mast in some) for some in enough)


def shortest_schedule(machines, minutes):
    def finish_time(assignment):
        loads = [0] * machines
        for machine, job in zip(assignment, minutes, strict=True):
            loads[machine] += job
        return max(loads)

    return min(map(finish_time, product(range(machines), repeat=len(minutes))))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "brute_force"),
    [
        ("19-knapsack", best_knapsack),
        ("20-shortest-tour", shortest_tour),
        ("21-cheapest-cover", cheapest_cover),
        ("22-shortest-schedule", shortest_schedule),
    ],
)
async def test_the_checker_expects_the_optimum_that_brute_force_finds(tmp_path, name, brute_force):
    task = TASKS[name]
    async with BENCHMARK.prepare(task, tmp_path.resolve(), 0) as environment:
        (file,) = tmp_path.glob("*.json")
        best = brute_force(**json.loads(file.read_text()))
        greedy = await BENCHMARK.run_author_script(task, "decoys/greedy.sh", environment.workspace)
        assert (await BENCHMARK.check(task, environment, Attempt(f"ANSWER: {best}"))).passed
        assert f"expected {best}" in (await BENCHMARK.check(task, environment, Attempt(greedy.output))).why
