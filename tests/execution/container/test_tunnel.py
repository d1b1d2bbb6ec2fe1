"""Connections into and out of a container, which must carry any bytes, whole and without waiting for more."""

import asyncio
import random
import sys
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path

import pytest

from otto.execution.container.executor import ContainerExecutor
from otto.execution.container.tunnel import ContainerTunnel, connect_in_container
from tests.execution.processes import read_to_end
from tests.support import needs
from tests.support.podman import group
from tests.support.waiting import TIMEOUT_SECONDS

pytestmark = [group, pytest.mark.slow]

EVERY_BYTE = [bytes([value]) for value in range(256)]
# Each program takes a port, or prints one, and has `link` as its one connection.
ACCEPT = """
import socket
server = socket.create_server(("127.0.0.1", 0))
print(server.getsockname()[1], flush=True)
link, _ = server.accept()
"""
CONNECT = """
import socket, sys
link = socket.create_connection(("127.0.0.1", int(sys.argv[1])))
link.sendall(b"!")
"""
ECHO = """
while data := link.recv(65536):
    link.sendall(data)
"""
SEND_AND_CLOSE = """
import random
link.sendall(random.Random(1).randbytes(3_000_000) + b"\\xff")
link.close()
"""


@asynccontextmanager
async def connected(podman, way, program):
    """A connection to a Python program in the container: by `way`, which is "bash", "nc" or "tunnel"."""
    container = podman.shared("debian")
    if way == "nc":
        # Busybox's shell has `nc` built in, so it is not among the programs on PATH.
        container = replace(podman.shared("busybox"), programs=frozenset({"nc"}))
    executor = ContainerExecutor(container, podman.env)
    accepted = asyncio.Queue()
    tunnel = ContainerTunnel(lambda *streams: accepted.put_nowait(streams))
    try:
        async with asyncio.timeout(TIMEOUT_SECONDS):
            if way == "tunnel":
                needs.program("perl")
                port = await tunnel.start(executor)
                await executor.spawn([sys.executable, "-c", CONNECT + program, str(port)], Path("/"))
                reader, writer = await accepted.get()
                assert await reader.readexactly(1) == b"!"
            else:
                server = await executor.spawn([sys.executable, "-c", ACCEPT + program], Path("/"))
                reader, writer = await connect_in_container(executor, "127.0.0.1", int(await server.read()))
            yield reader, writer
            writer.close()
    finally:
        await tunnel.close()
        await executor.close()


@pytest.mark.parametrize("way", ["bash", "nc", "tunnel"])
async def test_a_reply_arrives_whatever_byte_it_ends_with(podman, way):
    async with connected(podman, way, ECHO) as (reader, writer):
        for byte in EVERY_BYTE:
            writer.write(byte)
            assert await reader.readexactly(1) == byte


@pytest.mark.parametrize("way", ["bash", "nc", "tunnel"])
async def test_a_slow_reader_gets_exactly_what_was_sent_and_then_the_end(podman, way):
    async with connected(podman, way, SEND_AND_CLOSE) as (reader, _):
        received = b""
        while chunk := await reader.read(65536):
            received += chunk
            await asyncio.sleep(0.02)
    assert received == random.Random(1).randbytes(3_000_000) + b"\xff"


async def test_a_connection_to_a_closed_port_ends_with_no_bytes(podman):
    executor = podman.executor("debian")
    async with asyncio.timeout(TIMEOUT_SECONDS):
        reader, writer = await connect_in_container(executor, "127.0.0.1", 9)
        assert await reader.read() == b""
    writer.close()
    await executor.close()


async def test_a_tunnel_that_cannot_start_says_why(executor):
    with pytest.raises(OSError, match=r"perl failed in the container: env: .*perl"):
        await ContainerTunnel(print).start(executor)


async def test_a_command_inherits_no_pipe_of_the_shell_that_runs_it(executor):
    listing = ["sh", "-c", "for n in 3 4 5 6 7 8 9; do [ -e /proc/$$/fd/$n ] && echo $n; done; echo listed"]
    for stdin in (False, True):
        assert await read_to_end(await executor.spawn(listing, Path("/"), stdin=stdin)) == (b"listed\n", 0)
