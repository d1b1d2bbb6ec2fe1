"""Chromium's only way out: a SOCKS5 server (RFC 1928) that puts each connection to the guard."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from ipaddress import ip_address

from otto.net.addresses import Address, normalize_host
from otto.net.streams import Streams

_CHUNK_BYTES = 256 * 1024
_MAX_FAILURES = 200
_NO_LOGIN = b"\x05\x00"
_CONNECT = b"\x05\x01"
_DOMAIN_NAME_TYPE = 3
_ADDRESS_BYTES = {1: 4, 4: 16}
_GRANTED, _REFUSED = (bytes([5, code, 0, 1, 0, 0, 0, 0, 0, 0]) for code in (0, 2))


class SocksProxy:
    """SOCKS can't say why it refused, so `failures` does."""

    def __init__(self, connect: Callable[[Address], Awaitable[Streams]]) -> None:
        self.failures: dict[Address, str] = {}
        self._connect = connect
        self._tasks: set[asyncio.Task[None]] = set()

    def accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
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
            version, methods = await reader.readexactly(2)
            if version != _NO_LOGIN[0]:
                return
            await reader.readexactly(methods)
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
        host = (await reader.readexactly((await reader.readexactly(1))[0])).decode()
    else:
        host = str(ip_address(await reader.readexactly(_ADDRESS_BYTES[head[3]])))
    return Address(normalize_host(host), int.from_bytes(await reader.readexactly(2)))


async def relay(client: Streams, upstream: Streams) -> None:
    """Carry bytes both ways, until either side hangs up."""

    async def copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(OSError):
            while chunk := await reader.read(_CHUNK_BYTES):
                writer.write(chunk)
                await writer.drain()

    copies = [
        asyncio.create_task(copy(client[0], upstream[1])),
        asyncio.create_task(copy(upstream[0], client[1])),
    ]
    try:
        await asyncio.wait(copies, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in copies:
            task.cancel()
        client[1].close()
        upstream[1].close()
