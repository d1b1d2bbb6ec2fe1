"""Parsing web addresses, and deciding which of them a page may connect to."""

import asyncio
import random
import socket
from ipaddress import IPv4Address, ip_address

import pytest

from otto.automation.web.allowed_sites import AllowedSites, find_sites
from otto.config.permission_rules import PermissionRules
from otto.core.errors import ToolError
from otto.core.tools import Access
from otto.execution.environment import ExecutionEnvironment
from otto.execution.host import HostExecutor
from otto.net.address_guard import AddressGuard, AddressRefused, refusal_reason
from otto.net.addresses import Address, normalize_host, parse_url
from tests.automation.web.pages import serving

PUBLIC = ip_address("93.184.215.14")
ZONES = {
    "loopback": "localhost LOCALHOST. app.localhost 127.0.0.1 127.1 2130706433 0x7f000001 0177.0.0.1 0x7f.1 "
    "0 0.0.0.0 127.0.0.1. %31%32%37.0.0.1 ①②⑦.0.0.1 127。0。0。1 [::1] [::] [0:0:0:0:0:0:0:1] "
    "[::ffff:127.0.0.1] [::ffff:7f00:1] [::127.0.0.1] [64:ff9b::7f00:1] example.com@127.0.0.1 "
    "127.0.0.1\\@example.com",
    "private": "10.0.0.1 172.16.0.1 192.168.1.1 0xc0a80101 100.64.0.1 192.0.0.192 224.0.0.1 255.255.255.255 "
    "[fd00::1] [fec0::1] [ff02::1] [::ffff:10.0.0.1] [2002:a00:1::] printer printer.local db.internal",
    "link-local": "169.254.1.1 0xa9fe0101 [fe80::1] [fe80::1%25eth0] [::ffff:169.254.1.1]",
    "public": "example.com bücher.example 93.184.215.14 [2606:2800:21f::1] localhost.example.com "
    "127.0.0.1@example.com [64:ff9b::5db8:d70e]",
}


@pytest.mark.parametrize(
    ("zone", "host"), [(z, host) for z, hosts in ZONES.items() for host in hosts.split()]
)
def test_every_spelling_of_an_address_gets_the_same_zone(zone, host):
    url, address = parse_url(f"http://{host}/")
    assert address.zone == zone and parse_url(url) == (url, address)
    assert bool(refusal_reason(address, (), AllowedSites(any_public_host=True), any_public_host=True)) == (
        zone != "public"
    )


def test_numbers_are_read_as_the_c_library_reads_them():
    rng = random.Random(7)
    for _ in range(500):
        packed, whole = rng.randbytes(4), rng.randrange(4)
        numbers = [*packed[:whole], int.from_bytes(packed[whole:])]
        text = ".".join(rng.choice(("{:d}", "0x{:X}", "0{:o}")).format(number) for number in numbers)
        assert normalize_host(text) == str(IPv4Address(socket.inet_aton(text)))


@pytest.mark.parametrize(
    "url",
    [
        *(
            "ftp://example.com",
            "chrome://version",
            "javascript:1",
            "view-source:http://example.com",
            "http://",
        ),
        *(
            "http://1.2.3.4.5",
            "http://09.1.1.1",
            "http://256.1.1.1",
            "http://a b",
            "http://[::1",
            "http://a:99999",
        ),
        "http://a/" + "x" * 9000,
    ],
    ids=lambda url: url[:30],
)
def test_what_is_not_a_web_address_is_refused(url):
    with pytest.raises(ToolError):
        parse_url(url)


@pytest.mark.parametrize("local_ip", ["127.0.0.1", "10.0.0.1", "169.254.1.1", "::ffff:10.0.0.1"])
def test_an_allowed_name_may_not_resolve_to_a_local_address(local_ip):
    address, resolved = Address("example.com", 443), [PUBLIC, ip_address(local_ip)]
    assert not refusal_reason(address, resolved[:1], AllowedSites({"example.com"}), any_public_host=False)
    assert "it leads to" in refusal_reason(
        address, resolved, AllowedSites({"example.com"}), any_public_host=False
    )


