"""Which recorded changes the judge sees in its diff."""

import pytest

from tests.support.proof import Proof, criteria, mark, verdict
from tests.support.undoing import run_turn, sh

pytestmark = pytest.mark.slow


async def run_judged_turn(world, *commands):
    proof = Proof(world, criteria("It is done"), verdict(mark("yes", 1)))
    events = await run_turn(world, None, *commands)
    return events, proof.judged[-1].texts[0][1]


async def test_a_builds_ignored_output_does_not_crowd_the_diff(auto):
    sh(auto, "echo dist > .gitignore; echo 'exit 0' > test.sh")
    build = "mkdir dist; for n in $(seq 30); do echo built > dist/$n.js; done"
    events, judge_input = await run_judged_turn(auto, "echo new > main.js; sh test.sh", build)
    assert "+new" in judge_input and "+built" not in judge_input
    assert events.end["status"] == "checked" and events.end["files"][0]["path"] == "main.js"


async def test_a_denied_file_that_a_command_moved_is_not_in_the_diff(full):
    sh(full, "echo private-words > diary.txt; echo 'mv diary.txt moved; echo new > a' > tidy.sh")
    assert full.run("permissions", "--deny", "read_file(diary.txt)").returncode == 0
    _, judge_input = await run_judged_turn(full, "sh tidy.sh")
    assert "+new" in judge_input and "private-words" not in judge_input
