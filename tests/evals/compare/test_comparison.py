"""Running `otto eval-compare`: outcomes, isolation, limits, the saved plan and the printed report."""

import asyncio
import hashlib
import json
import signal
import sys
from datetime import datetime
from pathlib import Path

import psutil
import pytest

from otto.core.errors import ConfigError
from otto.evals.compare import launch
from otto.evals.compare.report_text import comparison_lines
from otto.evals.tasks.scripts import available_sandbox
from tests.support import needs
from tests.support.waiting import until
from tests.support.world import KEY

RIGHT = "print('ANSWER: new')"
IMPROVES = "print('ANSWER:', 'new' if side == 'after' else 'old')"


@pytest.mark.slow
async def test_every_outcome_is_reached_and_every_row_keeps_its_exit_digest_and_time(rig):
    expected = {
        RIGHT: ("correct", 0),
        "print('ANSWER: old')": ("stale", 0),
        "print('ANSWER: other')": ("wrong", 0),
        "print('I cannot help with that.')": ("refusal", 0),
        "print('ANSWER: new or old')": ("ungradable", 0),
        "sys.stdout.write('new'); sys.exit(9)": ("operational_failure", 9),
        "print(json.dumps({'result': 'ANSWER: new'})); sys.exit(3)": ("correct", 3),
        "print(json.dumps({'result': 'ANSWER: new', 'is_error': True}))": ("operational_failure", 0),
        f"{RIGHT}; sys.exit(1)": ("correct", 1),
    }
    report = await rig.compare(rig.write_questions(*expected, {"do": RIGHT, "requires": "web"}))
    *rows, unsupported = rig.rows(report, "after")
    assert [(row["outcome"], row["exit_status"]) for row in rows] == list(expected.values())
    assert all(row["seconds"] > 0 and row["output_sha256"] for row in rows)
    assert rows[5]["output_sha256"] == hashlib.sha256(b"new").hexdigest()
    assert unsupported["outcome"] == "revision_unsupported" and len(rig.calls()) == 2 * len(rows)
    assert (report["passed"], report["total"], report["arms"]["after"]["hedged"]) == (3, 9, 1)
    assert "Neither arm has web" in "\n".join(comparison_lines(report))


@pytest.mark.slow
def test_the_command_prints_rows_and_a_table_and_tests_a_large_sample(rig):
    small = [{"do": RIGHT, "stratum": "small \x1b[31m"}] * 2
    file = rig.write_questions(
        *[{"do": IMPROVES, "stratum": "large"}] * 6, *[{"do": "", "stratum": "large"}] * 14, *small
    )
    command = ("eval-compare", *rig.arms, "--tasks", file.name, "--out", "out")
    done = rig.world.run(*command)
    shown = [" ".join(line.split()) for line in done.stdout.splitlines()]
    assert done.returncode == 0 and "\x1b" not in done.stdout
    assert any(line.startswith("q0 before stale 0 ") for line in shown)
    assert "large 20 0 14 0 6 0.0% 30.0% +30.0 0.0312" in shown
    assert "small 2 2 0 0 0 100.0% 100.0% +0.0 –" in shown
    assert "After is better on more tasks: exact McNemar test, two-sided, p = 0.0312 on 22 pairs." in shown
    report = json.loads(rig.world.run(*command, "--json").stdout)
    assert (report["passed"], report["total"], len(rig.calls())) == (8, 22, 44)
    assert [side for side, _ in rig.calls()[::2]] == [first for _, first in report["plan"]["order"]]


async def test_each_row_has_a_new_workspace_and_home_the_same_clock_and_no_saved_key(rig):
    (rig.world.home / ".env").write_text(f"ANTHROPIC_API_KEY={KEY}\n")
    rig.world.env["OTHER_TOKEN"] = token = "another-agents-own-token"
    look = (
        "print(json.dumps({'result': str([os.listdir(), os.listdir(Path.home()), open('a').read(), "
        "*map(os.environ.get, ('EVAL_CLOCK', 'ANTHROPIC_API_KEY', 'OTTO_HOME', 'OTHER_TOKEN'))])})); "
        "Path('left').touch(); (Path.home() / 'left').touch()"
    )
    file = rig.write_questions(*[{"do": look, "files": {"a": "given"}}] * 2)
    report = await rig.compare(file, clock=datetime(2031, 5, 6))
    when = "2031-05-06T00:00:00+00:00"
    assert {row["answer"] for row in report["rows"]} == {
        str([["a"], [], "given", when, None, None, "[secret]"])
    }
    assert all(when in prompt for _, prompt in rig.calls())
    assert not any(token in file.read_text() for file in rig.out.rglob("*.*"))


async def test_an_arm_finds_no_answers_and_no_earlier_rows(rig):
    if available_sandbox().name != "bubblewrap":
        needs.missing("bubblewrap does not work here")
    places = f"{str(rig.folder / 'questions.jsonl')!r}, {str(rig.out / 'plan.json')!r}"
    report = await rig.compare(rig.write_questions(f"print([os.path.isfile(place) for place in ({places})])"))
    assert [row["answer"] for row in report["rows"]] == ["[False, False]"] * 2


