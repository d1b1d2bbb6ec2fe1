import asyncio
import json
import logging
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st
from websockets.exceptions import InvalidStatus

from otto.core.errors import ConfigError
from otto.servers.websocket.auth import normalize_origin
from otto.servers.websocket.event_buffer import ReplayBuffer
from tests.support.serving import TOKEN, Refused, serving
from tests.support.waiting import until


async def status_of(served, **keywords):
    try:
        async with served.connect(**keywords):
            return 101
    except InvalidStatus as refusal:
        return refusal.response.status_code


async def test_only_the_token_gets_a_handshake(world, caplog):
    caplog.set_level(logging.DEBUG)
    async with serving(world) as served:
        for wrong in ("", "Bearer ", f"Bearer {TOKEN[:-1]}", f"Bearer {TOKEN}x", f"Basic {TOKEN}"):
            assert await status_of(served, additional_headers={"Authorization": wrong.strip()}) == 401
        assert await status_of(served, additional_headers={}) == 401
        assert await status_of(served, additional_headers={"authorization": f"bearer {TOKEN}"}) == 101
        assert await status_of(served, subprotocols=["otto.v2"]) == 400
    assert not [r for r in caplog.pass_rates if TOKEN in r.getMessage() and r.name != "websockets.client"]


async def test_a_browser_needs_a_listed_origin_and_the_token(world):
    browser = {"additional_headers": {}, "subprotocols": ["otto.v1", f"otto.token.{quote(TOKEN, safe='')}"]}
    async with serving(world, origins=(normalize_origin("HTTPS://App.example:443/"),)) as served:
        for origin in ("https://app.example.net", "http://app.example", "null", "https://app.example:8"):
            assert await status_of(served, origin=origin, **browser) == 403
        assert await status_of(served, origin="https://app.example", additional_headers={}) == 401
        guesses = {**browser, "subprotocols": [*browser["subprotocols"], "otto.token.other"]}
        assert await status_of(served, **guesses) == 401
        client = await served.client(origin="https://app.example", **browser)
        assert client.socket.subprotocol == "otto.v1"
        assert client.of("hello")[0]["protocol"] == 1


@pytest.mark.parametrize(
    "origin", ["*", "null", "app.example", "https://*.example", "https://a.example/page"]
)
def test_what_is_no_origin_cannot_be_listed(origin):
    with pytest.raises(ConfigError, match="not an origin"):
        normalize_origin(origin)


async def test_connections_and_sessions_are_limited_until_one_closes(world):
    async with serving(world, connections=1, sessions=1) as served:
        client = await served.client()
        session = await client.open()
        assert await status_of(served) == 503
        with pytest.raises(Refused, match="too_many_sessions"):
            await client.open()
        await client.ask("close", session=session)
        assert await client.open() != session
        await client.drop()
        await until(lambda: not served.hub.connections)
        assert await status_of(served) == 101


async def test_a_bad_message_gets_a_code_and_the_connection_lives(world):
    def request(method, **params):
        return json.dumps({"id": "x", "method": method, "params": params})

    table = [
        ("{", None, "bad_message"),
        (b"\xff\xfe\xfd", None, "bad_message"),
        ("[]", None, "bad_message"),
        ('{"id": true, "method": "list"}', None, "bad_message"),
        ('{"id": 1, "method": "open", "params": {"max_cost": NaN}}', None, "bad_message"),
        ("[" * 100_000, None, "bad_message"),
        ('{"id": "x", "method": "list", "params": {"a": ' + "[" * 70 + "]" * 70 + "}}", "x", "bad_message"),
        (request("list", a=[0] * 200_001), "x", "bad_message"),
        ('{"id": "x", "method": []}', "x", "bad_message"),
        (request("fly"), "x", "unknown_method"),
        (request("open", max_call=1), "x", "invalid"),
        (request("open", max_calls="1"), "x", "invalid"),
        (request("open", max_calls=0), "x", "invalid"),
        (request("open", model="nonsense"), "x", "invalid"),
        (request("open", workspace="missing"), "x", "invalid"),
        (request("open", workspace="a\0b"), "x", "forbidden"),
        (request("open", tools=[{"name": "read_file"}]), "x", "invalid"),
        (request("open", tools=[{"name": "a", "parameters": {"type": 3}}]), "x", "invalid"),
        (request("open", resume="\ud800"), "x", "not_found"),
        (request("run", session="none", prompt="go"), "x", "not_open"),
    ]
    async with serving(world) as served, served.connect() as socket:
        await socket.recv()
        for text, number, code in table:
            await socket.send(text)
            reply = json.loads(await socket.recv())
            assert (reply["id"], reply["error"]["code"]) == (number, code), (text[:80], reply)
        assert served.hub.sessions == {}


async def test_a_message_past_the_limit_closes_only_its_connection(world):
    async with serving(world, message_bytes=1000) as served:
        greedy, other = await served.client(), await served.client()
        await greedy.send("list", padding="x" * 1000)
        await greedy.reading
        assert greedy.socket.close_code == 1009
        assert await other.ask("list") == {"sessions": []}


async def test_a_flood_is_refused_on_its_connection_alone(world, monkeypatch):
    async with serving(world, rate=2) as served:
        flood, other = await served.client(), await served.client()
        loop = asyncio.get_running_loop()
        with monkeypatch.context() as stopped:
            stopped.setattr(loop, "time", lambda now=loop.time(): now)  # noqa: B008
            for _ in range(4):
                await flood.ask("status")
            with pytest.raises(Refused, match="rate_limited"):
                await flood.ask("status")
            assert (await other.ask("status"))["connections"] == 2


@given(st.lists(st.integers(0, 3000), max_size=60))
def test_a_feed_keeps_an_unbroken_tail_of_bounded_size(sizes):
    feed = ReplayBuffer("s", 2000, lambda: None)
    for size in sizes:
        feed.add({"type": "warning", "text": "x" * size})
        kept = [feed.message(number) for number in range(feed.first, feed.last + 1)]
        assert [len(json.loads(one)["event"]["text"]) for one in kept] == sizes[feed.first - 1 : feed.last]
        assert kept
        assert sum(map(len, kept[1:])) <= 2000
        assert not feed.reaches(feed.first - 2)


@given(st.lists(st.tuples(st.sampled_from(["text_delta", "thinking_delta", "reply"]), st.booleans())))
def test_joining_deltas_loses_no_text_whenever_the_reader_reads(steps):
    feed, heard = ReplayBuffer("s", 10**6, lambda: None), []
    for number, (kind, reads) in enumerate([*steps, ("reply", True)]):
        feed.add({"type": kind, "text": f"{number} "})
        if reads:
            heard += [json.loads(feed.message(n))["event"] for n in range(len(heard) + 1, feed.last + 1)]
    pieces = [(event["type"], int(word)) for event in heard for word in event["text"].split()]
    assert pieces[:-1] == [(kind, number) for number, (kind, _) in enumerate(steps)]
