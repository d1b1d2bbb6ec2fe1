"""What happens past the limits of Otto's own runs and of the judge."""

import os

import pytest

from otto.core.steps import Step
from otto.verification.evidence import check_runs, tree_scanner
from otto.verification.evidence.check import Check
from otto.verification.evidence.run import CheckRun
from otto.verification.evidence.run_cache import RunCache
from otto.verification.numbered_steps import NumberedSteps
from otto.verification.verdict import parse_verdict
from tests.support.projects import PYTHON_PROJECT, UNTESTED_PROJECT, create_project, right_fix
from tests.support.proof import Proof, bash, believing_judge, criteria, criterion, mark, verdict, write
from tests.support.receipts import script_right_fix
from tests.support.running_checks import tree_of, write_project
from tests.support.vendor import Call, Say

FIXED = criteria(criterion("fixed", "add adds"))
RECORD = criteria(criterion("record", "The notes are written"))
CHECK = Check(start="make check")


def hash_follows_time(file):
    """Whether the tree's hash changes when only the file's time does."""
    before = tree_of(file.parent).hash
    os.utime(file, (1, 1))
    return tree_of(file.parent).hash != before


@pytest.mark.parametrize("limit", ["MAX_PATHS", "MAX_READ_BYTES"])
async def test_in_too_large_a_workspace_otto_runs_no_checks_and_says_so(world, monkeypatch, limit):
    monkeypatch.setattr(tree_scanner, limit, 3)
    script_right_fix(world, runs_tests=False)
    end = (await world.turn()).end
    assert end["status"] == "checked" and not end.get("runs")
    assert "Start Otto in the project's own folder" in " ".join(end["caveats"])


@pytest.mark.parametrize(("size", "is_large"), [(8 * 2**20, False), (8 * 2**20 + 1, True)])
def test_a_large_file_is_identified_by_its_size_and_time(tmp_path, size, is_large):
    (tmp_path / "data.bin").write_bytes(bytes(size))
    assert hash_follows_time(tmp_path / "data.bin") == is_large


def test_in_a_large_workspace_only_code_is_identified_by_its_content(tmp_path, monkeypatch):
    monkeypatch.setattr(tree_scanner, "LARGE_WORKSPACE_BYTES", 5)
    write_project(tmp_path, {"calc.py": "x = 1\n", "table.csv": "a,b\n"})
    assert hash_follows_time(tmp_path / "table.csv") and not hash_follows_time(tmp_path / "calc.py")


@pytest.mark.slow
async def test_of_seven_cited_checks_the_latest_six_are_run(world):
    create_project(world, UNTESTED_PROJECT)
    commands = [f"python check.py {number}" for number in range(7)]
    world.connect().vendor.script(right_fix(), *map(bash, commands), Say("Done."))
    Proof(world, FIXED, believing_judge(*range(2, 9)))
    end = (await world.turn()).end
    assert end["status"] == "verified" and {run["command"] for run in end["runs"]} == set(commands[1:])


@pytest.mark.slow
async def test_a_slow_suite_is_not_narrowed_to_too_many_files(world, monkeypatch):
    monkeypatch.setattr(check_runs, "MAX_SELECTED", 0)
    world.env["OTTO_COMMAND_TIMEOUT"] = "1"
    script_right_fix(world, runs_tests=False)
    create_project(world, PYTHON_PROJECT | {"tests/test_slow.py": "import time\n\ntime.sleep(60)\n"})
    end = (await world.turn()).end
    assert end["status"] == "checked" and "narrowed to" not in " ".join(end["caveats"])
    assert {run["exit_code"] for run in end["runs"]} == {None}


@pytest.mark.slow
async def test_a_run_that_prints_too_much_is_stopped_and_proves_nothing(world):
    script_right_fix(world, runs_tests=False)
    flood = "import os\n\nfor _ in range(65 * 1024):\n    os.write(1, b'x' * 1023 + b'\\n')\n"
    create_project(world, {"conftest.py": flood, "pytest.ini": "[pytest]\npythonpath = .\naddopts = -s\n"})
    end = (await world.turn()).end
    assert end["status"] == "checked" and end["runs"]
    assert all(run["exit_code"] is None and "printed over 64" in run["output"] for run in end["runs"])


def test_a_receipt_keeps_the_failure_line_of_a_long_output():
    noise = "all is well\n" * 700
    run = CheckRun(check=CHECK, files="after", exit_code=1, output=f"{noise}FAILED test_add\n{noise}")
    output = run.to_json()["output"]
    assert len(output) <= 6000 and "FAILED test_add" in output


def test_the_oldest_saved_result_is_deleted(tmp_path):
    cache = RunCache(tmp_path / "runs")
    run = CheckRun(check=CHECK, files="after", exit_code=0)
    cache.put(0, run)
    os.utime(next((tmp_path / "runs").iterdir()), (1, 1))
    for key in range(1, 61):
        cache.put(key, run)
    assert [cache.get(key, CHECK, "after") for key in range(61)] == [None, *[run] * 60]


async def test_the_judge_gets_two_exchanges_of_four_calls(world):
    five_reads = Say(calls=[Call("read_file", {"path": "notes.md"})] * 5)
    Proof(world.connect(), RECORD, [five_reads, five_reads, five_reads, verdict(mark("yes", 1))])
    world.vendor.script(write("notes.md", "x"), Say("Done."))
    events = await world.turn()
    results = [child["event"] for child in events.of("child") if child["event"]["type"] == "tool_result"]
    assert sum(result["ok"] for result in results) == 8 and events.end["status"] == "checked"


async def test_the_judges_request_is_cut_however_large_the_window(world):
    proof = Proof(world.connect(context_window=2_000_000), RECORD, verdict(mark("yes", 1)))
    world.vendor.script(write("notes.md", "some words\n" * 30_000), Say("Done."))
    await world.turn()
    assert 10_000 < len(proof.judged[0].texts[0][1]) < 101_000


def test_a_verdict_keeps_its_first_steps_and_tests():
    results = [{"id": str(number), "step": number, "name": "read_file"} for number in range(1, 22)]
    steps = [Step(index=one["step"], turn=1, job=None, arguments={}, result=one) for one in results]
    names = [f"test_{number}" for number in range(101)]
    arguments = {"criteria": [mark("yes", *range(1, 22), tests=names)]}
    (item,) = parse_verdict(arguments, 1, NumberedSteps(steps, 1)).items
    assert list(item.cited) == list(range(1, 21)) and item.tests == names[:100]
