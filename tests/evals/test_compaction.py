"""The `otto eval-compaction` benchmark."""

import json

import pytest

from otto.context import compaction as compactor
from otto.evals import compaction


@pytest.mark.slow
def test_every_constraint_survives_where_the_control_loses_some(world):
    done = world.run("eval-compaction", "--turns", "120", "--window", "8192", "--window", "32768", "--json")
    report = json.loads(done.stdout)
    assert (done.returncode, report["passed"], report["total"]) == (0, 16, 16)
    assert all(replay["control_kept"] < 8 for replay in report["replays"])


@pytest.mark.slow
def test_a_replay_that_never_compacts_exits_1(world):
    assert world.run("eval-compaction", "--turns", "8", "--window", "1000000").returncode == 1


async def test_a_compactor_that_drops_user_messages_loses_constraints(monkeypatch):
    monkeypatch.setattr(compactor, "USER_MESSAGES_SHARE", 0)
    assert (await compaction.replay(40, 8192)).kept < 8
