"""The proxy rule, and that the model client and the browser's address guard both follow it."""

import asyncio
import os
from types import SimpleNamespace

import httpx2
import pytest

from otto.automation.web.allowed_sites import AllowedSites
from otto.core.tools import Access
from otto.net.address_guard import AddressGuard
from otto.net.addresses import Address
from otto.net.http_client import new_client
from otto.net.proxy import proxy_for

PROXY = "http://proxy.test:3128"


@pytest.fixture(autouse=True)
def no_proxy_variables(monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)


@pytest.mark.parametrize(
    ("url", "no_proxy", "direct"),
    [
        ("https://api.example.com", "", False),
        ("https://api.example.com", "other.test, example.com", True),
        ("https://api.example.com", "*.example.com", True),
        ("https://api.example.com", ".EXAMPLE.com", True),
        ("https://api.example.com", "*", True),
        ("https://api.example.com", "other.test,,", False),
        ("https://api.example.com", "api.example.com:443", True),
        ("https://api.example.com", "api.example.com:8443", False),
        ("https://notexample.com", "example.com", False),
        ("https://192.0.2.7:8000", "192.0.2.0/24", True),
        ("https://192.0.2.7:8000", "192.0.2.7:8000", True),
        ("https://192.0.2.7:8000", "198.51.100.0/24, ::/0", False),
        ("https://[2001:db8::1]", "2001:db8::/32", True),
        ("https://[2001:db8::1]:8000", "[2001:db8::1]:8000", True),
        ("https://printer.local", "", False),
        ("https://localhost:1", "", True),
        ("https://[::1]:1", "", True),
        ("https://127.0.0.1.example.com", "", False),
    ],
)
def test_no_proxy_decides_what_goes_direct(monkeypatch, url, no_proxy, direct):
    monkeypatch.setenv("HTTPS_PROXY", "proxy.test:3128")
    monkeypatch.setenv("NO_PROXY", no_proxy)
    url = httpx2.URL(url)
    assert proxy_for(url.scheme, url.host, url.port) == (None if direct else PROXY)


@pytest.mark.parametrize(
    ("environ", "proxy"),
    [
        ({}, None),
        ({"HTTPS_PROXY": PROXY}, None),
        ({"ALL_PROXY": PROXY}, PROXY),
        ({"HTTP_PROXY": PROXY, "ALL_PROXY": "other.test"}, PROXY),
        ({"http_proxy": PROXY, "HTTP_PROXY": "other.test"}, PROXY),
        ({"http_proxy": "", "HTTP_PROXY": PROXY}, None),
        ({"HTTP_PROXY": PROXY, "REQUEST_METHOD": "GET"}, None),
    ],
)
def test_the_most_specific_variable_of_the_given_environment_wins(monkeypatch, environ, proxy):
    monkeypatch.setenv("HTTP_PROXY", "of-the-process.test")
    assert proxy_for("http", "example.com", None, environ) == proxy


@pytest.mark.parametrize(("bypassed", "proxy"), [(False, PROXY), (True, None)])
def test_the_system_settings_apply_when_no_variable_is_set(monkeypatch, bypassed, proxy):
    monkeypatch.setattr("urllib.request.getproxies", lambda: {"https": PROXY})
    monkeypatch.setattr("urllib.request.proxy_bypass", lambda host: bypassed)
    assert proxy_for("https", "example.com", None) == proxy


@pytest.fixture
async def servers(monkeypatch):
    """A site and a proxy on loopback, each answering with its own name. Loopback counts as remote."""
    monkeypatch.setattr("otto.net.proxy.is_local", lambda host: False)
    monkeypatch.setattr("otto.net.addresses.zone_of", lambda ip: "public")

    def answer_as(name):
        async def answer(reader, writer):
            if (await reader.readuntil(b"\r\n\r\n")).startswith(b"CONNECT"):
                writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
                await reader.readuntil(b"\r\n\r\n")
            writer.write(b"HTTP/1.0 200 OK\r\n\r\n" + name)
            writer.close()

        return asyncio.start_server(answer, "127.0.0.1", 0)

    async with await answer_as(b"site") as site, await answer_as(b"proxy") as proxy:
        monkeypatch.setenv("ALL_PROXY", f"127.0.0.1:{proxy.sockets[0].getsockname()[1]}")
        yield SimpleNamespace(site_port=site.sockets[0].getsockname()[1])


async def ask_with_model_client(port):
    async with new_client() as client:
        return (await client.get(f"http://127.0.0.1:{port}/")).text


async def ask_with_address_guard(port):
    guard = AddressGuard(
        None, Access.INSIDE, AllowedSites({f"localhost:{port}"}, any_public_host=True), os.environ
    )
    reader, writer = await guard.connect(Address("127.0.0.1", port))
    writer.write(b"GET / HTTP/1.0\r\n\r\n")
    response = await reader.read()
    writer.close()
    return response.decode().rpartition("\r\n")[2]


@pytest.mark.parametrize("ask", [ask_with_model_client, ask_with_address_guard])
@pytest.mark.parametrize(
    ("no_proxy", "answered_by"), [("", "proxy"), ("192.0.2.0/24", "proxy"), ("127.0.0.0/24", "site")]
)
async def test_models_and_the_browser_choose_the_same_route(servers, monkeypatch, ask, no_proxy, answered_by):
    monkeypatch.setenv("NO_PROXY", no_proxy)
    assert await ask(servers.site_port) == answered_by
