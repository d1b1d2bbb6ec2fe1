"""HTTP over a connection that the caller opens."""

import asyncio
from contextlib import asynccontextmanager

import httpx2
import pytest

from otto.net.transport import StreamTransport

OK = b"HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\nhi"


@asynccontextmanager
async def client_of_server(response, request_end=b"\r\n\r\n"):
    """A client whose connections all go to a server that sends `response`. Also yields the raw requests."""
    requests = []

    async def answer(reader, writer):
        try:
            requests.append(await reader.readuntil(request_end))
            writer.write(response)
        except (asyncio.IncompleteReadError, ConnectionError):
            pass
        finally:
            writer.close()

    async with await asyncio.start_server(answer, "127.0.0.1", 0) as server:
        port = server.sockets[0].getsockname()[1]
        transport = StreamTransport(lambda _host, _port: asyncio.open_connection("127.0.0.1", port))
        async with httpx2.AsyncClient(transport=transport, base_url=f"http://localhost:{port}") as client:
            yield client, requests


async def test_each_request_has_its_own_connection_and_carries_its_body():
    async with client_of_server(OK, request_end=b"payload") as (client, requests):
        for _ in range(2):
            assert (await client.put("/a?b=1", content=b"payload")).text == "hi"
    assert [request.partition(b"\r\n")[0] for request in requests] == [b"PUT /a?b=1 HTTP/1.1"] * 2


@pytest.mark.parametrize("headers", [{"content-length": "2"}, {"content-length": "99"}, {"bad name": "x"}])
async def test_an_invalid_request_is_not_sent(headers):
    async with client_of_server(OK) as (client, requests):
        with pytest.raises(httpx2.LocalProtocolError):
            await client.post("/", content=b"payload", headers=headers)
    assert not requests


@pytest.mark.parametrize("response", [b"", b"nonsense\r\n\r\n", OK[:-1]], ids=["none", "not HTTP", "cut"])
async def test_a_broken_response_is_an_httpx_error(response):
    async with client_of_server(response) as (client, _):
        with pytest.raises(httpx2.RemoteProtocolError):
            await client.get("/")


async def test_a_switch_to_another_protocol_is_an_error():
    switch = b"HTTP/1.1 101 Switching Protocols\r\nconnection: upgrade\r\nupgrade: websocket\r\n\r\n"
    async with client_of_server(switch) as (client, _):
        with pytest.raises(ConnectionError, match="another protocol"):
            await client.get("/", headers={"connection": "upgrade", "upgrade": "websocket"})
