"""Forwarding TCP connections between the host's loopback and the sandbox's private network.

A server that a command starts is published: a port of the host is forwarded to it, so that the user's browser
can reach it. In the other direction, the ports in the `host_ports` setting answer inside the sandbox.
"""

import asyncio
import errno
import socket
import sys
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path

from otto.execution.proc_net import parse_listening_sockets

if sys.platform != "win32":
    from otto.execution.sandbox.supervisor_client import SupervisorClient

assert sys.platform != "win32"

_POLL_SECONDS = 0.25
_MAX_PUBLISHED_PORTS = 64
_CHUNK_BYTES = 256 * 1024
_LOOPBACK = {socket.AF_INET: "127.0.0.1", socket.AF_INET6: "::1"}

_Address = tuple[socket.AddressFamily, str]
# A function that makes a socket, either in the host's network or in the private one.
_OpenSocket = Callable[[socket.AddressFamily], Awaitable[socket.socket]]
_Connect = Callable[[], Awaitable[socket.socket]]


class PortForwarder:
    """Watches a sandbox's private network and forwards its ports, until `close` is called."""

    def __init__(self, supervisor: SupervisorClient, on_port: Callable[[int, int], object]) -> None:
        """`on_port` is called with the inside port and the host's port, whenever a server is published."""
        # The host's port for each inside port that is published.
        self.published: dict[int, int] = {}
        self._supervisor = supervisor
        self._on_port = on_port
        self._listening_at_last_poll: dict[int, list[_Address]] = {}
        # Otto's listeners inside the sandbox, by the host's port that they lead to.
        self._servers_inside: dict[int, list[asyncio.Server]] = {}
        # Otto's listeners on the host, by the inside port that they lead to.
        self._servers_on_host: dict[int, list[asyncio.Server]] = {}
        self._tasks = {asyncio.create_task(self._watch_for_servers())}

    async def expose_host_ports(self, ports: Iterable[int]) -> None:
        """Make these ports of the host answer inside. A port that a command has taken is left to it."""
        for port in ports:
            if port in self._servers_inside:
                continue
            if listeners := await _listen_on_loopback(self._open_inside_socket, port):
                connect = partial(_connect_to_any, _open_host_socket, _LOOPBACK.items(), port)
                self._servers_inside[port] = await self._start_forwarding(listeners, connect)

    def listening_inside(self) -> dict[int, list[_Address]]:
        """The ports on which commands are listening now, published or not, with their addresses."""
        listening = _listening_ports(self._supervisor.pid)
        return {port: addresses for port, addresses in listening.items() if port not in self._servers_inside}

    async def connect(self, port: int) -> socket.socket | None:
        """Connect to a command's server, by its inside port or its published one. None if there is none."""
        listening = await asyncio.to_thread(self.listening_inside)
        if port not in listening:
            port = next((inside for inside, on_host in self.published.items() if on_host == port), port)
        if port not in listening:
            return None
        return await _connect_to_any(self._open_inside_socket, listening[port], port)

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        for servers in (*self._servers_inside.values(), *self._servers_on_host.values()):
            for server in servers:
                server.close()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        self.published.clear()

    async def _open_inside_socket(self, family: socket.AddressFamily) -> socket.socket:
        return await asyncio.to_thread(self._supervisor.open_socket, family)

    async def _watch_for_servers(self) -> None:
        """Publish the ports that commands start to listen on, and withdraw those that they close."""
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            before = self._listening_at_last_poll
            now = await asyncio.to_thread(_listening_ports, self._supervisor.pid)
            self._listening_at_last_poll = now
            for port in self.published.keys() - now.keys():
                del self.published[port]
                for server in self._servers_on_host.pop(port):
                    server.close()
            # A port is published only once two polls have seen it, because most servers that tests start are
            # gone by the second poll.
            for port in sorted((now.keys() & before.keys()) - {*self.published, *self._servers_inside}):
                if len(self.published) < _MAX_PUBLISHED_PORTS:
                    await self._publish(port)

    async def _publish(self, port: int) -> None:
        """Forward the same port of the host to `port` inside. If that one is taken, any free port is used."""
        listeners = await _listen_on_loopback(_open_host_socket, port)
        listeners = listeners or await _listen_on_loopback(_open_host_socket, 0)
        if not listeners:
            return

        async def connect() -> socket.socket:
            addresses = self._listening_at_last_poll.get(port, ())
            return await _connect_to_any(self._open_inside_socket, addresses, port)

        self._servers_on_host[port] = await self._start_forwarding(listeners, connect)
        self.published[port] = listeners[0].getsockname()[1]
        asyncio.get_running_loop().call_soon(self._on_port, port, self.published[port])

    async def _start_forwarding(
        self, listeners: list[socket.socket], connect: _Connect
    ) -> list[asyncio.Server]:
        """Join each connection that `listeners` accept to a new one from `connect`."""

        def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            task = asyncio.create_task(_forward_connection(reader, writer, connect))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)

        return [await asyncio.start_server(accept, sock=listener) for listener in listeners]


