"""TCP connections into and out of a container, carried over the stdin and stdout of programs run there.

This works whatever network the container has, and needs no published port.
"""

import asyncio
import socket
import struct
from collections.abc import Callable
from contextlib import suppress
from importlib.resources import files
from pathlib import Path

from otto.core.executor import Executor, Process
from otto.core.text import one_line
from otto.execution.container.executor import ContainerExecutor
from otto.execution.proc_net import parse_listening_sockets
from otto.net.streams import Streams

_CHUNK_BYTES = 256 * 1024
# `ContainerTunnel` carries several connections over one pipe, in frames. A frame starts with a connection's
# number and the length of its data. The script tunnel.pl, beside this file, is the other end of the pipe.
_FRAME_HEADER = struct.Struct(">II")
# The variable OTTO_JOB marks the processes of Otto's commands. It is unset here so that the tunnel's own port
# isn't taken for one of the session's servers.
_RUN_PERL = ("env", "-u", "OTTO_JOB", "LC_ALL=C", "perl", "-e")
# This prints the TCP tables, and then the open files of Otto's commands, which all have OTTO_JOB set.
_LIST_SOCKETS = """cat /proc/net/tcp /proc/net/tcp6
for file in $(grep -l OTTO_JOB= /proc/[0-9]*/environ); do ls -l "${file%environ}fd"; done"""
# Each of these commands takes a host and a port, and joins that connection to its stdin and stdout.
_CONNECT_COMMAND_BY_PROGRAM = {
    "bash": ("bash", "-c", 'exec 2>/dev/null 3<>"/dev/tcp/$0/$1" || exit; cat <&0 >&3 & exec cat <&3'),
    "nc": ("sh", "-c", 'exec nc "$0" "$1" 2>/dev/null'),
}


async def ports_served_in_container(executor: ContainerExecutor) -> dict[int, str]:
    """The ports on which Otto's commands listen in the container, each with an address that reaches it."""
    process = await executor.spawn(["sh", "-c", _LIST_SOCKETS], Path("/"))
    output = b""
    while chunk := await process.read():
        output += chunk
    await process.wait()
    text = output.decode(errors="replace")
    return {
        listener.port: listener.address
        for listener in parse_listening_sockets(text)
        if f"socket:[{listener.inode}]" in text
    }


async def connect_in_container(executor: ContainerExecutor, host: str, port: int) -> Streams:
    """Connect to a server as a program in the container would."""
    programs = executor.container.programs
    commands = [command for program, command in _CONNECT_COMMAND_BY_PROGRAM.items() if program in programs]
    if not commands:
        raise OSError("reaching a server in the container needs bash or nc there")
    process = await executor.spawn([*commands[0], host, str(port)], Path("/"), stdin=True)
    try:
        caller_end, process_end = await _connected_streams()
    except BaseException:
        process.stop()
        raise
    executor.shells.start_task(_join_to_process(process, *process_end))
    return caller_end


async def _connected_streams() -> tuple[Streams, Streams]:
    """The two ends of a new connection within this process."""
    first, second = socket.socketpair()
    return await asyncio.open_connection(sock=first), await asyncio.open_connection(sock=second)


async def _join_to_process(
    process: Process, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    """Copy `reader` to the process's stdin, and its output to `writer`, until either side ends."""

    async def copy_to_process() -> None:
        with suppress(OSError):
            while chunk := await reader.read(_CHUNK_BYTES):
                await process.write(chunk)
        process.stop()

    copying = asyncio.create_task(copy_to_process())
    try:
        with suppress(OSError):
            while chunk := await process.read():
                writer.write(chunk)
                await writer.drain()
    finally:
        copying.cancel()
        process.stop()
        writer.close()


class ContainerTunnel:
    """A listening port in the container. Each connection to it is handed to `accept`, here in Otto."""

    def __init__(self, accept: Callable[[asyncio.StreamReader, asyncio.StreamWriter], None]) -> None:
        self._accept = accept
        self._process: Process | None = None
        self._unparsed = bytearray()
        self._writer_by_connection: dict[int, asyncio.StreamWriter] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    async def start(self, executor: Executor, cwd: Path) -> int:
        """Start tunnel.pl in the container, and return the port that it listens on. Raises `OSError`."""
        script = files(__package__).joinpath("tunnel.pl").read_text("utf-8")
        self._process = await executor.spawn([*_RUN_PERL, script], cwd, stdin=True)
        try:
            _, greeting = await self._read_frame(self._process)
        except EOFError:
            reason = one_line(self._unparsed.decode(errors="replace"))
            raise OSError(f"perl failed in the container: {reason}") from None
        self._tasks.add(asyncio.create_task(self._receive_frames(self._process)))
        return int(greeting.removeprefix(b"port "))

    async def close(self) -> None:
        if self._process:
            self._process.stop()
        for task in self._tasks:
            task.cancel()
        for writer in self._writer_by_connection.values():
            writer.close()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _read_frame(self, process: Process) -> tuple[int, bytes]:
        """The next frame's connection number and data. Raises `EOFError` if the tunnel has ended."""
        while True:
            if len(self._unparsed) >= _FRAME_HEADER.size:
                connection, size = _FRAME_HEADER.unpack_from(self._unparsed)
                frame_end = _FRAME_HEADER.size + size
                if len(self._unparsed) >= frame_end:
                    data = bytes(self._unparsed[_FRAME_HEADER.size : frame_end])
                    del self._unparsed[:frame_end]
                    return connection, data
            chunk = await process.read()
            if not chunk:
                raise EOFError
            self._unparsed += chunk

    async def _receive_frames(self, process: Process) -> None:
        """Pass each frame to its connection. A new number opens a connection, and an empty frame ends one."""
        with suppress(EOFError):
            while True:
                connection, data = await self._read_frame(process)
                if not data:
                    if writer := self._writer_by_connection.pop(connection, None):
                        writer.close()
                    continue
                if connection not in self._writer_by_connection:
                    await self._open_connection(process, connection)
                self._writer_by_connection[connection].write(data)

    async def _open_connection(self, process: Process, connection: int) -> None:
        (reader, writer), accepted_end = await _connected_streams()
        self._writer_by_connection[connection] = writer
        self._accept(*accepted_end)
        task = asyncio.create_task(self._send_frames(process, connection, reader))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _send_frames(self, process: Process, connection: int, reader: asyncio.StreamReader) -> None:
        with suppress(OSError):
            try:
                while chunk := await reader.read(_CHUNK_BYTES):
                    await process.write(_FRAME_HEADER.pack(connection, len(chunk)) + chunk)
            finally:
                await process.write(_FRAME_HEADER.pack(connection, 0))
