"""A SOCKS5 server (RFC 1928) that is Chromium's only way to the network.

It passes each connection to `otto.net.address_guard`, which allows or refuses it.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from ipaddress import ip_address

from otto.net.addresses import Address, normalize_host
from otto.net.streams import Streams

_CHUNK_BYTES = 256 * 1024
_MAX_FAILURES = 200
_VERSION = 5
_NO_LOGIN = bytes([_VERSION, 0])
_CONNECT = bytes([_VERSION, 1])
_DOMAIN_NAME_TYPE = 3
# The length of the address for each of the other address types, which are IPv4 and IPv6.
_ADDRESS_BYTES = {1: 4, 4: 16}
# A reply is the version, a result code, a reserved byte, and an IPv4 address and port that nobody reads.
_GRANTED = bytes([_VERSION, 0, 0, 1, 0, 0, 0, 0, 0, 0])
_REFUSED = bytes([_VERSION, 2, 0, 1, 0, 0, 0, 0, 0, 0])


class SocksProxy:
    """Serves SOCKS clients, and opens each connection that they ask for with `connect`.

    A SOCKS reply can't carry a reason, so `failures` keeps the latest error for each address.
    """

    def __init__(self, connect: Callable[[Address], Awaitable[Streams]]) -> None:
        self.failures: dict[Address, str] = {}
        self._connect = connect
        self._tasks: set[asyncio.Task[None]] = set()

    def accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """Start to serve a new client. This is a callback for `asyncio.start_server`."""
        task = asyncio.create_task(self._serve(reader, writer))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        task.add_done_callback(lambda _: writer.close())

    async def close_connections(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(OSError, EOFError, ValueError, KeyError):
            version, method_count = await reader.readexactly(2)
            if version != _VERSION:
                return
            await reader.readexactly(method_count)
            writer.write(_NO_LOGIN)
            address = await _read_connect_request(reader)
            try:
                upstream = await self._connect(address)
            except OSError as error:
                if len(self.failures) >= _MAX_FAILURES:
                    del self.failures[next(iter(self.failures))]
                self.failures[address] = str(error)
                writer.write(_REFUSED)
                return
            self.failures.pop(address, None)
            writer.write(_GRANTED)
            await relay((reader, writer), upstream)


async def _read_connect_request(reader: asyncio.StreamReader) -> Address:
    head = await reader.readexactly(4)
    if not head.startswith(_CONNECT):
        raise ValueError("only TCP connections are carried")
    if head[3] == _DOMAIN_NAME_TYPE:
        (length,) = await reader.readexactly(1)
        host = (await reader.readexactly(length)).decode()
    else:
        host = str(ip_address(await reader.readexactly(_ADDRESS_BYTES[head[3]])))
    return Address(normalize_host(host), int.from_bytes(await reader.readexactly(2)))


async def relay(client: Streams, upstream: Streams) -> None:
    """Copy bytes in both directions until either side closes its connection."""

    async def copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(OSError):
            while chunk := await reader.read(_CHUNK_BYTES):
                writer.write(chunk)
                await writer.drain()

    client_reader, client_writer = client
    upstream_reader, upstream_writer = upstream
    copies = [
        asyncio.create_task(copy(client_reader, upstream_writer)),
        asyncio.create_task(copy(upstream_reader, client_writer)),
    ]
    try:
        await asyncio.wait(copies, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in copies:
            task.cancel()
        client_writer.close()
        upstream_writer.close()
