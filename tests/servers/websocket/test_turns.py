"""Sessions and turns on the WebSocket server: the queue, callbacks, approvals and the server's policy."""

import asyncio
import sys
from dataclasses import replace

import pytest

from tests.support.serving import ErrorReply, serving
from tests.support.vendor import Call, Say
from tests.support.waiting import until

HANG = Say("Working", then="hang")
LAMP = {
    "name": "lamp",
    "effect": "workspace",
    "guidance": "Dim it at night.",
    "parameters": {"type": "object", "properties": {"level": {"type": "integer"}}},
}
DIM = Say(calls=[Call("lamp", {"level": 3})])


@pytest.fixture(autouse=True)
def connected(world):
    world.connect()


async def test_sessions_share_a_connection_and_can_be_listed_closed_and_resumed(world):
    world.vendor.respond = lambda request: Say("red" if "apple" in request.all_text else "blue")
    async with serving(world) as served:
        client = await served.client()
        first, second = await client.open(workspace="."), await client.open()
        ends = await asyncio.gather(client.run_turn(first, "apple"), client.run_turn(second, "sky"))
        assert [(end["session"], end["text"]) for end in ends] == [(first, "red"), (second, "blue")]
        with pytest.raises(ErrorReply, match="already_open"):
            await client.open(resume=first)
        await client.call("close", session=first)
        assert (await client.wait_for_event("closed", first))["reason"] == "asked"
        rows = (await client.call("list"))["sessions"]
        assert {row["id"]: row["open"] for row in rows} == {first: False, second: True}
        assert (await client.call("open", resume=first))["workspace"] == str(world.workspace)
        assert (await client.run_turn(first, "again"))["text"] == "red"
        assert "apple" in (await client.call("recall", session=first, query="apple"))["text"]


async def test_a_turn_over_the_limit_waits_and_one_over_the_queue_limit_is_refused(world):
    world.vendor.script(HANG, Say("third"))
    async with serving(world, turns=1, queue=1) as served:
        client = await served.client()
        one, two, three = [await client.open() for _ in range(3)]
        assert await client.call("run", session=one, prompt="one") == {"position": 0}
        assert await client.call("run", session=two, prompt="never sent") == {"position": 1}
        with pytest.raises(ErrorReply, match="busy"):
            await client.call("run", session=three, prompt="three")
        with pytest.raises(ErrorReply, match="turn_running"):
            await client.call("run", session=one, prompt="more")
        await client.call("cancel", session=two)
        assert (await client.wait_for_event("turn_refused", two))["code"] == "cancelled"
        await client.call("run", session=three, prompt="three")
        await client.wait_for_event("text_delta", one)
        assert len(world.vendor.requests) == 1
        await client.call("cancel", session=one)
        assert (await client.wait_for_event("turn_end", one))["status"] == "cancelled"
        assert (await client.wait_for_event("turn_end", three))["text"] == "third"
        assert await client.call("status") == {"connections": 1, "sessions": 3, "running": 0, "queued": 0}
    assert not any("never sent" in request.all_text for request in world.vendor.requests)


async def test_a_turn_that_cannot_begin_says_why_and_does_not_count_as_running(world):
    (world.home / "routes.json").unlink()
    async with serving(world, turns=1, queue=0) as served:
        client = await served.client()
        session = await client.open()
        await client.call("run", session=session, prompt="go")
        assert "No model" in (await client.wait_for_event("turn_refused"))["message"]
        assert (await client.call("status"))["running"] == 0


async def test_a_question_is_answered_and_the_turn_steered(world):
    world.vendor.script(Say(calls=[Call("ask_user", {"question": "Which?"})]), Say("ok"))
    async with serving(world) as served:
        client = await served.client()
        session = await client.open()
        await client.call("run", session=session, prompt="go")
        request = (await client.wait_for_event("question_request"))["id"]
        assert await client.call("steer", session=session, text="be brief") == {"accepted": True}
        assert await client.call("answer", session=session, request="q1", answer="x") == {"accepted": False}
        assert (await client.call("answer", session=session, request=request, answer="The green"))["accepted"]
        await client.wait_for_event("turn_end")
    assert "The green" in world.vendor.requests[-1].results[0]
    assert "be brief" in world.vendor.requests[-1].all_text


async def test_a_clients_tool_passes_the_schema_check_and_its_errors_reach_the_model(world):
    world.vendor.script(
        Say(calls=[Call("lamp", {"level": "low"})]), DIM, Say(calls=[Call("lamp")]), Say("ok")
    )
    async with serving(world) as served:
        client = await served.client()
        client.on_callback = lambda event: {"now": event["arguments"]["level"], "half": "\ud83d"}
        session = await client.open(profile="minimal")
        await client.call("add_tool", session=session, tool=LAMP)
        assert (await client.run_turn(session))["status"] == "answered"
        assert [event["arguments"] for event in client.events_of_type("callback")] == [{"level": 3}, {}]
    request = world.vendor.requests[-1]
    assert set(request.tool_names) == {"ask_user", "recall_memory", "lamp"}
    assert "Dim it at night." in request.system
    assert '"now": 3' in request.results[1]
    assert "'level'" in request.results[2]


async def test_a_refused_approval_never_reaches_the_tool(world):
    world.vendor.script(DIM, Say("ok"))
    async with serving(world) as served:
        client = await served.client()
        session = await client.open(tools=[LAMP], permissions="ask")
        await client.call("run", session=session, prompt="go")
        request = (await client.wait_for_event("approval_request"))["id"]
        await client.call("answer", session=session, request=request, answer=False, reason="Too dark.")
        await client.wait_for_event("turn_end")
        assert client.events_of_type("callback") == []
    assert "Too dark." in world.vendor.requests[-1].results[0]


