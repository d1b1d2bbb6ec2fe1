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

_SECONDS_PER_ADDRESS = 5

Resolver = Callable[[str], Awaitable[Sequence[IP]]]


class SitePolicy(Protocol):
    """The user's decisions about which sites may be reached."""

    def denies(self, address: Address, url: str = "") -> str | None:
        """The deny rule that matches this address or URL, if any."""
        ...

    def allows(self, address: Address) -> bool: ...


class LocalServers(Protocol):
    """The servers on localhost as the session's commands see it, which may be in a sandbox or a container."""

    async def listening_ports(self, access: Access) -> set[int]:
        """The ports that the session's commands serve now."""
        ...

    async def connect(self, port: int, access: Access, *, allowed: bool = False) -> Streams:
        """Connect to a port. Raises `ForeignPort` if the session doesn't serve it, unless it is `allowed`."""
        ...


class AddressRefused(OSError):
    """The guard said no. Its text is for the model."""


def refusal_reason(
    address: Address, resolved: Sequence[IP], policy: SitePolicy, *, any_public_host: bool
) -> str:
    """Why this may not be reached, or nothing. With `open_web`, a public host needs no consent."""
    if rule := policy.denies(address):
        return f"the person has a rule against it, {rule}"
    if address.zone == "public":
        if not any_public_host and not policy.allows(address):
            return f"the person hasn't allowed {address.site}; calling browse on that URL asks them"
    elif not policy.allows(address):
        return _with_advice_to_name_site(f"it is a {address.zone} address", address)
    for ip in resolved:
        resolved_address = Address(str(ip), address.port)
        if rule := policy.denies(resolved_address):
            return f"the person has a rule against {ip}, {rule}"
        if zone_of(ip) not in ("public", address.zone) and not policy.allows(resolved_address):
            return _with_advice_to_name_site(f"it leads to {ip}, a {zone_of(ip)} address", resolved_address)
    return ""


def _with_advice_to_name_site(reason: str, address: Address) -> str:
    return f"{reason}. Only the person can allow it, by writing {address.site} in a message"


async def resolve(host: str) -> list[IP]:
    records = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(ip_address(str(record[4][0]).partition("%")[0]) for record in records))


@dataclass(frozen=True)
class AddressGuard:
    """What one call may reach.

    The workspace's `own` pages reach the session's servers, but only such hosts as the person allows, or
    they would be a way out of the sandbox. Other pages load from any public host, and nothing of the session.
    """

    local_servers: LocalServers
    access: Access
    policy: SitePolicy
    environ: Mapping[str, str]
    for_workspace_pages: bool = True
    resolver: Resolver = resolve

    async def connect(self, address: Address) -> Streams:
        try:
            async with asyncio.timeout(CONNECT_SECONDS):
                return await (
                    self._connect_to_localhost if address.zone == "loopback" else self._connect_to_remote
                )(address)
        except TimeoutError:
            raise OSError(f"{address.netloc} didn't answer in {CONNECT_SECONDS} s") from None
        except socket.gaierror:
            raise OSError(f"the name {address.host} can't be resolved") from None

    async def is_session_server(self, address: Address) -> bool:
        return address.zone == "loopback" and address.port in await self.local_servers.listening_ports(
            self.access
        )

    def navigation_refusal(self, address: Address, url: str) -> str:
        """Why a page may not lead on to this one. What can only be told by connecting is left to that."""
        if rule := self.policy.denies(address, url):
            return f"the person has a rule against it, {rule}"
        if address.zone == "loopback" and self.for_workspace_pages:
            return ""
        return refusal_reason(address, (), self.policy, any_public_host=False)

    async def _connect_to_localhost(self, address: Address) -> Streams:
        if reason := self.navigation_refusal(address, ""):
            raise AddressRefused(reason)
        try:
            return await self.local_servers.connect(
                address.port, self.access, allowed=self.policy.allows(address)
            )
        except ForeignPort as error:
            raise AddressRefused(_with_advice_to_name_site(str(error), address)) from None

    async def _connect_to_remote(self, address: Address) -> Streams:
        # Even a look-up carries data out, so the name is judged first.
        self._require_allowed(address, ())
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
        self._require_allowed(address, resolved)
        if proxy:
            return await open_tunnel(proxy, address)
        for ip in resolved[:-1]:
            try:
                return await asyncio.wait_for(
                    asyncio.open_connection(str(ip), address.port), _SECONDS_PER_ADDRESS
                )
            except OSError:
                continue
        return await asyncio.open_connection(str(resolved[-1]), address.port)

    def _require_allowed(self, address: Address, resolved: Sequence[IP]) -> None:
        if reason := refusal_reason(
            address, resolved, self.policy, any_public_host=not self.for_workspace_pages
        ):
            raise AddressRefused(reason)
