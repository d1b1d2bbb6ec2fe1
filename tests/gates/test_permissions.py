"""Asking the user to approve a call, and what each answer allows."""

import json

import pytest

from otto.core.gates import ApprovalDecision
from tests.support.asking import attended, bash
from tests.support.vendor import Call, Say

WRITE = Call("write_file", {"path": "made", "content": "hello\n"})


async def approval_requests(world, calls, answer, **options):
    """Run one turn in `ask` mode, and return the questions that it put."""
    return (await attended(world, calls, answer, permissions="ask", **options)).of("approval_request")


async def test_allowing_once_shows_the_diff_and_asks_again_next_time(world):
    first, second = await approval_requests(world, [WRITE, bash("touch other")], ApprovalDecision("once"))
    assert "+hello" in first["preview"] and second["preview"] == "touch other"
    assert sorted(path.name for path in world.workspace.iterdir()) == ["made", "other"]


@pytest.mark.slow
async def test_allowing_for_the_session_covers_only_that_command_and_survives_resume(world):
    assert (
        len(
            await approval_requests(
                world, [bash("touch a"), bash("touch a && ls")], ApprovalDecision("session")
            )
        )
        == 1
    )
    (question,) = await approval_requests(
        world, [bash("touch a"), bash("touch a; touch b")], ApprovalDecision("no"), resume="last"
    )
    assert question["scopes"] == ["run `touch b`"]
    assert len(await approval_requests(world, [bash("touch a")], ApprovalDecision("no"))) == 1


@pytest.mark.slow
async def test_a_grant_ends_with_its_workspace(world):
    other = world.workspace.with_name("other")
    other.mkdir()
    await approval_requests(world, [bash("touch a")], ApprovalDecision("session"))
    session = json.loads(world.run("sessions", "--json").stdout)[0]["id"]
    moved = {"resume": session, "workspace": other, "workspace_chosen": True}
    assert len(await approval_requests(world, [bash("touch a")], ApprovalDecision("no"), **moved)) == 1


async def test_declining_passes_the_reason_to_the_model(world):
    await approval_requests(world, [WRITE], ApprovalDecision("no", "put it in docs/"))
    assert "put it in docs/" in world.vendor.requests[1].results[0]
    assert not (world.workspace / "made").exists()


@pytest.mark.parametrize(
    "command", ["ls && touch m", "ls; touch m", "ls\ntouch m", "ls $(touch m)", "ls > m"]
)
async def test_a_command_is_judged_by_all_of_its_parts(world, command):
    (question,) = await approval_requests(world, [bash("ls && ls"), bash(command)], ApprovalDecision("no"))
    assert question["preview"] == command and not (world.workspace / "m").exists()


async def test_nobody_is_asked_about_an_edit_that_cannot_work(world):
    edit = Call("edit_file", {"path": "missing", "old": "a", "new": "b"})
    assert await approval_requests(world, [edit], ApprovalDecision("once")) == []
    assert "missing" in world.vendor.requests[1].results[0]


async def test_with_nobody_to_ask_the_call_is_denied_with_a_way_forward(world):
    world.connect().vendor.script(Say(calls=[WRITE]), Say("I couldn't."))
    events = await world.turn(permissions="ask")
    assert events.of("tool_result")[0]["outcome"] == "denied" and not (world.workspace / "made").exists()
    assert "--permissions full" in world.vendor.requests[1].results[0]


async def test_plan_only_reads_and_the_model_is_told_when_it_starts_and_ends(world):
    world.env["OTTO_SANDBOX"] = "off"
    world.connect().vendor.script(Say(calls=[WRITE, bash("touch m"), bash("ls")]), Say("Plan."), Say("Ok."))
    events = await world.turn(permissions="plan", attended=True)
    assert [result["outcome"] for result in events.of("tool_result")] == ["denied", "denied", "ok"]
    assert list(world.workspace.iterdir()) == []
    await world.turn(resume="last")
    first, _, last = world.vendor.requests
    assert "Plan mode is on" in first.all_text and "Plan mode is off" in last.texts[-1][1]
    assert first.system == last.system
