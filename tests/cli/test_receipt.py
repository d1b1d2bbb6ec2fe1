"""Where `otto run` prints a receipt."""

import json

from tests.support.proof import Proof, criteria, mark, verdict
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
