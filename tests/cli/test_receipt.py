"""Where `otto run` prints a receipt."""

import json
import shlex

import pytest

from tests.support.proof import Proof, criteria, mark, verdict
from tests.support.receipts import FAILURE_BEFORE, FIX_SUMMARY, script_explanation, script_right_fix
from tests.support.vendor import Say


def script_rejected_answer(world):
    world.connect().vendor.respond = lambda request: Say("It is 5.")
    return Proof(world, criteria("The sum is right"), verdict(mark("no", why="It is 4.")))


def test_the_receipt_goes_to_stderr_and_the_export_but_not_to_stdout(world):
    script_rejected_answer(world)
    done = world.run("run", "2+2?")
    assert (done.returncode, done.stdout) == (3, "It is 5.\n")
    assert "Done means:\n  - The sum is right" in done.stderr
    assert "✗ REJECTED: 0 of 1 met\n" in done.stderr and "Not met: It is 4." in done.stderr
    world.run("sessions", "--export", done.stderr.split()[-1], "--to", "out.md")
    export = (world.workspace / "out.md").read_text(encoding="utf-8")
    assert "**Done means:**" in export and "- [ ] **Not met:** The sum is right" in export


def test_turn_end_is_the_last_line_though_lessons_follow_it(world):
    proof = script_rejected_answer(world)
    done = world.run("run", "--json", "2+2?")
    assert proof.distilled and json.loads(done.stdout.splitlines()[-1])["type"] == "turn_end"


@pytest.mark.slow
def test_a_measured_receipt_follows_its_progress_and_names_a_command_that_prints_both_runs(world):
    script_right_fix(world)
    done = world.run("run", "fix add")
    assert (done.returncode, done.stdout) == (0, "It subtracted.\n")
    progress, receipt = done.stderr.split(f"✓ VERIFIED: 1 of 1 met\n  {FIX_SUMMARY}\n")
    assert "on the final files (3 passed)" in progress and "failed before, passes now" in receipt
    command = receipt.partition("Output of 2 runs: otto ")[2].splitlines()[0]
    before, after = world.run(*shlex.split(command)).stdout.split("on the final files")
    assert FAILURE_BEFORE in before and "3 passed" in after
    runs = json.loads(world.run(*shlex.split(command), "--json").stdout)
    assert [(run["files"], run["exit_code"]) for run in runs] == [("before", 1), ("after", 0)]
    world.run("sessions", "--export", "last", "--to", "out.md")
    export = (world.workspace / "out.md").read_text(encoding="utf-8")
    assert FIX_SUMMARY in export and FAILURE_BEFORE in export.partition("What Otto ran")[2]


@pytest.mark.slow
def test_json_has_the_progress_of_the_runs_and_ends_with_what_they_measured(world):
    script_right_fix(world)
    *events, end = map(json.loads, world.run("run", "--json", "fix add").stdout.splitlines())
    ended = [event for event in events if event["type"] == "check_progress" and event["state"] == "ended"]
    assert {event["files"] for event in ended} == {"before", "after"}
    assert end["tree"] and end["tests"]["ran"] == 3 and end["criteria"][0]["proof"] == "fixed"


@pytest.mark.slow
def test_a_checked_turn_exits_with_0_and_has_no_runs_to_print(world):
    script_explanation(world)
    done = world.run("run", "2+2?")
    assert done.returncode == 0 and "○ CHECKED: not proven, 1 of 1 met\n" in done.stderr
    assert "To go on" not in done.stderr and "--runs" not in done.stderr
    assert world.run("sessions", "--runs", "last").stdout == "Otto ran no check for this receipt.\n"
