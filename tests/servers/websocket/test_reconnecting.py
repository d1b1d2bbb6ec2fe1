"""WebSocket clients that disconnect, come back, or read too slowly."""

import asyncio
import json

import pytest

from tests.support.serving import ErrorReply, RecordingClient, serving
from tests.support.vendor import Call, Say
from tests.support.waiting import until

BELL = {"name": "bell", "effect": "workspace"}
RING = Say(calls=[Call("bell")])
ASK = Say(calls=[Call("ask_user", {"question": "Which?"})])


@pytest.fixture(autouse=True)
def connected(world):
    world.connect()


async def disconnect_after_event(served, kind, **options):
    """Start a turn and disconnect at the first `kind` event. Return the client and its `attach` params."""
    client = await served.client()
    state = await client.call("open", **options)
    await client.call("run", session=(session := state["session"]), prompt="go")
    await client.wait_for_event(kind)
    await client.disconnect()
    await until(lambda: not served.manager.connections)
    return client, {
        "session": session,
        "stream": state["stream"],
        "after": client.numbered_messages(session)[-1]["seq"],
    }


async def test_a_client_that_reconnects_gets_exactly_the_events_it_missed(world):
    text = "".join(f"{number} " for number in range(300))
    world.vendor.script(ASK, Say(text, chunk=4))
    async with serving(world) as served:
        first, attach_params = await disconnect_after_event(served, "question_request")
        served_session = served.manager.sessions[session := attach_params["session"]]
        served_session.answer(first.events_of_type("question_request")[0]["id"], "any", "")
        await until(lambda: served_session.turn_state == "idle")
        second = await served.client()
        state = await second.call("attach", **attach_params)
        await second.wait_for_event("turn_end")
        received = first.numbered_messages(session) + second.numbered_messages(session)
        assert (state["complete"], state["open"]) == (True, [])
        assert [message["seq"] for message in received] == list(
            range(1, served_session.events.last_number + 1)
        )
        assert "".join(event["text"] for event in second.events_of_type("text_delta")) == text
        assert "result" in second.messages[1]


async def test_an_unanswered_question_is_sent_once_to_each_client_that_attaches(world):
    world.vendor.script(ASK, Say("ok"))
    async with serving(world) as served:
        first, attach_params = await disconnect_after_event(served, "question_request")
        second = await served.client()
        assert (await second.call("attach", **attach_params))["open"] == first.events_of_type(
            "question_request"
        )
        third = await served.client()
        assert (await third.call("attach", **attach_params | {"after": 0}))["open"] == []
        answer = {
            "session": attach_params["session"],
            "request": (await third.wait_for_event("question_request"))["id"],
        }
        await second.wait_for_event("detached")
        with pytest.raises(ErrorReply, match="not_attached"):
            await second.call("answer", answer="old", **answer)
        await third.call("answer", answer="new", **answer)
        await third.wait_for_event("turn_end")
    assert "new" in world.vendor.requests[-1].results[0]


async def test_a_callback_is_marked_when_repeated_and_never_replayed_once_answered(world):
    world.vendor.script(RING, Say("ok"))
    async with serving(world) as served:
        first, attach_params = await disconnect_after_event(served, "callback", tools=[BELL])
        (call,) = first.events_of_type("callback")
        second = await served.client()
        assert call["repeat"] is False
        assert (await second.call("attach", **attach_params))["open"] == [call | {"repeat": True}]
        await second.call("attach", **attach_params | {"after": 0})
        assert await second.wait_for_event("callback") == call | {"repeat": True}
        result = {"session": attach_params["session"], "callback": call["id"]}
        assert await second.call("result", value="rang", **result) == {"accepted": True}
        assert await second.call("result", value="rang twice", **result) == {"accepted": False}
        await second.wait_for_event("turn_end")
        third = await served.client()
        await third.call("attach", **attach_params | {"after": 0})
        await third.wait_for_event("turn_end")
        assert third.events_of_type("callback") == []
        assert [event["reason"] for event in third.events_of_type("callback_closed")] == ["answered"]
    assert world.vendor.requests[-1].results == ["rang"]