async def test_a_callback_times_out_or_is_cancelled_and_the_client_is_told(world):
    world.vendor.script(DIM, Say("ok"), DIM)
    async with serving(world) as served:
        client = await served.client()
        short_timeout = await client.open(tools=[LAMP | {"timeout": 0.01}])
        await client.run_turn(short_timeout)
        assert "gave no result" in world.vendor.requests[-1].results[0]
        assert (await client.wait_for_event("callback_closed", short_timeout))["reason"] == "timeout"
        session = await client.open(tools=[LAMP])
        await client.call("run", session=session, prompt="go")
        call = (await client.wait_for_event("callback", session))["id"]
        await client.call("cancel", session=session)
        closed = await client.wait_for_event("callback_closed", session)
        assert (closed["id"], closed["reason"]) == (call, "cancelled")
        assert await client.call("result", session=session, callback=call) == {"accepted": False}


async def test_an_idle_session_is_closed_but_a_working_one_is_not(world):
    world.vendor.script(HANG, Say(calls=[Call("ask_user", {"question": "Which?"})]))
    async with serving(world) as served:
        client = await served.client()
        working, asking, idle = [await client.open() for _ in range(3)]
        for session, kind in ((working, "text_delta"), (asking, "question_request")):
            await client.call("run", session=session, prompt="go")
            await client.wait_for_event(kind, session)
        served.manager.limits = replace(served.manager.limits, idle_seconds=0.01)
        idle_closer = asyncio.create_task(served.manager.close_idle_sessions())
        assert (await client.wait_for_event("closed", idle))["reason"] == "idle"
        assert (await client.wait_for_event("turn_end", asking))["status"] == "cancelled"
        await until(lambda: list(served.manager.sessions) == [working])
        idle_closer.cancel()


async def test_the_servers_flags_limit_what_a_client_may_ask_for(world):
    other = world.workspace.with_name("work-too")
    other.mkdir()
    world.vendor.respond = lambda request: Say("ok")
    private = (await world.turn("secret plans", workspace=other)).end["session"]
    asks = [{"workspace": name} for name in ("..", str(other), "../nothing")]
    if sys.platform != "win32":
        (world.workspace / "link").symlink_to(other)
        asks.append({"workspace": "link"})
    asks += [{"workspace": ".", "add_dirs": [str(other)]}, {"permissions": "auto"}, {"profile": "full"}]
    asks += [{"trust": True}, {"checks": ["true"]}, {"container": "any"}, {"max_calls": 6}, {"max_cost": 2}]
    flags = {"permissions": "ask", "profile": "files", "max_calls": 5, "max_cost": 1.0}
    async with serving(world, flags=flags) as served:
        client = await served.client()
        for asked in asks:
            with pytest.raises(ErrorReply, match="forbidden"):
                await client.open(**asked)
        assert await client.call("list") == {"sessions": []}
        with pytest.raises(ErrorReply, match="not_found"):
            await client.open(resume=private, workspace=".")
        state = await client.call("open", workspace=".")
        assert (state["permissions"], state["profile"]) == ("ask", "files")
        with pytest.raises(ErrorReply, match="forbidden"):
            await client.call("set_permissions", session=state["session"], permissions="full")
        await client.call("set_permissions", session=state["session"], permissions="plan")
        await client.run_turn(state["session"])
        assert served.manager.sessions[state["session"]].agent_session.permission_mode == "plan"
    assert "execute_bash" not in world.vendor.requests[-1].tool_names


@pytest.mark.parametrize("ceiling", ["auto", "full"])
async def test_a_client_can_approve_leaving_its_folders_only_under_full(world, ceiling):
    outside = world.workspace.with_name("outside.txt")
    call = Call("execute_bash", {"command": f"echo x > '{outside.as_posix()}'", "outside": True})
    world.vendor.script(Say(calls=[call]), Say("ok"))
    async with serving(world, flags={"permissions": ceiling}) as served:
        client = await served.client()
        session = await client.open(workspace=".", permissions="auto")
        await client.call("run", session=session, prompt="go")
        first = await client.wait_for_message(
            lambda m: m.get("event", {}).get("type") in ("approval_request", "turn_end")
        )
        if request := first["event"].get("id"):
            await client.call("answer", session=session, request=request, answer=True)
        await client.wait_for_event("turn_end")
    assert outside.exists() == (ceiling == "full")
    assert ("lets nothing outside" in world.vendor.requests[-1].results[0]) == (ceiling == "auto")


async def test_a_message_can_attach_only_files_in_the_allowed_folders(world):
    (world.workspace / "in.txt").write_text("inside words")
    (outside := world.workspace.with_name("out.txt")).write_text("outside words")
    world.vendor.respond = lambda request: Say("ok")
    async with serving(world, flags={"permissions": "auto"}) as served:
        client = await served.client()
        session, bare = await client.open(workspace="."), await client.open()
        for which, text in ((session, "See @../out.txt"), (bare, f"See @{outside.as_posix()}")):
            await client.run_turn(which, text)
        await client.run_turn(session, "See @in.txt, which imports @/components/nothing")
    assert "inside words" in world.vendor.requests[-1].all_text
    assert not any("outside words" in request.all_text for request in world.vendor.requests)
