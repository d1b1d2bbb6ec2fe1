"""Listening, and stopping cleanly."""

import asyncio
import logging
import os
import signal
import ssl
import sys
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from ipaddress import ip_address
from pathlib import Path

from websockets.asyncio.server import Server, serve

from otto.core.errors import ConfigError
from otto.core.text import one_line
from otto.servers.websocket.auth import HandshakeAuth, select_subprotocol
from otto.servers.websocket.client_policy import ClientPolicy
from otto.servers.websocket.connection import ClientConnection
from otto.servers.websocket.protocol import ServerLimits
from otto.servers.websocket.session_manager import SessionManager

_GOODBYE_SECONDS = 10


@dataclass(frozen=True)
class ListenOptions:
    token: str = field(repr=False)
    host: str = "127.0.0.1"
    port: int = 0
    origins: tuple[str, ...] = ()
    tls: ssl.SSLContext | None = None


@dataclass(frozen=True)
class BoundAddresses:
    urls: tuple[str, ...]
    loopback: bool


def load_tls(certificate: Path, key: Path | None) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        context.load_cert_chain(certificate, key, password="")
    except OSError:
        raise ConfigError(
            "--tls-cert and --tls-key must be a PEM certificate and its own key, with no passphrase."
        ) from None
    return context


@asynccontextmanager
async def running_server(hub: SessionManager, address: ListenOptions) -> AsyncIterator[BoundAddresses]:
    """On the way out, turns end as `cancelled`, clients are told, and the hub's runtime is closed."""
    try:
        server = await _listen(hub, address)
        reaper = asyncio.create_task(hub.close_idle())
        try:
            bound = [socket.getsockname()[:2] for socket in server.sockets]
            scheme = "wss" if address.tls else "ws"
            urls = (f"{scheme}://{f'[{host}]' if ':' in host else host}:{port}" for host, port in bound)
            yield BoundAddresses(tuple(urls), all(ip_address(host).is_loopback for host, _ in bound))
        finally:
            reaper.cancel()
            server.close(close_connections=False)
            await hub.stop()
            await asyncio.gather(*(one.say_goodbye(_GOODBYE_SECONDS) for one in hub.connections))
    finally:
        await hub.runtime.close()


async def serve_until_stopped(
    environ: Mapping[str, str],
    address: ListenOptions,
    bounds: ClientPolicy,
    limits: ServerLimits,
    ready: Callable[[BoundAddresses], None],
) -> None:
    stop, loop = asyncio.Event(), asyncio.get_running_loop()
    if sys.platform == "win32":
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGBREAK):
            signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop.set))
    else:
        # Under nohup, a hang-up is to be ignored.
        hang_up = () if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN else (signal.SIGHUP,)
        for number in (signal.SIGINT, signal.SIGTERM, *hang_up):
            loop.add_signal_handler(number, stop.set)
    async with running_server(SessionManager(environ, bounds, limits), address) as where:
        ready(where)
        await stop.wait()


async def _listen(hub: SessionManager, address: ListenOptions) -> Server:
    door = HandshakeAuth(
        address.token, address.origins, lambda: len(hub.connections) >= hub.limits.connections
    )
    # The library's debug log holds every header, and its error log a traceback for each bad handshake.
    silent = logging.Logger("otto.serve", logging.CRITICAL + 1)
    try:
        return await serve(
            lambda socket: ClientConnection(socket, hub).serve(),
            address.host,
            address.port,
            process_request=door.check,
            select_subprotocol=select_subprotocol,
            compression=None,
            server_header=None,
            ping_timeout=hub.limits.stall_seconds,
            max_size=hub.limits.message_bytes,
            max_queue=2,
            logger=silent,
            ssl=address.tls,
            backlog=hub.limits.connections,
        )
    except (OSError, UnicodeError) as error:
        number = getattr(error, "errno", None) or 0
        cause = os.strerror(number) if number > 0 else getattr(error, "strerror", None) or error
        raise ConfigError(
            f"Can't listen on {one_line(address.host, 80)}, port {address.port}: {cause}. "
            "Choose another --host or --port."
        ) from None
