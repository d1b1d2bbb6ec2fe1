"""The sandbox's private network, and the ports that are forwarded into and out of it."""

import asyncio
import os
import socket
import subprocess
import sys
from contextlib import closing, contextmanager

import psutil
import pytest

from tests.execution.processes import eventually
from tests.execution.sandbox.sandbox_rig import python_command

SERVER = """
import socket, sys
server = socket.create_server((sys.argv[1], int(sys.argv[2])), family=int(sys.argv[3]))
print(server.getsockname()[1], end="", flush=True)
while True:
    with server.accept()[0] as client, client.makefile("rb") as file:
        client.sendall(file.read()[::-1])
"""
CLIENT = """
import socket, sys
with socket.create_connection(("localhost", int(sys.argv[1]))) as client:
    client.sendall(b"abc")
    client.shutdown(socket.SHUT_WR)
    print(client.makefile().read())
"""
UNIX_SERVER = """
import socket, sys
server = socket.socket(socket.AF_UNIX)
server.bind(sys.argv[1])
server.listen()
print(flush=True)
server.accept()
"""
UNIX_CLIENT = "import socket, sys; socket.socket(socket.AF_UNIX).connect(sys.argv[1].replace('@', '\\0'))"


async def serve(box, address="127.0.0.1", port=0, family=socket.AF_INET):
    box.needs_no_gap("private network")
    process = await box.start(python_command(SERVER, address, port, int(family)))
    return process, int(await process.read())


async def send_and_receive(port, data):
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    with closing(writer):
        writer.write(data)
        writer.write_eof()
        return await reader.read()


@pytest.fixture
async def host_port():
    async def answer(reader, writer):
        with closing(writer):
            writer.write(b"host:" + await reader.read())

    with closing(await asyncio.start_server(answer, "127.0.0.1", 0)) as server:
        yield server.sockets[0].getsockname()[1]


@pytest.mark.slow
async def test_a_host_port_answers_only_once_it_is_allowed(box, host_port):
    box.needs_no_gap("private network")
    assert await box.ok(python_command("import socket; print(socket.if_nameindex())")) == "[(1, 'lo')]\n"
    assert "Connection refused" in (await box.run(python_command(CLIENT, host_port)))[0]
    box.allow(host_ports=(host_port,))
    assert await box.ok(python_command(CLIENT, host_port)) == "host:abc\n"
    _, port = await serve(box)
    assert (await box.opened.get())[0] == port
    assert list(box.sandbox.published_ports()) == [port]


@pytest.mark.slow
@pytest.mark.parametrize("address", ["0.0.0.0", "127.0.0.2"])
async def test_a_server_inside_opens_on_the_hosts_loopback_until_it_ends(box, address):
    process, port = await serve(box, address)
    inside, host = await box.opened.get()
    assert (inside, box.sandbox.published_ports()) == (port, {port: host})
    data = os.urandom(3_000_000)
    assert await send_and_receive(host, data) == data[::-1]

    def listening():
        mine = psutil.Process().net_connections()
        return {each.laddr.ip for each in mine if each.laddr.port == host and each.status == "LISTEN"}

    assert {"127.0.0.1"} <= listening() <= {"127.0.0.1", "::1"}
    process.stop()
    assert await eventually(lambda: box.sandbox.published_ports() == {} and not listening())


@pytest.mark.slow
async def test_the_next_command_reaches_a_server_whose_port_the_host_has_taken(box, host_port):
    await serve(box, port=host_port)
    assert await box.ok(python_command(CLIENT, host_port), read_only=True) == "cba\n"
    inside, host = await box.opened.get()
    assert inside == host_port != host
    assert (await send_and_receive(host, b"12"), await send_and_receive(host_port, b"12")) == (
        b"21",
        b"host:12",
    )


@pytest.mark.slow
async def test_a_server_is_published_on_the_same_port_if_the_host_has_it_free(box):
    # Bound but not listening, it is kept from being picked for anyone else.
    with socket.socket(socket.AF_INET6) as held:
        held.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        held.bind(("::", 0))
        _, port = await serve(box, "::1", held.getsockname()[1], socket.AF_INET6)
        assert await box.opened.get() == (port, port)
        assert await send_and_receive(port, b"12") == b"21"


async def test_a_proxy_is_not_asked_for_localhost(box):
    box.reopen(HTTPS_PROXY="http://proxy.invalid", NO_PROXY="mine")
    assert await box.ok("echo $no_proxy") == "localhost,127.0.0.1,::1,mine\n"


@pytest.mark.parametrize("where", ["outside", "work", "abstract"])
async def test_the_hosts_unix_sockets_are_out_of_reach(box, where):
    box.needs_no_gap("Unix sockets")
    name = f"@otto-{os.urandom(8).hex()}" if where == "abstract" else str(getattr(box, where) / "s")
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(name.replace("@", "\0"))
        server.listen()
        output, _ = await box.run(python_command(UNIX_CLIENT, name))
        assert "ConnectionRefusedError" in output or "PermissionError" in output


@contextmanager
def serving_on_host(folder, name):
    """Run a program outside the sandbox, in `folder`, that binds a socket by a relative name."""
    with subprocess.Popen(
        [sys.executable, "-c", UNIX_SERVER, name], cwd=folder, stdout=subprocess.PIPE
    ) as host:
        try:
            host.stdout.readline()
            yield
        finally:
            host.kill()


@pytest.mark.parametrize(
    ("where", "name"), [("outside", "s"), ("work", "./my app.sock"), ("work", "../work/s")]
)
async def test_a_host_socket_with_a_relative_name_is_out_of_reach(box, where, name):
    box.needs_no_gap("Unix sockets")
    folder = getattr(box, where)
    with serving_on_host(folder, name):
        output, _ = await box.run(python_command(UNIX_CLIENT, os.path.normpath(folder / name)))
    assert "ConnectionRefusedError" in output or "PermissionError" in output


async def test_commands_reach_each_others_unix_sockets_though_the_host_has_one_of_that_name(box):
    with serving_on_host(box.outside, "s"):
        await (await box.start(python_command(UNIX_SERVER, "s"))).read()
        await box.ok(python_command(UNIX_CLIENT, "s"))
