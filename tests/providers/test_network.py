import asyncio
import os
import socket
import ssl
import subprocess

import httpx2
import pytest

from otto.core.errors import Fault
from tests.providers.rig import every_api
from tests.support.needs import program
from tests.support.vendor import Raw, Say


@pytest.fixture(autouse=True)
def no_proxy_variables(monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)


@pytest.fixture
def closed_port():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


@pytest.fixture
async def listening():
    """Start a server that hands each connection to `serve`. Gives its port."""
    servers = []

    async def start(serve, tls=None):
        servers.append(await asyncio.start_server(serve, "127.0.0.1", 0, ssl=tls))
        return servers[-1].sockets[0].getsockname()[1]

    yield start
    for server in servers:
        server.close()


@pytest.fixture
def answering(listening):
    """Start a server that answers anything with the given bytes. Gives its port."""

    async def start(answer, tls=None):
        async def serve(reader, writer):
            await reader.read(65536)
            writer.write(answer)
            writer.close()

        return await listening(serve, tls)

    return start


@pytest.fixture
def proxied(monkeypatch):
    """Treat loopback as remote, so that a proxy is used and no other host is ever named."""
    monkeypatch.setattr("otto.net.proxy.is_local", lambda host: False)
    return lambda url: monkeypatch.setenv("ALL_PROXY", url)


@pytest.mark.parametrize(
    ("api", "tail", "path"),
    [
        ("anthropic", "/", "/anthropic/v1/messages"),
        ("anthropic", "/v1/", "/anthropic/v1/messages"),
        ("gemini", "/v1beta", "/gemini/v1beta/models/fake-model:streamGenerateContent?alt=sse"),
        ("gemini", "/v1/", "/gemini/v1/models/fake-model:streamGenerateContent?alt=sse"),
        ("responses", "/", "/responses/v1/responses"),
        ("chat", "/chat/completions", "/chat/v1/chat/completions"),
        ("chat", "?api-version=1", "/chat/v1/chat/completions?api-version=1"),
    ],
)
async def test_a_base_url_may_be_written_in_several_ways(rig, api, tail, path):
    await rig.ask(rig.provider(api, base_url=rig.vendor.base_url(api) + tail), Say("a"))
    assert rig.sent.path == path


async def test_a_missing_v1_is_offered(rig):
    error = await rig.failure(rig.provider("chat", base_url=f"{rig.vendor.url}/chat"))
    assert error.fault is Fault.WRONG_URL
    assert rig.vendor.base_url("chat") in error.fix


@pytest.mark.parametrize(
    "url", ["", "localhost:8080", "file:///v1", "http://", "http://[", "http://127.0.0.1:99999"]
)
async def test_a_base_url_that_is_no_url_is_named_as_such(rig, url):
    assert (await rig.failure(rig.provider("chat", base_url=url))).fault is Fault.WRONG_URL


@every_api
async def test_a_closed_port_is_unreachable_and_its_password_unspoken(rig, api, closed_port):
    error = await rig.failure(rig.provider(api, base_url=f"http://me:hunter2@127.0.0.1:{closed_port}/v1"))
    assert (error.fault, error.fix) == (Fault.UNREACHABLE, "Start the server, or check its port.")
    assert f"http://127.0.0.1:{closed_port}/v1" in error.cause


async def test_https_to_a_plain_server_is_a_tls_fault(rig, answering):
    port = await answering(b"HTTP/1.1 400 Bad Request\r\n\r\n")
    assert (await rig.failure(rig.provider("chat", base_url=f"https://127.0.0.1:{port}"))).fault is Fault.TLS


