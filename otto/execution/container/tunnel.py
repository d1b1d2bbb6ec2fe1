"""Connections into and out of a container, over the stdin and stdout of programs that run there."""

import asyncio
import re
import socket
import struct
from collections.abc import Callable
from contextlib import suppress
from importlib.resources import files
from ipaddress import ip_address
from pathlib import Path

from otto.core.executor import Executor, Process
from otto.core.text import one_line
from otto.execution.container.executor import ContainerExecutor
from otto.net.streams import Streams

_PIECE_BYTES = 256 * 1024
_HEAD = struct.Struct(">II")
# Without OTTO_JOB, the relay doesn't pass for a server of the session.
_PERL = ("env", "-u", "OTTO_JOB", "LC_ALL=C", "perl", "-e")
# Every command of Otto's has OTTO_JOB in its environment.
_SOCKETS = """cat /proc/net/tcp /proc/net/tcp6
for file in $(grep -l OTTO_JOB= /proc/[0-9]*/environ); do ls -l "${file%environ}fd"; done"""
_LISTENER = re.compile(r"^ *\d+: (\w+):(\w{4}) \S+ 0A(?: +\S+){5} +(\d+)", re.MULTILINE)
# Each takes a host and a port, and joins that connection to its stdin and stdout.
_DIALLERS = {
    "bash": (
        "bash",
        "-c",
        'exec 2>/dev/null 3<>"/dev/tcp/$0/$1" || exit; cat <&0 >&3 & exec cat <&3',
    ),
    "nc": ("sh", "-c", 'exec nc "$0" "$1" 2>/dev/null'),
}


async def ports_served_in_container(executor: ContainerExecutor) -> dict[int, str]:
    """The ports that Otto's commands serve there, each with an address that reaches it."""
    process = await executor.spawn(["sh", "-c", _SOCKETS], Path("/"))
    output = b""
    while piece := await process.read():
        output += piece
    await process.wait()
    text, ports = output.decode(errors="replace"), {}
    for digits, port, inode in _LISTENER.findall(text):
        if f"socket:[{inode}]" in text:
            words = struct.unpack(f">{len(digits) // 8}I", bytes.fromhex(digits))
            ip = ip_address(struct.pack(f"={len(words)}I", *words))
            ports[int(port, 16)] = str(ip) if any(words) else "127.0.0.1" if ip.version == 4 else "::1"
    return ports


async def connect_in_container(executor: ContainerExecutor, host: str, port: int) -> Streams:
    usable = [words for name, words in _DIALLERS.items() if name in executor.container.programs]
    if not usable:
        raise OSError("reaching a server in the container needs bash or nc there")
    process = await executor.spawn([*usable[0], host, str(port)], Path("/"), stdin=True)
    try:
        near, far = await _pair()
    except BaseException:
        process.stop()
        raise
    executor.shells.background(_carry(process, *far))
    return near


async def _pair() -> tuple[Streams, Streams]:
    one, other = socket.socketpair()
    return await asyncio.open_connection(sock=one), await asyncio.open_connection(sock=other)


async def _carry(process: Process, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    async def send() -> None:
        with suppress(OSError):
            while piece := await reader.read(_PIECE_BYTES):
                await process.write(piece)
        process.stop()

    sending = asyncio.create_task(send())
    try:
        with suppress(OSError):
            while piece := await process.read():
                writer.write(piece)
                await writer.drain()
    finally:
        sending.cancel()
        process.stop()
        writer.close()


class ContainerTunnel:
    """A port in the container whose connections are given to `accept` here."""

    def __init__(self, accept: Callable[[asyncio.StreamReader, asyncio.StreamWriter], None]) -> None:
        self._accept = accept
        self._process: Process | None = None
        self._buffer = bytearray()
        self._writers: dict[int, asyncio.StreamWriter] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    async def start(self, executor: Executor, cwd: Path) -> int:
        script = files(__package__).joinpath("tunnel.pl").read_text("utf-8")
        self._process = await executor.spawn([*_PERL, script], cwd, stdin=True)
        try:
            _, greeting = await self._frame(self._process)
        except EOFError:
            said = one_line(self._buffer.decode(errors="replace"))
            raise OSError(f"perl failed in the container: {said}") from None
        self._tasks.add(asyncio.create_task(self._receive(self._process)))
        return int(greeting.split()[1])

    async def close(self) -> None:
        if self._process:
            self._process.stop()
        for task in self._tasks:
            task.cancel()
        for writer in self._writers.values():
            writer.close()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _frame(self, process: Process) -> tuple[int, bytes]:
        while True:
            if len(self._buffer) >= _HEAD.size:
                number, size = _HEAD.unpack_from(self._buffer)
                if len(self._buffer) >= (end := _HEAD.size + size):
                    data = bytes(self._buffer[_HEAD.size : end])
                    del self._buffer[:end]
                    return number, data
            if not (piece := await process.read()):
                raise EOFError
            self._buffer += piece

    async def _receive(self, process: Process) -> None:
        with suppress(EOFError):
            while True:
                number, data = await self._frame(process)
                if not data:
                    if writer := self._writers.pop(number, None):
                        writer.close()
                    continue
                if number not in self._writers:
                    (reader, self._writers[number]), far = await _pair()
                    self._accept(*far)
                    task = asyncio.create_task(self._send(process, number, reader))
                    self._tasks.add(task)
                    task.add_done_callback(self._tasks.discard)
                self._writers[number].write(data)

    async def _send(self, process: Process, number: int, reader: asyncio.StreamReader) -> None:
        with suppress(OSError):
            try:
                while piece := await reader.read(_PIECE_BYTES):
                    await process.write(_HEAD.pack(number, len(piece)) + piece)
            finally:
                await process.write(_HEAD.pack(number, 0))