async def _open_host_socket(family: socket.AddressFamily) -> socket.socket:
    return socket.socket(family)


async def _listen_on_loopback(open_socket: _OpenSocket, port: int) -> list[socket.socket]:
    """Listen on `port` of both loopback addresses. With port 0, the system picks one.

    If either address is taken, the result is empty, so that "localhost" never leads to two servers.
    """
    listeners: list[socket.socket] = []
    for family, address in _LOOPBACK.items():
        listener = None
        try:
            listener = await open_socket(family)
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            listener.bind((address, port))
            listener.listen()
        except OSError as error:
            if listener:
                listener.close()
            # IPv6 may be switched off, and then IPv4 alone will do.
            if listeners and error.errno != errno.EADDRINUSE:
                break
            for other in listeners:
                other.close()
            return []
        listeners.append(listener)
        port = listener.getsockname()[1]
    return listeners


async def _connect_to_any(
    open_socket: _OpenSocket, addresses: Iterable[_Address], port: int
) -> socket.socket:
    """A connection to the first of `addresses` that answers. Raises `ConnectionRefusedError` if none does."""
    for family, address in addresses:
        connection = await open_socket(family)
        connection.setblocking(False)
        try:
            await asyncio.get_running_loop().sock_connect(connection, (address, port))
            return connection
        except BaseException as error:
            connection.close()
            if not isinstance(error, OSError):
                raise
    raise ConnectionRefusedError


async def _forward_connection(
    client_reader: asyncio.StreamReader, client_writer: asyncio.StreamWriter, connect: _Connect
) -> None:
    writers = [client_writer]
    try:
        server_reader, server_writer = await asyncio.open_connection(sock=await connect())
        writers.append(server_writer)
        for writer in writers:
            # asyncio sets this by itself only for sockets that were made with their protocol named.
            writer.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        async with asyncio.TaskGroup() as group:
            group.create_task(_copy_stream(client_reader, server_writer))
            group.create_task(_copy_stream(server_reader, client_writer))
    except* OSError:
        pass
    finally:
        for writer in writers:
            writer.close()


async def _copy_stream(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    while chunk := await reader.read(_CHUNK_BYTES):
        writer.write(chunk)
        await writer.drain()
    with suppress(OSError):
        writer.write_eof()


def _listening_ports(pid: int) -> dict[int, list[_Address]]:
    """The listening ports in a process's network, each with the addresses that reach it."""
    ports: dict[int, list[_Address]] = {}
    for suffix in ("", "6"):
        with suppress(OSError):
            # To list even an empty table of sockets, the kernel goes through those of the whole machine. That
            # is slow, so the count is read first.
            if f"TCP{suffix}: inuse 0" in Path(f"/proc/{pid}/net/sockstat{suffix}").read_text():
                continue
            for listener in parse_listening_sockets(Path(f"/proc/{pid}/net/tcp{suffix}").read_text()):
                ports.setdefault(listener.port, []).append((listener.family, listener.address))
    return ports
