"""Chromium's only way out: a SOCKS5 server (RFC 1928) that puts each connection to the guard."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from ipaddress import ip_address

from otto.net.addresses import Address, host_of
from otto.net.streams import Streams

_PIECE_BYTES = 256 * 1024
_MAX_FAILURES = 200
_NO_LOGIN = b"\x05\x00"
_CONNECT = b"\x05\x01"
_NAMED = 3
_ADDRESS_BYTES = {1: 4, 4: 16}
_GRANTED, _REFUSED = (bytes([5, code, 0, 1, 0, 0, 0, 0, 0, 0]) for code in (0, 2))


class Proxy:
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

    async def hang_up(self) -> None:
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
            address = await _wanted(reader)
            try:
                far = await self._connect(address)
            except OSError as error:
                if len(self.failures) >= _MAX_FAILURES:
                    del self.failures[next(iter(self.failures))]
                self.failures[address] = str(error)
                writer.write(_REFUSED)
                return
            self.failures.pop(address, None)
            writer.write(_GRANTED)
            await join((reader, writer), far)


async def _wanted(reader: asyncio.StreamReader) -> Address:
    head = await reader.readexactly(4)
    if not head.startswith(_CONNECT):
        raise ValueError("only TCP connections are carried")
    if head[3] == _NAMED:
        host = (await reader.readexactly((await reader.readexactly(1))[0])).decode()
    else:
        host = str(ip_address(await reader.readexactly(_ADDRESS_BYTES[head[3]])))
    return Address(host_of(host), int.from_bytes(await reader.readexactly(2)))


async def join(near: Streams, far: Streams) -> None:
    """Carry bytes both ways, until either side hangs up."""

    async def copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(OSError):
            while piece := await reader.read(_PIECE_BYTES):
                writer.write(piece)
                await writer.drain()

    ways = [asyncio.create_task(copy(near[0], far[1])), asyncio.create_task(copy(far[0], near[1]))]
    try:
        await asyncio.wait(ways, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for way in ways:
            way.cancel()
        near[1].close()
        far[1].close()
