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

from otto.core.text import one_line
from otto.execution.container.executor import ContainerExecutor
from otto.execution.container.shell_pool import ExecShell, ShellPool
from otto.execution.proc_net import parse_listening_sockets
from otto.net.streams import Streams

_CHUNK_BYTES = 256 * 1024
# `ContainerTunnel` carries several connections over one pipe, in frames. A frame starts with a connection's
# number and the length of its data. The script tunnel.pl, beside this file, is the other end of the pipe.
_FRAME_HEADER = struct.Struct(">II")
_RUN_PERL = ("env", "LC_ALL=C", "perl", "-e")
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
    return await _open_program(executor.shells, *commands[0], host, str(port))


async def _open_program(shells: ShellPool, *argv: str) -> Streams:
    """Start a program in the container, and return a connection to its stdin and stdout.

    Closing the connection ends the program. It isn't one of Otto's commands, so a port that it listens on
    is not taken for one of the session's servers.
    """
    shell = await shells.begin_request("otto_stream", *argv)
    try:
        caller_end, shell_end = await _connected_streams()
    except BaseException:
        shells.discard(shell)
        raise
    joining = shells.start_task(_join_to_shell(shell, *shell_end))
    joining.add_done_callback(lambda _: shells.discard(shell))
    return caller_end


async def _connected_streams() -> tuple[Streams, Streams]:
    """The two ends of a new connection within this process."""
    first, second = socket.socketpair()
    return await asyncio.open_connection(sock=first), await asyncio.open_connection(sock=second)


async def _join_to_shell(
    shell: ExecShell, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    """Copy `reader` to the shell's stdin, and its output to `writer`, until either side ends."""

    async def copy_to_shell() -> None:
        with suppress(OSError):
            while chunk := await reader.read(_CHUNK_BYTES):
                # Input that the program can no longer take is dropped, so that its output still arrives.
                if not shell.stdin.is_closing():
                    shell.stdin.write(chunk)
                    await shell.stdin.drain()
        shell.stdin.close()

    copying = asyncio.create_task(copy_to_shell())
    try:
        with suppress(OSError):
            while chunk := await shell.read_bytes():
                writer.write(chunk)
                await writer.drain()
    finally:
        copying.cancel()
        writer.close()


class ContainerTunnel:
    """A listening port in the container. Each connection to it is handed to `accept`, here in Otto."""

    def __init__(self, accept: Callable[[asyncio.StreamReader, asyncio.StreamWriter], None]) -> None:
        self._accept = accept
        self._to_script: asyncio.StreamWriter | None = None
        self._writer_by_connection: dict[int, asyncio.StreamWriter] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    async def start(self, executor: ContainerExecutor) -> int:
        """Start tunnel.pl in the container, and return the port that it listens on. Raises `OSError`."""
        script = files(__package__).joinpath("tunnel.pl").read_text("utf-8")
        from_script, self._to_script = await _open_program(executor.shells, *_RUN_PERL, script)
        first_line = (await from_script.readline()).decode(errors="replace")
        if not first_line.startswith("port "):
            raise OSError(f"perl failed in the container: {one_line(first_line)}")
        self._tasks.add(asyncio.create_task(self._receive_frames(from_script, self._to_script)))
        return int(first_line.removeprefix("port "))

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        for writer in self._writer_by_connection.values():
            writer.close()
        if self._to_script:
            self._to_script.close()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _receive_frames(
        self, from_script: asyncio.StreamReader, to_script: asyncio.StreamWriter
    ) -> None:
        """Pass each frame to its connection. A new number opens a connection, and an empty frame ends one."""
        with suppress(EOFError, OSError):
            while True:
                connection, size = _FRAME_HEADER.unpack(await from_script.readexactly(_FRAME_HEADER.size))
                data = await from_script.readexactly(size)
                if not data:
                    if writer := self._writer_by_connection.pop(connection, None):
                        writer.close()
                    continue
                if connection not in self._writer_by_connection:
                    await self._open_connection(connection, to_script)
                self._writer_by_connection[connection].write(data)

    async def _open_connection(self, connection: int, to_script: asyncio.StreamWriter) -> None:
        (reader, writer), accepted_end = await _connected_streams()
        self._writer_by_connection[connection] = writer
        self._accept(*accepted_end)
        task = asyncio.create_task(_send_frames(connection, reader, to_script))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)


async def _send_frames(
    connection: int, reader: asyncio.StreamReader, to_script: asyncio.StreamWriter
) -> None:
    """Send all that `reader` gives as the frames of a connection, and then the empty frame that ends it."""
    with suppress(OSError):
        while chunk := await reader.read(_CHUNK_BYTES):
            to_script.write(_FRAME_HEADER.pack(connection, len(chunk)) + chunk)
            await to_script.drain()
    if not to_script.is_closing():
        to_script.write(_FRAME_HEADER.pack(connection, 0))
