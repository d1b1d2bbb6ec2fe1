"""The address guard, which decides which hosts a web page may connect to, and opens those connections.

A name is resolved once, and the connection goes to the IP address that was checked. So a name can't resolve
to a public address for the check and to a private one for the connection.
"""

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

# When a name has several IP addresses, how long each gets before the next is tried.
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
    """The guard refused a connection. The message is written for the model."""


def refusal_reason(
    address: Address, resolved: Sequence[IP], policy: SitePolicy, *, any_public_host: bool
) -> str:
    """Why this address may not be reached, or "" if it may.

    `resolved` holds the IP addresses that its name led to, if it has been looked up. With `any_public_host`,
    a public host needs no permission from the user.
    """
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
    """Look up a name's IP addresses."""
    records = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    # An IPv6 address may end in "%" and the name of an interface.
    texts = (str(socket_address[0]).partition("%")[0] for *_, socket_address in records)
    return list(dict.fromkeys(map(ip_address, texts)))


@dataclass(frozen=True)
class AddressGuard:
    """Opens the connections that one tool call's pages are allowed to make.

    With `for_workspace_pages`, pages may reach the session's own servers, and only those other hosts that the
    user has allowed. Otherwise the model could write a page to get data out of the sandbox. Pages from other
    sites may load from any public host, but may not reach the session's servers.
    """

    local_servers: LocalServers
    access: Access
    policy: SitePolicy
    # The environment variables that name the user's proxy.
    environ: Mapping[str, str]
    for_workspace_pages: bool = True
    resolver: Resolver = resolve

    async def connect(self, address: Address) -> Streams:
        """Connect to an address. Raises `AddressRefused` if it isn't allowed, and `OSError` if it fails."""
        try:
            async with asyncio.timeout(CONNECT_SECONDS):
                if address.zone == "loopback":
                    return await self._connect_to_localhost(address)
                return await self._connect_to_remote(address)
        except TimeoutError:
            raise OSError(f"{address.netloc} didn't answer in {CONNECT_SECONDS} s") from None
        except socket.gaierror:
            raise OSError(f"the name {address.host} can't be resolved") from None

    async def is_session_server(self, address: Address) -> bool:
        """Whether a command of this session serves the address."""
        if address.zone != "loopback":
            return False
        return address.port in await self.local_servers.listening_ports(self.access)

    def navigation_refusal(self, address: Address, url: str) -> str:
        """Why the browser may not go to this URL, or "" if it may.

        Nothing is looked up here, so `connect` can still refuse the address.
        """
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
        # A DNS look-up can itself carry data out, so the name is checked before it is resolved.
        self._require_allowed(address, ())
        # The browser asks for connections over SOCKS, which doesn't say what protocol they will carry. So the
        # scheme is guessed from the port.
        scheme = "http" if address.port == 80 else "https"
        proxy = proxy_for(scheme, address.host, address.port, self.environ)
        try:
            resolved = [address.ip] if address.ip else await self.resolver(address.host)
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
        reason = refusal_reason(address, resolved, self.policy, any_public_host=not self.for_workspace_pages)
        if reason:
            raise AddressRefused(reason)
