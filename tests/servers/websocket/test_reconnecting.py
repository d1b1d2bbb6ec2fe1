import asyncio
import json

import pytest

from tests.support.serving import Client, Refused, serving
from tests.support.vendor import Call, Say
from tests.support.waiting import until

BELL = {"name": "bell", "effect": "workspace"}
RING = Say(calls=[Call("bell")])
ASK = Say(calls=[Call("ask_user", {"question": "Which?"})])


@pytest.fixture(autouse=True)
def connected(world):
    world.connect()


async def away_at(served, kind, **options):
    """A client that drops once it has heard `kind`, and what it would attach with."""
    client = await served.client()
    state = await client.ask("open", **options)
    await client.ask("run", session=(session := state["session"]), prompt="go")
    await client.event(kind)
    await client.drop()
    await until(lambda: not served.hub.connections)
    return client, {
        "session": session,
        "stream": state["stream"],
        "after": client.numbered(session)[-1]["seq"],
    }


async def test_a_client_gets_exactly_what_it_missed(world):
    text = "".join(f"{number} " for number in range(300))
    world.vendor.script(ASK, Say(text, chunk=4))
    async with serving(world) as served:
        first, place = await away_at(served, "question_request")
        live = served.hub.sessions[session := place["session"]]
        live.answer(first.of("question_request")[0]["id"], "any", "")
        await until(lambda: live.turn == "idle")
        second = await served.client()
        state = await second.ask("attach", **place)
        await second.event("turn_end")
        heard = first.numbered(session) + second.numbered(session)
        assert (state["complete"], state["open"]) == (True, [])
        assert [message["seq"] for message in heard] == list(range(1, live.feed.last + 1))
        assert "".join(event["text"] for event in second.of("text_delta")) == text
        assert "result" in second.messages[1]


async def test_an_open_question_is_put_again_once(world):
    world.vendor.script(ASK, Say("ok"))
    async with serving(world) as served:
        first, place = await away_at(served, "question_request")
        second = await served.client()
        assert (await second.ask("attach", **place))["open"] == first.of("question_request")
        third = await served.client()
        assert (await third.ask("attach", **place | {"after": 0}))["open"] == []
        answer = {"session": place["session"], "request": (await third.event("question_request"))["id"]}
        await second.event("detached")
        with pytest.raises(Refused, match="not_attached"):
            await second.ask("answer", answer="old", **answer)
        await third.ask("answer", answer="new", **answer)
        await third.event("turn_end")
    assert "new" in world.vendor.requests[-1].results[0]


async def test_a_callback_is_marked_when_repeated_and_never_replayed_once_answered(world):
    world.vendor.script(RING, Say("ok"))
    async with serving(world) as served:
        first, place = await away_at(served, "callback", tools=[BELL])
        (call,) = first.of("callback")
        second = await served.client()
        assert call["repeat"] is False
        assert (await second.ask("attach", **place))["open"] == [call | {"repeat": True}]
        await second.ask("attach", **place | {"after": 0})
        assert await second.event("callback") == call | {"repeat": True}
        result = {"session": place["session"], "callback": call["id"]}
        assert await second.ask("result", value="rang", **result) == {"accepted": True}
        assert await second.ask("result", value="rang twice", **result) == {"accepted": False}
        await second.event("turn_end")
        third = await served.client()
        await third.ask("attach", **place | {"after": 0})
        await third.event("turn_end")
        assert third.of("callback") == []
        assert [event["reason"] for event in third.of("callback_closed")] == ["answered"]
    assert world.vendor.requests[-1].results == ["rang"]


@pytest.mark.parametrize("expires", [False, True])
async def test_a_callback_made_while_away_comes_only_if_it_is_still_wanted(world, expires):
    world.vendor.script(ASK, RING, Say("ok"))
    async with serving(world) as served:
        tool = BELL | {"timeout": 0.01 if expires else 600}
        first, place = await away_at(served, "question_request", tools=[tool])
        live = served.hub.sessions[place["session"]]
        live.answer(first.of("question_request")[0]["id"], "any", "")
        await until(lambda: live.turn == "idle" if expires else len(world.vendor.requests) == 2)
        second = await served.client()
        second.carry_out = lambda event: "rang"
        await second.ask("attach", **place)
        await second.event("turn_end")
        assert [event["repeat"] for event in second.of("callback")] == ([] if expires else [False])
    assert ("It was not run" if expires else "rang") in world.vendor.requests[-1].results[-1]


async def test_past_the_buffer_the_log_fills_the_gap_in_pages(world):
    world.vendor.script(Say("a " * 4000), RING, Say("ok"))
    async with serving(world, buffer_bytes=5000) as served:
        first = await served.client()
        opened = await first.ask("open", tools=[BELL])
        live = served.hub.sessions[session := opened["session"]]
        await first.drop()
        for prompt in ("one", "two"):
            await until(lambda: live.turn == "idle")
            live.run(prompt, 0)
        await until(lambda: b'"callback"' in live.feed.message(live.feed.last))
        second = await served.client()
        state = await second.ask("attach", session=session, stream=opened["stream"], after=0)
        assert (state["complete"], state["turn"]) == (False, "running")
        await second.ask("result", session=session, callback=state["open"][0]["id"])
        await second.event("turn_end")
        events, more = [], True
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("otto.servers.websocket.served_session._PAGE_BYTES", 1000)
            while more:
                after = events[-1]["entry"] if events else 0
                page = await second.ask("history", session=session, after=after, until=state["entry"])
                events, more = events + page["events"], page["more"]
        events += [m["event"] for m in second.numbered(session) if "entry" in m["event"]]
        assert after > 0
        assert events == json.loads(json.dumps(live.session.replay()))


async def stop_reading(served):
    """Returns once the server can write no more to a new connection."""
    socket = await served.connect(max_queue=1)
    await socket.recv()
    await socket.send(json.dumps({"id": 0, "method": "open"}))
    live = served.hub.sessions[json.loads(await socket.recv())["result"]["session"]]
    socket.transport.pause_reading()
    for _ in range(400):
        live.feed.add({"type": "warning", "text": "x" * 100_000})
        for _ in range(3):
            await asyncio.sleep(0)
    return socket, live


async def test_a_slow_reader_grows_no_memory_stalls_nobody_and_is_told_of_the_gap(world):
    world.vendor.script(Say("ok"))
    async with serving(world, buffer_bytes=300_000) as served:
        socket, live = await stop_reading(served)
        assert live.feed.last - live.feed.first < 4
        assert live.reader._socket.transport.get_write_buffer_size() < 300_000
        other = await served.client()
        assert (await other.turn(await other.open()))["text"] == "ok"
        socket.transport.resume_reading()
        served.clients.append(slow := Client(socket))
        await slow.heard(lambda message: message.get("seq", message["event"].get("seq")) == 400)
        assert slow.of("gap")
        last = 0
        for message in slow.messages:
            assert message.get("seq") == last + 1 or message["event"]["type"] == "gap"
            last = message.get("seq") or message["event"]["seq"]


async def test_a_reader_that_has_stopped_is_cut_off_and_its_session_kept(world, clock):
    async with serving(world) as served:
        socket, live = await stop_reading(served)
        clock.skip(121)
        await until(lambda: not served.hub.connections)
        assert list(served.hub.sessions) == [live.id]
        socket.transport.abort()
