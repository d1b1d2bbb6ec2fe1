"""How providers reach a vendor: base URLs, TLS, proxies, redirects and reused connections."""

import asyncio
import os
import socket
import ssl
import subprocess

import httpx2
import pytest

from otto.core.errors import Fault
from tests.providers.helpers import every_api
from tests.support.needs import program
from tests.support.vendor import Raw, Say


@pytest.fixture(autouse=True)
def no_proxy_variables(monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)


@pytest.fixture
def closed_port():
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield bound.getsockname()[1]


@pytest.fixture
async def start_server():
    """A function that starts a server, which passes each connection to `serve`, and returns its port."""
    servers = []

    async def start(serve, tls=None):
        servers.append(await asyncio.start_server(serve, "127.0.0.1", 0, ssl=tls))
        return servers[-1].sockets[0].getsockname()[1]

    yield start
    for server in servers:
        server.close()


@pytest.fixture
def start_fixed_server(start_server):
    """A function that starts a server, which answers anything with the given bytes, and returns its port."""

    async def start(answer, tls=None):
        async def serve(reader, writer):
            await reader.read(65536)
            writer.write(answer)
            writer.close()

        return await start_server(serve, tls)

    return start


@pytest.fixture
def use_proxy(monkeypatch):
    """A function that sets the proxy. Loopback counts as remote here, so the tests name no other host."""
    monkeypatch.setattr("otto.net.proxy.is_local", lambda host: False)
    return lambda url: monkeypatch.setenv("ALL_PROXY", url)


