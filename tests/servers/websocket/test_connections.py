"""Who may connect to the WebSocket server, and how it treats bad, large and frequent messages."""

import asyncio
import json
import logging
from urllib.parse import quote

import pytest
from websockets.exceptions import InvalidStatus

from otto.core.errors import ConfigError
from otto.servers.websocket.auth import normalize_origin
from tests.support.serving import TOKEN, ErrorReply, serving
from tests.support.waiting import until


async def handshake_status(served, **keywords):
    try:
        async with served.connect(**keywords):
            return 101
    except InvalidStatus as refusal:
        return refusal.response.status_code


async def test_a_handshake_needs_the_right_token(world, caplog):
    caplog.set_level(logging.DEBUG)
    async with serving(world) as served:
        for wrong in ("", "Bearer ", f"Bearer {TOKEN[:-1]}", f"Bearer {TOKEN}x", f"Basic {TOKEN}"):
            assert await handshake_status(served, additional_headers={"Authorization": wrong.strip()}) == 401
        assert await handshake_status(served, additional_headers={}) == 401
        assert await handshake_status(served, additional_headers={"authorization": f"bearer {TOKEN}"}) == 101
        assert await handshake_status(served, subprotocols=["otto.v2"]) == 400
    assert not [r for r in caplog.records if TOKEN in r.getMessage() and r.name != "websockets.client"]


async def test_a_browser_needs_a_listed_origin_and_the_token(world):
    browser = {"additional_headers": {}, "subprotocols": ["otto.v1", f"otto.token.{quote(TOKEN, safe='')}"]}
    async with serving(world, origins=(normalize_origin("HTTPS://App.example:443/"),)) as served:
        for origin in ("https://app.example.net", "http://app.example", "null", "https://app.example:8"):
            assert await handshake_status(served, origin=origin, **browser) == 403
        assert await handshake_status(served, origin="https://app.example", additional_headers={}) == 401
        guesses = {**browser, "subprotocols": [*browser["subprotocols"], "otto.token.other"]}
        assert await handshake_status(served, **guesses) == 401
        client = await served.client(origin="https://app.example", **browser)
        assert client.socket.subprotocol == "otto.v1"
        assert client.events_of_type("hello")[0]["protocol"] == 1


@pytest.mark.parametrize(
    "origin", ["*", "null", "app.example", "https://*.example", "https://a.example/page"]
)
def test_text_that_is_not_an_origin_cannot_be_allowed(origin):
    with pytest.raises(ConfigError, match="not an origin"):
        normalize_origin(origin)


async def test_connections_and_sessions_are_limited_until_one_closes(world):
    async with serving(world, connections=1, sessions=1) as served:
        client = await served.client()
        session = await client.open()
        assert await handshake_status(served) == 503
        with pytest.raises(ErrorReply, match="too_many_sessions"):
            await client.open()
        await client.call("close", session=session)
        assert await client.open() != session
        await client.disconnect()
        await until(lambda: not served.manager.connections)
        assert await handshake_status(served) == 101


async def test_a_bad_message_gets_an_error_code_and_the_connection_stays_open(world):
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
        assert served.manager.sessions == {}


async def test_a_message_past_the_limit_closes_only_its_connection(world):
    async with serving(world, message_bytes=1000) as served:
        oversized, other = await served.client(), await served.client()
        await oversized.send("list", padding="x" * 1000)
        await oversized.reader_task
        assert oversized.socket.close_code == 1009
        assert await other.call("list") == {"sessions": []}


async def test_the_rate_limit_applies_to_each_connection_separately(world, monkeypatch):
    async with serving(world, rate=2) as served:
        flood, other = await served.client(), await served.client()
        loop = asyncio.get_running_loop()
        with monkeypatch.context() as stopped:
            stopped.setattr(loop, "time", lambda now=loop.time(): now)  # noqa: B008
            for _ in range(4):
                await flood.call("status")
            with pytest.raises(ErrorReply, match="rate_limited"):
                await flood.call("status")
            assert (await other.call("status"))["connections"] == 2