@pytest.mark.parametrize("expires", [False, True])
async def test_a_callback_made_while_disconnected_is_sent_only_if_it_has_not_expired(world, expires):
    world.vendor.script(ASK, RING, Say("ok"))
    async with serving(world) as served:
        tool = BELL | {"timeout": 0.01 if expires else 600}
        first, attach_params = await disconnect_after_event(served, "question_request", tools=[tool])
        served_session = served.manager.sessions[attach_params["session"]]
        served_session.answer(first.events_of_type("question_request")[0]["id"], "any", "")
        await until(
            lambda: served_session.turn_state == "idle" if expires else len(world.vendor.requests) == 2
        )
        second = await served.client()
        second.on_callback = lambda event: "rang"
        await second.call("attach", **attach_params)
        await second.wait_for_event("turn_end")
        assert [event["repeat"] for event in second.events_of_type("callback")] == (
            [] if expires else [False]
        )
    assert ("It was not run" if expires else "rang") in world.vendor.requests[-1].results[-1]


async def test_events_that_left_the_buffer_can_be_read_from_the_history_in_pages(world):
    world.vendor.script(Say("a " * 4000), RING, Say("ok"))
    async with serving(world, buffer_bytes=5000) as served:
        first = await served.client()
        opened = await first.call("open", tools=[BELL])
        served_session = served.manager.sessions[session := opened["session"]]
        await first.disconnect()
        for prompt in ("one", "two"):
            await until(lambda: served_session.turn_state == "idle")
            served_session.queue_turn(prompt, 0)
        await until(lambda: b'"callback"' in served_session.events.message(served_session.events.last_number))
        second = await served.client()
        state = await second.call("attach", session=session, stream=opened["stream"], after=0)
        assert (state["complete"], state["turn"]) == (False, "running")
        await second.call("result", session=session, callback=state["open"][0]["id"])
        await second.wait_for_event("turn_end")
        events, more = [], True
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("otto.servers.websocket.served_session._HISTORY_PAGE_BYTES", 1000)
            while more:
                after = events[-1]["entry"] if events else 0
                page = await second.call("history", session=session, after=after, until=state["entry"])
                events, more = events + page["events"], page["more"]
        events += [m["event"] for m in second.numbered_messages(session) if "entry" in m["event"]]
        assert after > 0
        assert events == json.loads(json.dumps(served_session.agent_session.replay()))


async def stop_reading(served):
    """Open a session on a socket that stops reading, and add events until the server can write no more."""
    socket = await served.connect(max_queue=1)
    await socket.recv()
    await socket.send(json.dumps({"id": 0, "method": "open"}))
    served_session = served.manager.sessions[json.loads(await socket.recv())["result"]["session"]]
    socket.transport.pause_reading()
    for _ in range(400):
        served_session.events.add({"type": "warning", "text": "x" * 100_000})
        for _ in range(3):
            await asyncio.sleep(0)
    return socket, served_session


async def test_a_slow_client_uses_bounded_memory_blocks_no_other_and_is_told_of_the_gap(world):
    world.vendor.script(Say("ok"))
    async with serving(world, buffer_bytes=300_000) as served:
        socket, served_session = await stop_reading(served)
        assert served_session.events.last_number - served_session.events.first_number < 4
        assert served_session.subscriber._socket.transport.get_write_buffer_size() < 300_000
        other = await served.client()
        assert (await other.run_turn(await other.open()))["text"] == "ok"
        socket.transport.resume_reading()
        served.clients.append(slow := RecordingClient(socket))
        await slow.wait_for_message(lambda message: message.get("seq", message["event"].get("seq")) == 400)
        assert slow.events_of_type("gap")
        last = 0
        for message in slow.messages:
            assert message.get("seq") == last + 1 or message["event"]["type"] == "gap"
            last = message.get("seq") or message["event"]["seq"]


async def test_a_client_that_stops_reading_is_disconnected_and_its_session_stays_open(world, clock):
    async with serving(world) as served:
        socket, served_session = await stop_reading(served)
        clock.skip(121)
        await until(lambda: not served.manager.connections)
        assert list(served.manager.sessions) == [served_session.id]
        socket.transport.abort()
