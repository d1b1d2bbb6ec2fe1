"""The address guard. A name is resolved once, and the connection goes to the address that was judged."""

import asyncio
import socket
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from ipaddress import ip_address
from typing import Protocol

from otto.core.tools import Access
from otto.net.addresses import IP, Address, zone_of
from otto.net.proxy import proxy_for
from otto.net.proxy_tunnel import open_tunnel
from otto.net.streams import ForeignPort, Streams

CONNECT_SECONDS = 15

_EACH_SECONDS = 5

Resolver = Callable[[str], Awaitable[Sequence[IP]]]


class SitePolicy(Protocol):
    """The user's decisions about which sites may be reached."""

    def denies(self, address: Address, url: str = "") -> str | None:
        """The deny rule that matches this address or URL, if any."""
        ...

    def allows(self, address: Address) -> bool: ...


class LocalServers(Protocol):
    """The servers on localhost as the session's commands see it, which may be in a sandbox or a container."""

    async def listening(self, access: Access) -> set[int]:
        """The ports that the session's commands serve now."""
        ...

    async def connect(self, port: int, access: Access, *, allowed: bool = False) -> Streams:
        """Connect to a port. Raises `ForeignPort` if the session doesn't serve it, unless it is `allowed`."""
        ...


class Refused(OSError):
    """The guard said no. Its text is for the model."""


def refusal(address: Address, resolved: Sequence[IP], consent: SitePolicy, *, open_web: bool) -> str:
    """Why this may not be reached, or nothing. With `open_web`, a public host needs no consent."""
    if rule := consent.denies(address):
        return f"the person has a rule against it, {rule}"
    if address.zone == "public":
        if not open_web and not consent.allows(address):
            return f"the person hasn't allowed {address.site}; calling browse on that URL asks them"
    elif not consent.allows(address):
        return _needs_naming(f"it is a {address.zone} address", address)
    for ip in resolved:
        real = Address(str(ip), address.port)
        if rule := consent.denies(real):
            return f"the person has a rule against {ip}, {rule}"
        if zone_of(ip) not in ("public", address.zone) and not consent.allows(real):
            return _needs_naming(f"it leads to {ip}, a {zone_of(ip)} address", real)
    return ""


def _needs_naming(why: str, address: Address) -> str:
    return f"{why}. Only the person can allow it, by writing {address.site} in a message"


async def resolve(host: str) -> list[IP]:
    found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(ip_address(str(each[4][0]).partition("%")[0]) for each in found))


@dataclass(frozen=True)
class AddressGuard:
    """What one call may reach.

    The workspace's `own` pages reach the session's servers, but only such hosts as the person allows, or
    they would be a way out of the sandbox. Other pages load from any public host, and nothing of the session.
    """

    environment: LocalServers
    access: Access
    consent: SitePolicy
    environ: Mapping[str, str]
    own: bool = True
    resolver: Resolver = resolve

    async def connect(self, address: Address) -> Streams:
        try:
            async with asyncio.timeout(CONNECT_SECONDS):
                return await (self._local if address.zone == "loopback" else self._far)(address)
        except TimeoutError:
            raise OSError(f"{address.netloc} didn't answer in {CONNECT_SECONDS} s") from None
        except socket.gaierror:
            raise OSError(f"the name {address.host} can't be resolved") from None

    async def serves(self, address: Address) -> bool:
        return address.zone == "loopback" and address.port in await self.environment.listening_ports(
            self.access
        )

    def objection(self, address: Address, url: str) -> str:
        """Why a page may not lead on to this one. What can only be told by connecting is left to that."""
        if rule := self.consent.denies(address, url):
            return f"the person has a rule against it, {rule}"
        if address.zone == "loopback" and self.own:
            return ""
        return refusal(address, (), self.consent, open_web=False)

    async def _local(self, address: Address) -> Streams:
        if why := self.objection(address, ""):
            raise Refused(why)
        try:
            return await self.environment.connect(
                address.port, self.access, allowed=self.consent.allows(address)
            )
        except ForeignPort as error:
            raise Refused(_needs_naming(str(error), address)) from None

    async def _far(self, address: Address) -> Streams:
        # Even a look-up carries data out, so the name is judged first.
        self._check(address, ())
        # A SOCKS connection doesn't say which protocol it will carry, so the port stands in for the scheme.
        scheme = "http" if address.port == 80 else "https"
        proxy = proxy_for(scheme, address.host, address.port, self.environ)
        try:
            resolved = [ip] if (ip := address.ip) else await self.resolver(address.host)
        except socket.gaierror:
            # Behind a proxy, often only the proxy can resolve outside names.
            if not proxy:
                raise
            resolved = []
        self._check(address, resolved)
        if proxy:
            return await open_tunnel(proxy, address)
        for ip in resolved[:-1]:
            try:
                return await asyncio.wait_for(asyncio.open_connection(str(ip), address.port), _EACH_SECONDS)
            except OSError:
                continue
        return await asyncio.open_connection(str(resolved[-1]), address.port)

    def _check(self, address: Address, resolved: Sequence[IP]) -> None:
        if why := refusal(address, resolved, self.consent, open_web=not self.own):
            raise Refused(why)
