"""Otto's runs where the work is a subagent's, or spans several turns and processes."""

import json

import pytest

from tests.support.episodes import FIXED, KEPT, Episode, once
from tests.support.projects import (
    ADD_TEST,
    BREAK_SHOP,
    PRICE_TEST,
    PYTHON_PROJECT,
    RUN_PYTEST,
    right_fix,
    wrong_fix,
)
from tests.support.proof import bash, edit
from tests.support.run_log import NEW, OLD, RunLog
from tests.support.vendor import Call, Fail, Say

pytestmark = pytest.mark.slow

# The worker can delegate only to a mode that it is not in.
DELEGATE = (
    Say(calls=[Call("switch_mode", {"mode": "plan"})]),
    Say(calls=[Call("delegate", {"mode": "solve", "task": "Do it."})]),
)
REPORT = Say("Finished.")
OUTAGE = Fail(400, "outage")


def subagent_outcomes(turn):
    events = (child["event"] for child in turn.events.of("child"))
    return [event["outcome"] for event in events if event["type"] == "tool_result"]


async def test_a_subagents_fix_is_verified(world):
    turn = await Episode(world, PYTHON_PROJECT, FIXED, KEPT).play(*DELEGATE, right_fix(), RUN_PYTEST, REPORT)
    assert subagent_outcomes(turn) == ["ok", "ok"]
    assert (turn.status, turn.tests["fixed"]) == ("verified", [ADD_TEST]), turn.describe()


async def test_a_test_that_a_subagent_broke_rejects_the_turn(world):
    turn = await Episode(world, PYTHON_PROJECT, FIXED).play(right_fix(), *DELEGATE, BREAK_SHOP, REPORT)
    assert subagent_outcomes(turn) == ["ok"]
    assert (turn.status, turn.tests["broken"]) == ("rejected", [PRICE_TEST]), turn.describe()


@pytest.mark.full_permissions
async def test_a_run_gives_way_to_a_subagents_command(world, tmp_path):
    log = RunLog(tmp_path)
    log.hold.touch()
    take_the_lock = f"import fcntl; fcntl.flock(open('{log.file}'), fcntl.LOCK_EX | fcntl.LOCK_NB)"
    command = bash(f'python -c "{take_the_lock}"; status=$?; rm {log.hold}; exit $status')
    episode = Episode(world, log.project, FIXED, cites=[1])
    turn = await episode.play(right_fix(), *DELEGATE, once(log.runs, command), REPORT)
    assert (turn.status, subagent_outcomes(turn)) == ("verified", ["ok"]), turn.describe()
    assert log.runs() == [OLD, OLD, NEW]


async def test_a_resumed_task_is_measured_from_where_it_began(world):
    episode = Episode(world, PYTHON_PROJECT, FIXED)
    assert (await episode.play(right_fix(), OUTAGE)).status == "failed"
    turn = await episode.play(prompt="Go on.", resume="last")
    assert (turn.status, turn.tests["fixed"]) == ("verified", [ADD_TEST]), turn.describe()


async def test_a_test_that_broke_before_the_stop_rejects_the_resumed_task(world):
    episode = Episode(world, PYTHON_PROJECT, FIXED)
    assert (await episode.play(BREAK_SHOP, OUTAGE)).status == "failed"
    turn = await episode.play(right_fix(), prompt="Go on.", resume="last")
    turn.assert_rejected(naming=PRICE_TEST)


@pytest.mark.full_permissions
async def test_a_resumed_session_takes_its_baseline_from_the_last_process(world, tmp_path):
    log = RunLog(tmp_path)
    episode = Episode(world, log.project, KEPT)
    await episode.play(right_fix())
    turn = await episode.play(edit("calc.py", "n * 2", "n + n"), resume="last")
    turn.assert_accepted("checked")
    assert log.runs() == [OLD, NEW, NEW]


async def test_criteria_that_were_stored_without_proofs_are_measured_when_their_task_goes_on(world, tmp_path):
    episode = Episode(world, PYTHON_PROJECT, KEPT)
    await episode.play(RUN_PYTEST, OUTAGE)
    export = json.loads(world.run("sessions", "--export", "last", "--to", "-").stdout) | {"version": 2}
    (stored,) = (entry["body"] for entry in export["entries"] if entry["kind"] == "criteria")
    del stored["proofs"], stored["edits_tests"]
    (tmp_path / "old.json").write_text(json.dumps(export))
    session = world.run("sessions", "--import", str(tmp_path / "old.json")).stdout.strip()
    turn = await episode.play(right_fix(), prompt="Go on.", resume=session)
    assert (turn.status, turn.end["criteria"][0]["proof"]) == ("verified", "fixed"), turn.describe()
    assert len(episode.proof.asked) == 1


async def test_measured_receipts_survive_an_export_and_an_import(world, tmp_path):
    episode = Episode(world, PYTHON_PROJECT, FIXED)
    rejected = await episode.play(wrong_fix())
    verified = await episode.play(edit("calc.py", "a * b", "a + b"), resume="last")
    world.run("sessions", "--export", "last", "--to", str(tmp_path / "session.json"))
    imported = world.run("sessions", "--import", str(tmp_path / "session.json"))
    assert imported.returncode == 0, imported.stderr
    export = json.loads(world.run("sessions", "--export", imported.stdout.strip(), "--to", "-").stdout)
    ends = [entry["body"] for entry in export["entries"] if entry["kind"] == "turn_end"]
    assert [end["status"] for end in ends] == ["rejected", "verified"]
    assert [end["runs"] for end in ends] == [rejected.end["runs"], verified.end["runs"]]
