"""Carrying TCP connections between the host's loopback and the private network."""

import asyncio
import errno
import socket
import struct
import sys
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path

if sys.platform != "win32":
    from otto.execution.sandbox.supervisor_client import SupervisorClient

assert sys.platform != "win32"

_POLL_SECONDS = 0.25
_MAX_PUBLISHED_PORTS = 64
_PIECE_BYTES = 256 * 1024
_LISTENING = "0A"
_LOOPBACK = {socket.AF_INET: "127.0.0.1", socket.AF_INET6: "::1"}

_Address = tuple[socket.AddressFamily, str]
_Opener = Callable[[socket.AddressFamily], Awaitable[socket.socket]]


class PortForwarder:
    def __init__(self, supervisor: SupervisorClient, on_port: Callable[[int, int], object]) -> None:
        self.served: dict[int, int] = {}
        self._supervisor, self._on_port = supervisor, on_port
        self._listening: dict[int, list[_Address]] = {}
        self._outward: dict[int, list[asyncio.Server]] = {}
        self._inward: dict[int, list[asyncio.Server]] = {}
        self._tasks = {asyncio.create_task(self._watch())}

    async def allow(self, ports: Iterable[int]) -> None:
        """Make the host's ports answer inside. One that a server there has taken is left to it."""
        for port in ports:
            if port not in self._outward and (sockets := await _bind(self._inside, port)):
                self._outward[port] = await self._serve(
                    sockets, partial(_dial, _outside, _LOOPBACK.items(), port)
                )

    def listening(self) -> dict[int, list[_Address]]:
        """What commands serve at this moment, published or not."""
        return {
            port: at for port, at in _listeners(self._supervisor.pid).items() if port not in self._outward
        }

    async def dial(self, port: int) -> socket.socket | None:
        """By its port inside, or the one that it is published on. None if no command serves it."""
        listening = await asyncio.to_thread(self.listening)
        if port not in listening:
            port = next((inner for inner, outer in self.served.items() if outer == port), port)
        return await _dial(self._inside, listening[port], port) if port in listening else None

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        for servers in (*self._outward.values(), *self._inward.values()):
            for server in servers:
                server.close()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        self.served.clear()

    async def _inside(self, family: socket.AddressFamily) -> socket.socket:
        return await asyncio.to_thread(self._supervisor.open_socket, family)

    async def _watch(self) -> None:
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            before, self._listening = (
                self._listening,
                await asyncio.to_thread(_listeners, self._supervisor.pid),
            )
            for port in self.served.keys() - self._listening.keys():
                del self.served[port]
                for server in self._inward.pop(port):
                    server.close()
            # Only what is seen twice, as most servers that tests start are gone by then.
            for port in sorted((self._listening.keys() & before.keys()) - {*self.served, *self._outward}):
                if len(self.served) < _MAX_PUBLISHED_PORTS:
                    await self._publish(port)

    async def _publish(self, port: int) -> None:
        if sockets := await _bind(_outside, port) or await _bind(_outside, 0):
            self._inward[port] = await self._serve(
                sockets, lambda: _dial(self._inside, self._listening.get(port, ()), port)
            )
            self.served[port] = sockets[0].getsockname()[1]
            asyncio.get_running_loop().call_soon(self._on_port, port, self.served[port])

    async def _serve(
        self, sockets: list[socket.socket], dial: Callable[[], Awaitable[socket.socket]]
    ) -> list[asyncio.Server]:
        def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            task = asyncio.create_task(_carry(reader, writer, dial))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)

        return [await asyncio.start_server(accept, sock=listener) for listener in sockets]


async def _outside(family: socket.AddressFamily) -> socket.socket:
    return socket.socket(family)


async def _bind(opener: _Opener, port: int) -> list[socket.socket]:
    """Both loopback addresses or neither, so that "localhost" never leads to two servers."""
    bound: list[socket.socket] = []
    for family, address in _LOOPBACK.items():
        listener = None
        try:
            listener = await opener(family)
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            listener.bind((address, port))
            listener.listen()
        except OSError as error:
            if listener:
                listener.close()
            # IPv6 may be switched off.
            if bound and error.errno != errno.EADDRINUSE:
                break
            for other in bound:
                other.close()
            return []
        bound.append(listener)
        port = listener.getsockname()[1]
    return bound


async def _dial(opener: _Opener, addresses: Iterable[_Address], port: int) -> socket.socket:
    for family, address in addresses:
        connection = await opener(family)
        connection.setblocking(False)
        try:
            await asyncio.get_running_loop().sock_connect(connection, (address, port))
            return connection
        except BaseException as error:
            connection.close()
            if not isinstance(error, OSError):
                raise
    raise ConnectionRefusedError


async def _carry(
    reader: asyncio.StreamReader, writer: asyncio.StreamWriter, dial: Callable[[], Awaitable[socket.socket]]
) -> None:
    writers = [writer]
    try:
        far_reader, far_writer = await asyncio.open_connection(sock=await dial())
        writers.append(far_writer)
        for end in writers:
            # asyncio does this only for sockets that name their protocol.
            end.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        async with asyncio.TaskGroup() as group:
            group.create_task(_copy(reader, far_writer))
            group.create_task(_copy(far_reader, writer))
    except* OSError:
        pass
    finally:
        for end in writers:
            end.close()


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    while piece := await reader.read(_PIECE_BYTES):
        writer.write(piece)
        await writer.drain()
    with suppress(OSError):
        writer.write_eof()


def _listeners(pid: int) -> dict[int, list[_Address]]:
    """The listening ports in a process's network, each with the addresses that reach it."""
    found: dict[int, list[_Address]] = {}
    for family, suffix in ((socket.AF_INET, ""), (socket.AF_INET6, "6")):
        with suppress(OSError):
            # To list a table the kernel walks that of the whole machine, even for an empty network.
            if f"TCP{suffix}: inuse 0" in Path(f"/proc/{pid}/net/sockstat{suffix}").read_text():
                continue
            for row in Path(f"/proc/{pid}/net/tcp{suffix}").read_text().splitlines()[1:]:
                _, local, _, state = row.split()[:4]
                if state == _LISTENING:
                    digits, port = local.split(":")
                    words = struct.unpack(f">{len(digits) // 8}I", bytes.fromhex(digits))
                    packed = struct.pack(f"={len(words)}I", *words)
                    address = socket.inet_ntop(family, packed) if any(words) else _LOOPBACK[family]
                    found.setdefault(int(port, 16), []).append((family, address))
    return found
