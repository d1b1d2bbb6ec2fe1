"""Starting the WebSocket server, and stopping it cleanly."""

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

# How long a stopping server waits for each client to read its last events.
_GRACEFUL_CLOSE_SECONDS = 10


@dataclass(frozen=True)
class ListenOptions:
    """Where the server listens, and who may connect. Port 0 picks a free port."""

    token: str = field(repr=False)
    host: str = "127.0.0.1"
    port: int = 0
    origins: tuple[str, ...] = ()
    tls: ssl.SSLContext | None = None


@dataclass(frozen=True)
class BoundAddresses:
    """Where a running server listens. `loopback` is true if no other machine can reach it."""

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
async def running_server(manager: SessionManager, options: ListenOptions) -> AsyncIterator[BoundAddresses]:
    """Serve clients inside the `with` block.

    On leaving it, running turns end as `cancelled`, clients are told, and the manager's runtime is closed.
    """
    try:
        server = await _listen(manager, options)
        idle_closer = asyncio.create_task(manager.close_idle_sessions())
        try:
            yield _bound_addresses(server, scheme="wss" if options.tls else "ws")
        finally:
            idle_closer.cancel()
            server.close(close_connections=False)
            await manager.stop()
            await asyncio.gather(
                *(client.close_gracefully(_GRACEFUL_CLOSE_SECONDS) for client in manager.connections)
            )
    finally:
        await manager.runtime.close()


async def serve_until_stopped(
    environ: Mapping[str, str],
    options: ListenOptions,
    policy: ClientPolicy,
    limits: ServerLimits,
    on_listening: Callable[[BoundAddresses], None],
) -> None:
    """Serve clients until the process gets a signal to stop."""
    stop_requested = _watch_stop_signals()
    async with running_server(SessionManager(environ, policy, limits), options) as addresses:
        on_listening(addresses)
        await stop_requested.wait()


def _watch_stop_signals() -> asyncio.Event:
    """Install the signal handlers, and return the event that they set."""
    stop_requested = asyncio.Event()
    loop = asyncio.get_running_loop()
    if sys.platform == "win32":
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGBREAK):
            signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop_requested.set))
    else:
        loop.add_signal_handler(signal.SIGINT, stop_requested.set)
        loop.add_signal_handler(signal.SIGTERM, stop_requested.set)
        # Under nohup, SIGHUP is ignored, and must stay so.
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
            loop.add_signal_handler(signal.SIGHUP, stop_requested.set)
    return stop_requested


async def _listen(manager: SessionManager, options: ListenOptions) -> Server:
    auth = HandshakeAuth(
        options.token,
        options.origins,
        is_server_full=lambda: len(manager.connections) >= manager.limits.connections,
    )
    # The library would log every header, including the token, and a traceback for each bad handshake.
    silent_logger = logging.Logger("otto.serve", logging.CRITICAL + 1)
    try:
        return await serve(
            lambda socket: ClientConnection(socket, manager).serve(),
            options.host,
            options.port,
            process_request=auth.check,
            select_subprotocol=select_subprotocol,
            compression=None,
            server_header=None,
            ping_timeout=manager.limits.stall_seconds,
            max_size=manager.limits.message_bytes,
            max_queue=2,
            logger=silent_logger,
            ssl=options.tls,
            backlog=manager.limits.connections,
        )
    except (OSError, UnicodeError) as error:
        raise ConfigError(
            f"Can't listen on {one_line(options.host, 80)}, port {options.port}: {_short_cause(error)}. "
            "Choose another --host or --port."
        ) from None


def _short_cause(error: OSError | UnicodeError) -> str:
    """Why listening failed, without the address, which asyncio adds to its own message."""
    if not isinstance(error, OSError):
        return str(error)
    # A failed name look-up has a negative number, which `os.strerror` doesn't know.
    if error.errno and error.errno > 0:
        return os.strerror(error.errno)
    return error.strerror or str(error)


def _bound_addresses(server: Server, scheme: str) -> BoundAddresses:
    addresses = [socket.getsockname()[:2] for socket in server.sockets]
    urls = []
    for host, port in addresses:
        url_host = f"[{host}]" if ":" in host else host
        urls.append(f"{scheme}://{url_host}:{port}")
    return BoundAddresses(tuple(urls), loopback=all(ip_address(host).is_loopback for host, _ in addresses))