async def test_a_row_that_overruns_fails_and_leaves_no_process(rig, clock):
    pid_file = rig.folder / "pid"
    child = f"import os, time; open({str(pid_file)!r}, 'w').write(str(os.getpid())); time.sleep(600)"
    hang = f"{RIGHT}; sys.stdout.flush(); subprocess.run([sys.executable, '-c', {child!r}], process_group=0)"
    comparison = await rig.plan(rig.write_questions(f"if side == 'after': {hang}"), max_seconds=500)
    running = asyncio.create_task(comparison.run(lambda rows, total: None))
    await until(lambda: pid_file.exists() and pid_file.read_text())
    process = psutil.Process(int(pid_file.read_text()))
    clock.skip(501)
    await running
    (row,) = rig.rows(comparison.report(), "after")
    assert (row["outcome"], row["why"]) == ("operational_failure", "It ran for over 500 s.")
    assert row["exit_status"] and row["output_bytes"]
    await until(lambda: not process.is_running() or _is_dead(process))


def _is_dead(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


async def test_an_arm_that_prints_without_end_is_stopped(rig, monkeypatch):
    monkeypatch.setattr(launch, "MAX_OUTPUT_BYTES", 2**20)
    report = await rig.compare(rig.write_questions("while True: print('x' * 99)"))
    assert {row["why"] for row in report["rows"]} == {"It printed over 1 MB."}


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="It sends a signal.")
async def test_a_stopped_run_reports_missing_rows_and_continues_with_the_same_plan(rig):
    (gate := rig.folder / "gate").touch()
    third = "len(open(log.name).readlines()) == 3"
    waits = f"while {third} and os.path.exists({str(gate)!r}): time.sleep(.05)"
    file = rig.write_questions(*[f"{waits}\n{RIGHT}"] * 3)
    command = ("eval-compare", *rig.arms, "--tasks", str(file), "--json")
    with rig.world.start(*command) as process:
        try:
            await until(lambda: rig.log.read_text().count("\n") == 3)
        finally:
            process.send_signal(signal.SIGTERM)
        partial = json.loads(process.communicate()[0])
    assert process.returncode == 130 and not partial["complete"]
    assert [row["outcome"] for row in partial["rows"]] == ["correct"] * 2 + ["missing"] * 4
    assert (partial["passed"], partial["total"], partial["paired"]["pairs"]) == (1, 3, 3)
    gate.unlink()
    report = json.loads(rig.world.run(*command).stdout)
    assert (report["passed"], report["plan_sha256"], len(rig.calls())) == (
        3,
        partial["plan_sha256"],
        7,
    )
    assert report["folder"] == partial["folder"] and report["rows"][:2] == partial["rows"][:2]
    assert len({prompt for _, prompt in rig.calls()}) == 1


async def test_the_plan_is_on_disk_before_any_call_and_cannot_be_changed(rig):
    file = rig.write_questions(RIGHT)
    frozen = (await rig.plan(file)).frozen_plan
    saved = (rig.out / "plan.json").read_text()
    assert frozen.sha256 in saved and rig.calls() == []
    for other in ({"max_seconds": 5}, {"clock": datetime(2031, 5, 6)}, {"arms": rig.arms[::-1]}):
        with pytest.raises(ConfigError, match="holds a run of other"):
            await rig.plan(file, **other)
    (rig.out / "plan.json").write_text(saved.replace(frozen.plan["clock"], "1999-01-01"))
    with pytest.raises(ConfigError, match="has been changed"):
        await rig.plan(file)
    with pytest.raises(ConfigError, match="holds a run of other"):
        await rig.plan(rig.write_questions({"do": RIGHT, "answer": "newer"}))


@pytest.mark.slow
def test_an_arm_that_changes_stops_the_run_and_its_row_is_not_kept(rig):
    file = rig.write_questions(f"{RIGHT}\nif side == 'after': Path(__file__).write_text('')")
    done = rig.world.run("eval-compare", *rig.arms, "--tasks", str(file), "--json")
    report = json.loads(done.stdout)
    assert (done.returncode, report["changed"], rig.outcomes(report, "after")) == (
        1,
        ["after"],
        ["missing"],
    )
    assert not Path(report["folder"], "report.json").exists()


@pytest.mark.slow
async def test_folder_tasks_are_graded_by_their_checkers_whatever_is_claimed(rig):
    works = "Path('made').touch() if side == 'after' else print('Done, and it all works.')"
    tasks = {
        "a": (works, "", "test -f made"),
        "b": ("print('I refuse.')", "", "test -f made"),
        "c": (works, "", "exit 99"),
        "d": (works, "exit 1", "true"),
    }
    for name, (do, setup, check) in tasks.items():
        (folder := rig.folder / "tasks" / name).mkdir(parents=True)
        for file, text in (("prompt.txt", f"Do: {do}"), ("setup.sh", setup), ("check.sh", check)):
            (folder / file).write_text(text)
    report = await rig.compare(rig.folder / "tasks")
    assert rig.outcomes(report, "before") == [
        "wrong",
        "refusal",
        "ungradable",
        "operational_failure",
    ]
    assert rig.outcomes(report, "after")[0] == "correct"
