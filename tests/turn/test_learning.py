"""What routing and lessons learn from a turn's verdicts."""

import pytest

from tests.support.episodes import FIXED, Episode
from tests.support.projects import HEALTHY_PYTHON_PROJECT
from tests.support.proof import Proof, criteria, criterion, edit, mark, verdict
from tests.support.vendor import Call, Say
from tests.support.world import Events


async def test_a_verdict_counts_for_the_worker_and_only_trouble_starts_a_lessons_call(world):
    lesson = "When a unit conversion is asked for, state the unit beside the converted number."
    saving = [Say(calls=[Call("save_lessons", {"lessons": [lesson]})])]
    proof = Proof(
        world.connect(),
        criteria(criterion("answer", "It has the unit")),
        [verdict(mark("no")), verdict(mark("yes"))],
        saving,
    )
    world.routes(pins={"reason": "local:worker", "evaluate": "local:judge"})
    world.vendor.respond = lambda request: Say("Done.")
    events = Events()
    async with world.session(checks=("true",)) as session:
        for _ in range(2):
            await session.run("convert this number to another unit, a conversion", events.append)
            await session.finish_background()
        records = session.runtime.gateway.outcomes.pass_rates()
    assert len(proof.distilled) == 1 and [n["lesson"] for n in events.of("note") if "lesson" in n] == [lesson]
    assert lesson in proof.worked[-1].all_text and lesson not in proof.judged[-1].all_text
    assert [(str(model), record.passed) for model, record in records["reason"].items()] == [
        ("local:worker", 2)
    ]


@pytest.mark.slow
async def test_a_checked_turn_teaches_nothing_though_the_worker_was_asked_for_a_test(world):
    episode = Episode(world, HEALTHY_PYTHON_PROJECT, FIXED)
    world.routes(pins={"reason": "local:worker", "evaluate": "local:judge"})
    async with world.session() as session:
        turn = await episode.play(edit("calc.py", "n * 2", "n + n"), session=session)
        await session.finish_background()
        records = session.runtime.gateway.outcomes.pass_rates()
    assert (turn.status, len(turn.sent_back)) == ("checked", 1)
    assert (records, episode.proof.distilled) == ({}, [])