@pytest.mark.parametrize(
    ("api", "suffix", "path"),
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
async def test_a_base_url_may_be_written_in_several_ways(harness, api, suffix, path):
    await harness.ask(harness.provider(api, base_url=harness.vendor.base_url(api) + suffix), Say("a"))
    assert harness.last_request.path == path


async def test_a_base_url_without_v1_gets_the_right_url_as_its_fix(harness):
    error = await harness.ask_for_error(harness.provider("chat", base_url=f"{harness.vendor.url}/chat"))
    assert error.fault is Fault.WRONG_URL
    assert harness.vendor.base_url("chat") in error.fix


@pytest.mark.parametrize(
    "url", ["", "localhost:8080", "file:///v1", "http://", "http://[", "http://127.0.0.1:99999"]
)
async def test_an_invalid_base_url_is_a_wrong_url_fault(harness, url):
    assert (await harness.ask_for_error(harness.provider("chat", base_url=url))).fault is Fault.WRONG_URL


@every_api
async def test_a_closed_port_is_unreachable_and_the_error_hides_the_password(harness, api, closed_port):
    error = await harness.ask_for_error(
        harness.provider(api, base_url=f"http://me:hunter2@127.0.0.1:{closed_port}/v1")
    )
    assert (error.fault, error.fix) == (Fault.UNREACHABLE, "Start the server, or check its port.")
    assert f"http://127.0.0.1:{closed_port}/v1" in error.cause


async def test_https_to_a_plain_server_is_a_tls_fault(harness, start_fixed_server):
    port = await start_fixed_server(b"HTTP/1.1 400 Bad Request\r\n\r\n")
    assert (
        await harness.ask_for_error(harness.provider("chat", base_url=f"https://127.0.0.1:{port}"))
    ).fault is Fault.TLS


async def test_a_private_certificate_is_refused_until_it_is_trusted(
    harness, start_fixed_server, tmp_path, monkeypatch
):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    options = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -addext"
    command = [program("openssl"), *options.split(), "subjectAltName=IP:127.0.0.1"]
    subprocess.run([*command, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    answer = b'HTTP/1.1 200 OK\r\n\r\ndata: {"choices":[{"delta":{"content":"4"}}]}\n\ndata: [DONE]\n\n'
    error = await harness.ask_for_error(
        harness.provider("chat", base_url=f"https://127.0.0.1:{await start_fixed_server(answer, tls)}")
    )
    assert error.fault is Fault.TLS
    assert "SSL_CERT_FILE" in error.fix
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    reply = await harness.ask(
        harness.provider("chat", base_url=f"https://127.0.0.1:{await start_fixed_server(answer, tls)}")
    )
    assert reply.message.text == "4"


async def test_a_handshake_that_is_cut_short_is_transient(harness, start_fixed_server):
    port = await start_fixed_server(b"")
    assert (
        await harness.ask_for_error(harness.provider("chat", base_url=f"https://127.0.0.1:{port}"))
    ).transient


async def test_a_redirect_is_reported_and_not_followed(harness):
    target = f"{harness.vendor.base_url('responses')}/responses"
    error = await harness.ask_for_error("chat", Raw("", 307, headers={"location": target}))
    assert (error.fault, len(harness.vendor.requests)) == (Fault.WRONG_URL, 1)
    assert target in error.cause


async def test_loopback_is_never_proxied(harness, monkeypatch, closed_port):
    monkeypatch.setenv("HTTP_PROXY", f"http://127.0.0.1:{closed_port}")
    assert (await harness.ask("chat", Say("a"))).message.text == "a"


async def test_a_request_goes_through_the_proxy(harness, use_proxy, closed_port):
    use_proxy(harness.vendor.url)
    base = f"http://127.0.0.1:{closed_port}/chat/v1"
    await harness.ask(harness.provider("chat", base_url=base), Say("a"))
    assert harness.last_request.path == f"{base}/chat/completions"


async def test_a_proxy_that_is_down_refuses_or_is_misspelt_is_a_proxy_fault(
    harness, use_proxy, closed_port, start_fixed_server
):
    refusing = await start_fixed_server(
        b"HTTP/1.1 407 Proxy Authentication Required\r\ncontent-length: 0\r\n\r\n"
    )
    for proxy in (f"127.0.0.1:{closed_port}", f"127.0.0.1:{refusing}", "odd://me:hunter2@127.0.0.1"):
        use_proxy(proxy)
        error = await harness.ask_for_error(
            harness.provider("chat", base_url=f"https://127.0.0.1:{closed_port}")
        )
        await harness.client._transport.aclose()
        assert error.fault is Fault.PROXY
        assert "hunter2" not in str(error)


@pytest.fixture
def start_closing_server(start_server):
    """A function that starts a server, which keeps a connection for `answers` requests and then hangs up.

    It returns the server's URL, and a list that gets each request's method and whether it was answered.
    """

    async def start(name, answers=1):
        received = []

        async def serve(reader, writer):
            for answered in [True] * answers + [False]:
                if not (data := await reader.read(65536)):
                    break
                received.append((data.split()[0].decode(), answered))
                if answered:
                    writer.write(f"HTTP/1.1 200 OK\r\nServer: {name}\r\ncontent-length: 2\r\n\r\nok".encode())
            writer.close()

        return f"http://127.0.0.1:{await start_server(serve)}", received

    return start


async def test_a_connection_to_llama_server_is_used_once(harness, start_closing_server):
    url, received = await start_closing_server("llama.cpp")
    assert [(await harness.client.post(url)).text for _ in range(3)] == ["ok"] * 3
    assert received == [("POST", True)] * 3


async def test_a_get_that_meets_a_closing_connection_is_sent_again(harness, start_closing_server):
    url, received = await start_closing_server("other")
    assert [(await harness.client.get(url)).text for _ in range(2)] == ["ok"] * 2
    assert received == [("GET", True), ("GET", False), ("GET", True)]


async def test_a_get_is_sent_again_only_once(harness, start_closing_server):
    url, received = await start_closing_server("other", answers=0)
    with pytest.raises(httpx2.RemoteProtocolError):
        await harness.client.get(url)
    assert received == [("GET", False)] * 2


async def test_the_http_client_never_resends_a_post(harness, start_closing_server):
    url, received = await start_closing_server("other")
    await harness.client.post(url)
    with pytest.raises(httpx2.RemoteProtocolError):
        await harness.client.post(url)
    assert received == [("POST", True), ("POST", False)]