async def test_a_private_certificate_is_refused_until_it_is_trusted(rig, answering, tmp_path, monkeypatch):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    options = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -addext"
    command = [program("openssl"), *options.split(), "subjectAltName=IP:127.0.0.1"]
    subprocess.run([*command, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    answer = b'HTTP/1.1 200 OK\r\n\r\ndata: {"choices":[{"delta":{"content":"4"}}]}\n\ndata: [DONE]\n\n'
    error = await rig.failure(
        rig.provider("chat", base_url=f"https://127.0.0.1:{await answering(answer, tls)}")
    )
    assert error.fault is Fault.TLS
    assert "SSL_CERT_FILE" in error.fix
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    reply = await rig.ask(rig.provider("chat", base_url=f"https://127.0.0.1:{await answering(answer, tls)}"))
    assert reply.message.text == "4"


async def test_a_handshake_that_is_cut_short_is_transient(rig, answering):
    port = await answering(b"")
    assert (await rig.failure(rig.provider("chat", base_url=f"https://127.0.0.1:{port}"))).transient


async def test_a_redirect_is_reported_and_not_followed(rig):
    target = f"{rig.vendor.base_url('responses')}/responses"
    error = await rig.failure("chat", Raw("", 307, headers={"location": target}))
    assert (error.fault, len(rig.vendor.requests)) == (Fault.WRONG_URL, 1)
    assert target in error.cause


async def test_loopback_is_never_proxied(rig, monkeypatch, closed_port):
    monkeypatch.setenv("HTTP_PROXY", f"http://127.0.0.1:{closed_port}")
    assert (await rig.ask("chat", Say("a"))).message.text == "a"


async def test_a_request_goes_through_the_proxy(rig, proxied, closed_port):
    proxied(rig.vendor.url)
    base = f"http://127.0.0.1:{closed_port}/chat/v1"
    await rig.ask(rig.provider("chat", base_url=base), Say("a"))
    assert rig.sent.path == f"{base}/chat/completions"


async def test_a_proxy_that_is_down_refuses_or_is_misspelt_is_a_proxy_fault(
    rig, proxied, closed_port, answering
):
    refusing = await answering(b"HTTP/1.1 407 Proxy Authentication Required\r\ncontent-length: 0\r\n\r\n")
    for proxy in (f"127.0.0.1:{closed_port}", f"127.0.0.1:{refusing}", "odd://me:hunter2@127.0.0.1"):
        proxied(proxy)
        error = await rig.failure(rig.provider("chat", base_url=f"https://127.0.0.1:{closed_port}"))
        await rig.client._transport.aclose()
        assert error.fault is Fault.PROXY
        assert "hunter2" not in str(error)


@pytest.fixture
def answering_once(listening):
    """Start a server that offers keep-alive, yet hangs up on a second request. Gives its URL and requests."""

    async def start(name, answers=1):
        heard = []

        async def serve(reader, writer):
            for answered in [True] * answers + [False]:
                if not (asked := await reader.read(65536)):
                    break
                heard.append((asked.split()[0].decode(), answered))
                if answered:
                    writer.write(f"HTTP/1.1 200 OK\r\nServer: {name}\r\ncontent-length: 2\r\n\r\nok".encode())
            writer.close()

        return f"http://127.0.0.1:{await listening(serve)}", heard

    return start


async def test_a_connection_to_llama_server_is_used_once(rig, answering_once):
    url, heard = await answering_once("llama.cpp")
    assert [(await rig.client.post(url)).text for _ in range(3)] == ["ok"] * 3
    assert heard == [("POST", True)] * 3


async def test_a_get_that_meets_a_closing_connection_is_sent_again(rig, answering_once):
    url, heard = await answering_once("other")
    assert [(await rig.client.get(url)).text for _ in range(2)] == ["ok"] * 2
    assert heard == [("GET", True), ("GET", False), ("GET", True)]


async def test_a_get_is_sent_again_only_once(rig, answering_once):
    url, heard = await answering_once("other", answers=0)
    with pytest.raises(httpx2.RemoteProtocolError):
        await rig.client.get(url)
    assert heard == [("GET", False)] * 2


async def test_a_post_is_never_sent_again_unseen(rig, answering_once):
    url, heard = await answering_once("other")
    await rig.client.post(url)
    with pytest.raises(httpx2.RemoteProtocolError):
        await rig.client.post(url)
    assert heard == [("POST", True), ("POST", False)]
