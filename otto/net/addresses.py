"""What an address is, however it is spelled. Nothing here does any I/O."""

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
# Some versions of Python count these as global. The last is Azure's endpoint for its machines.
_RESERVED_NETWORKS = ("192.0.0.0/24", "192.88.99.0/24", "64:ff9b:1::/48", "fec0::/10", "168.63.129.16/32")


@dataclass(frozen=True)
class Address:
    """`host` is in its one spelling: lower-case ASCII, or an IP address as it is usually printed."""

    host: str
    port: int

    @property
    def ip(self) -> IP | None:
        try:
            return ip_address(self.host)
        except ValueError:
            return None

    @property
    def zone(self) -> Zone:
        """As far as the spelling tells. A public name may yet resolve to anything."""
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
        """What a person allows: a public host on any port, or one port of any other."""
        if self.zone == "public":
            return self.host.removeprefix("www.") if self.host.count(".") > 1 else self.host
        return f"localhost:{self.port}" if self.zone == "loopback" else self.netloc


def zone_of(ip: IP) -> Zone:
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
    """Read a host as the URL Standard does, where 0x7f.1 and 2130706433 are 127.0.0.1. Raises ValueError."""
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
    *first, last = map(_parse_number, parts)
    if len(first) > 3 or any(number > 255 for number in first) or last >= 256 ** (4 - len(first)):
        raise ValueError(text)
    return str(IPv4Address(last + sum(number << 8 * (3 - index) for index, number in enumerate(first))))


def parse_url(url: str) -> tuple[str, Address]:
    """The URL with its host in one spelling, so that no other parser can read it another way."""
    shown = one_line(url, 100)
    if len(url) > MAX_URL_CHARS or well_formed(url) != url:
        raise ToolError(f"{shown} is not a URL of at most {MAX_URL_CHARS:,} whole characters.")
    head, tail = re.match(r"([^?#]*)(.*)", url.strip(), re.DOTALL).groups()  # type: ignore[union-attr]
    try:
        parts = urlsplit(head.replace("\\", "/"))
        if parts.scheme not in _DEFAULT_PORTS:
            raise ToolError(f"Can't open {shown}. Give an http or https URL, or a path in the workspace.")
        login, at, host_and_port = parts.netloc.rpartition("@")
        host = normalize_host(
            host_and_port[: host_and_port.index("]")]
            if host_and_port.startswith("[")
            else host_and_port.partition(":")[0]
        )
        address = Address(host, _DEFAULT_PORTS[parts.scheme] if parts.port is None else parts.port)
    except ValueError:
        raise ToolError(f"{shown} has no valid host and port. Write it as https://HOST/PATH.") from None
    host_and_port = address.netloc.removesuffix(f":{_DEFAULT_PORTS[parts.scheme]}")
    return (
        f"{parts.scheme}://{login.replace('@', '%40')}{at}{host_and_port}{parts.path or '/'}{tail}",
        address,
    )


def address_of(url: str) -> Address | None:
    try:
        return parse_url(url.partition("?")[0].partition("#")[0][:MAX_URL_CHARS])[1]
    except ToolError:
        return None


def _parse_number(part: str) -> int:
    if not _NUMBER.fullmatch(part):
        raise ValueError(part)
    if part.startswith("0x"):
        return int(part[2:] or "0", 16)
    return int(part, 8 if part.startswith("0") else 10)