def test_a_private_address_is_allowed_by_its_port_and_by_no_wildcard():
    address = Address("10.0.0.5", 8080)
    for allowed_sites, allowed in (
        (AllowedSites({"10.0.0.5:8080"}), True),
        (AllowedSites({"10.0.0.5:80"}), False),
        (AllowedSites(rules=PermissionRules(allow=("browse", "browse(*)"))), False),
        (AllowedSites(rules=PermissionRules(allow=("browse(10.0.0.5:8080)",))), True),
    ):
        assert (not refusal_reason(address, [address.ip], allowed_sites, any_public_host=True)) == allowed


@pytest.mark.parametrize(
    ("host", "refused"),
    [("example.com", True), ("a.b.example.com", True), ("notexample.com", False), ("example.com.au", False)],
)
def test_a_deny_rule_covers_subdomains_and_nothing_else(host, refused):
    allowed_sites = AllowedSites(rules=PermissionRules(deny=("browse(Example.com)",)), any_public_host=True)
    assert bool(refusal_reason(Address(host, 443), (), allowed_sites, any_public_host=True)) == refused


def test_sites_are_found_in_a_message_and_files_are_not():
    words = "See (https://WWW.Example.com/a), docs.rs/serde, python.org. Try 127.0.0.1:3000 with main.py 3.11"
    assert find_sites(f"{words} at 10:30, and mail me@mail.example") == {
        "example.com",
        "docs.rs",
        "python.org",
        "localhost:3000",
    }


def make_guard(folder, allowed_sites, answer, environ=None):
    looked_up = []

    async def resolver(host):
        looked_up.append(host)
        return [ip_address(answer)]

    environment = ExecutionEnvironment(folder, HostExecutor({}))
    return AddressGuard(environment, Access.INSIDE, allowed_sites, environ or {}, True, resolver), looked_up


async def test_the_connection_goes_to_the_address_that_was_checked(tmp_path):
    with serving({"/": "hello"}) as server:
        address = Address("app.example", server.port)
        unnamed, looked_up = make_guard(tmp_path, AllowedSites(), "127.0.0.1")
        with pytest.raises(AddressRefused, match="hasn't allowed"):
            await unnamed.connect(address)
        assert not looked_up
        with pytest.raises(AddressRefused, match="a loopback address"):
            await make_guard(tmp_path, AllowedSites({"app.example"}), "127.0.0.1")[0].connect(address)
        allowed, looked_up = make_guard(
            tmp_path, AllowedSites({"app.example", f"localhost:{server.port}"}), "127.0.0.1"
        )
        reader, writer = await allowed.connect(address)
        writer.write(b"GET / HTTP/1.0\r\n\r\n")
        assert (await reader.read()).endswith(b"hello") and looked_up == ["app.example"]
        writer.close()


async def test_an_address_is_checked_before_the_users_proxy_is_used(tmp_path):
    requests = []

    async def proxy(reader, writer):
        requests.append(await reader.readuntil(b"\r\n\r\n"))
        writer.write(b"HTTP/1.1 200 OK\r\n\r\nthrough")
        writer.close()

    async with await asyncio.start_server(proxy, "127.0.0.1", 0) as server:
        environ = {"HTTPS_PROXY": f"http://me:p%40@127.0.0.1:{server.sockets[0].getsockname()[1]}"}
        address, allowed_sites = Address("app.example", 443), AllowedSites(any_public_host=True)
        with pytest.raises(AddressRefused):
            await make_guard(tmp_path, allowed_sites, "10.0.0.1", environ)[0].connect(address)
        reader, writer = await make_guard(tmp_path, allowed_sites, PUBLIC, environ)[0].connect(address)
        assert await reader.read() == b"through"
        writer.close()
    (request,) = requests
    assert request.startswith(b"CONNECT app.example:443 ") and b"Basic bWU6cEA=" in request
