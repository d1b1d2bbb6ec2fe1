"""Sending a rejected answer back, and which answer the turn ends with."""

from tests.support.proof import Proof, criteria, criterion, mark, verdict, write
from tests.support.vendor import Fail, Say

HAS_A_AND_B = criteria(criterion("answer", "has a"), criterion("answer", "has b"))


async def test_a_rejection_goes_back_twice_at_most_and_the_best_answer_survives(world):
    verdicts = [verdict(mark("yes"), mark("no", why="no b")), verdict(mark("no"), mark("no"))]
    proof = Proof(world.connect(), HAS_A_AND_B, verdicts)
    world.vendor.script(Say("a"), Say("neither"), Say("still neither"))
    events = await world.turn()
    assert [v["rework"] for v in events.of("verdict")] == [True, True, False]
    assert "- has b\n  Why: no b" in proof.worked[1].all_text and len(proof.worked) == 3
    assert (events.end["status"], events.end["text"]) == ("rejected", "a")
    assert [m["met"] for m in events.end["criteria"]] == ["yes", "no"]


async def test_an_outage_during_rework_keeps_the_rejected_answer(world):
    Proof(world.connect(), HAS_A_AND_B, verdict(mark("yes"), mark("no")))
    world.vendor.script(Say("First try."), write("x.py", "1"), Fail(400, "gone"))
    end = (await world.turn()).end
    assert (end["status"], end["text"]) == ("rejected", "First try.") and "gone" in end["error"]
    assert [m["met"] for m in end["criteria"]] == ["unknown", "no"]
