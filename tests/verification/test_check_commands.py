"""The person's own checks: `--check`, and those saved for the workspace."""

import pytest

from otto.config.home import Home
from otto.config.workspaces import change_checks
from tests.support.proof import Proof, criteria, criterion, mark, verdict, write
from tests.support.vendor import Say

SAYS_FOUR = criteria(criterion("answer", "It says 4"))


async def test_no_judge_can_overrule_a_failing_check(world):
    proof = Proof(world.connect(), SAYS_FOUR, verdict(mark("yes")))
    world.vendor.respond = lambda request: Say("Done.")
    end = (await world.turn(checks=("true", "echo broken$((1+1)); exit 3"))).end
    assert end["status"] == "rejected" and "broken2" in proof.worked[1].all_text
    assert [(m["met"], m["basis"]) for m in end["criteria"][1:]] == [("yes", "check"), ("no", "check")]
    assert end["criteria"][2]["evidence"][0]["exit_code"] == 3


@pytest.mark.slow
def test_a_check_runs_with_no_verify_too_and_sets_the_exit_code(world):
    world.connect().vendor.script(Say("Done."), write("ok.txt", ""), Say("Now done."))
    done = world.run("run", "go", "--permissions", "full", "--check", "test -e ok.txt")
    assert (done.returncode, done.stdout, len(world.vendor.requests)) == (0, "Now done.\n", 3)
    world.vendor.respond = lambda request: Say("Done.")
    assert world.run("run", "go", "--check", "false").returncode == 3


async def test_a_saved_check_runs_after_work_and_not_after_talk(world):
    change_checks(Home.locate(world.env), world.workspace, lambda checks: ["test -e n.txt"])
    world.connect().vendor.script(Say("Hello."), write("n.txt", ""), Say("Done."))
    assert (await world.turn("hi")).end["status"] == "answered"
    end = (await world.turn("make it")).end
    assert (end["criteria"][-1]["text"], end["criteria"][-1]["met"]) == ("`test -e n.txt` exits 0", "yes")
    # A saved check knows nothing of the request, so it doesn't show the work.
    assert end["status"] == "checked"
