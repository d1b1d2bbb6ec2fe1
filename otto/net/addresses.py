"""Parses URLs and hosts, and tells public addresses from local ones however they are spelled.

Nothing here looks up a name or opens a connection.
"""

import re
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import Literal
from urllib.parse import unquote, urlsplit

from otto.core.errors import ToolError
from otto.core.text import one_line, well_formed

IP = IPv4Address | IPv6Address
Zone = Literal["public", "private", "link-local", "loopback"]

MAX_URL_CHARS = 8000

_DEFAULT_PORTS = {"http": 80, "https": 443, "ws": 80, "wss": 443}
_HOST_NAME = re.compile(r"(?:[a-z0-9_-]{1,63}\.)*[a-z0-9_-]{1,63}")
_NUMBER = re.compile(r"0x[0-9a-f]*|[0-9]+")
_LOCAL_ENDINGS = (".local", ".internal", ".lan", ".home.arpa")
# Networks whose last 32 bits are an IPv4 address: mapped, compatible, translated and NAT64.
_IPV4_IN_IPV6_NETWORKS = ("::ffff:0:0/96", "::/96", "::ffff:0:0:0/96", "64:ff9b::/96")
# These are not public, although some versions of Python count them as global. The last is the address at
# which Azure serves its virtual machines.
_RESERVED_NETWORKS = ("192.0.0.0/24", "192.88.99.0/24", "64:ff9b:1::/48", "fec0::/10", "168.63.129.16/32")


@dataclass(frozen=True)
class Address:
    """A host and a port. `host` must be in the form that `normalize_host` returns."""

    host: str
    port: int

    @property
    def ip(self) -> IP | None:
        """The host as an IP address, or None if it is a name."""
        try:
            return ip_address(self.host)
        except ValueError:
            return None

    @property
    def zone(self) -> Zone:
        """The kind of network that the host belongs to, judged by its text alone.

        A name that looks public may still resolve to an address of any other kind.
        """
        if ip := self.ip:
            return zone_of(ip)
        if self.host.rpartition(".")[2] == "localhost":
            return "loopback"
        return "private" if "." not in self.host or self.host.endswith(_LOCAL_ENDINGS) else "public"

    @property
    def netloc(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def site(self) -> str:
        """What one permission from the user covers.

        This is a public host on every port, or one port of any other host.
        """
        if self.zone == "public":
            return self.host.removeprefix("www.") if self.host.count(".") > 1 else self.host
        return f"localhost:{self.port}" if self.zone == "loopback" else self.netloc


def zone_of(ip: IP) -> Zone:
    """The kind of network that an IP address belongs to."""
    if ip.is_loopback or ip.is_unspecified:
        return "loopback"
    if isinstance(ip, IPv6Address):
        if any(ip in ip_network(network) for network in _IPV4_IN_IPV6_NETWORKS):
            return zone_of(IPv4Address(int(ip) & 0xFFFFFFFF))
        if ip.sixtofour or ip.teredo:
            return "private"
    if ip.is_link_local:
        return "link-local"
    reserved = (
        ip.is_multicast or ip.is_reserved or any(ip in ip_network(block) for block in _RESERVED_NETWORKS)
    )
    return "public" if ip.is_global and not reserved else "private"


def normalize_host(text: str) -> str:
    """A host as lower-case ASCII, or as an IP address in its usual form. Raises `ValueError`.

    It follows the URL Standard, as browsers do, so "0x7f.1" and "2130706433" both become "127.0.0.1".
    """
    if ":" in text:
        return str(IPv6Address(text.strip("[]").partition("%")[0]))
    host = unquote(text)
    if not host.isascii():
        import idna

        host = idna.encode(host, uts46=True).decode()
    host = host.lower().removesuffix(".")
    if len(host) > 253 or not _HOST_NAME.fullmatch(host):
        raise ValueError(text)
    parts = host.split(".")
    if not _NUMBER.fullmatch(parts[-1]):
        return host
    # Each part of an IPv4 address is one byte, except that the last fills all the bytes that remain.
    *first, last = map(_parse_number, parts)
    if len(first) > 3 or any(number > 255 for number in first) or last >= 256 ** (4 - len(first)):
        raise ValueError(text)
    return str(IPv4Address(last + sum(number << 8 * (3 - index) for index, number in enumerate(first))))


def parse_url(url: str) -> tuple[str, Address]:
    """A normalized URL and its address. Raises `ToolError` if it isn't an HTTP or WebSocket URL.

    Use only the returned URL from then on, so that no other parser can find a different host in it.
    """
    shown = one_line(url, 100)
    if len(url) > MAX_URL_CHARS or well_formed(url) != url:
        raise ToolError(f"{shown} is not a URL of at most {MAX_URL_CHARS:,} whole characters.")
    url = url.strip()
    up_to_path = re.split("[?#]", url, maxsplit=1)[0]
    query_and_fragment = url[len(up_to_path) :]
    try:
        # Browsers read a backslash as a slash.
        parts = urlsplit(up_to_path.replace("\\", "/"))
        if parts.scheme not in _DEFAULT_PORTS:
            raise ToolError(f"Can't open {shown}. Give an http or https URL, or a path in the workspace.")
        default_port = _DEFAULT_PORTS[parts.scheme]
        login, at_sign, host_and_port = parts.netloc.rpartition("@")
        if host_and_port.startswith("["):
            host = host_and_port[: host_and_port.index("]")]
        else:
            host = host_and_port.partition(":")[0]
        address = Address(normalize_host(host), default_port if parts.port is None else parts.port)
    except ValueError:
        raise ToolError(f"{shown} has no valid host and port. Write it as https://HOST/PATH.") from None
    netloc = login.replace("@", "%40") + at_sign + address.netloc.removesuffix(f":{default_port}")
    return f"{parts.scheme}://{netloc}{parts.path or '/'}{query_and_fragment}", address


def address_of(url: str) -> Address | None:
    """The address in a URL, or None if it has no valid one."""
    try:
        return parse_url(url.partition("?")[0].partition("#")[0][:MAX_URL_CHARS])[1]
    except ToolError:
        return None


def _parse_number(part: str) -> int:
    """One part of an IPv4 address, which may be decimal, octal or hexadecimal."""
    if not _NUMBER.fullmatch(part):
        raise ValueError(part)
    if part.startswith("0x"):
        return int(part[2:] or "0", 16)
    return int(part, 8 if part.startswith("0") else 10)
