"""Starting, calling, restarting and stopping real MCP servers, over stdio and HTTP."""

import asyncio
import json
import os
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from otto.config.config import Config
from otto.config.home import Home
from otto.extensions.mcp import manager
from otto.setup.doctor.mcp_servers import check_mcp_servers
from tests.execution.processes import is_running, posix_only
from tests.extensions.mcp.helpers import (
    SDK_SERVER,
    call_tool,
    configure_servers,
    misbehaving_server,
    record_announcements,
    run_calls,
    script_calls,
    server_state,
)
from tests.support import needs
from tests.support.vendor import APIS, Call, Say
from tests.support.waiting import TIMEOUT_SECONDS, run_at_startup, until
from tests.support.world import KEY

TOKEN = "tok-0123456789abcdef"
# This does for an Otto process what the `long_server_timeouts` fixture does for the tests' own.
RAISE_SERVER_TIMEOUTS = f"""
from otto.extensions.mcp import manager
manager.WAIT_SECONDS = manager.FIND_SECONDS = {TIMEOUT_SECONDS}
"""


@contextmanager
def http_server(listener):
    """Run the SDK's server on a listening socket, and yield its URL."""
    if sys.platform == "win32":
        pytest.skip("needs an inherited socket")
    command = [SDK_SERVER["command"], *SDK_SERVER["args"], str(listener.fileno())]
    env = {"WANTED": f"Bearer {TOKEN}"}
    with subprocess.Popen(command, env=os.environ | env, pass_fds=[listener.fileno()]) as server:
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        finally:
            server.kill()


@pytest.fixture(scope="module")
def url():
    with socket.create_server(("127.0.0.1", 0)) as listener, http_server(listener) as url:
        yield url


@pytest.mark.parametrize("api", APIS)
@pytest.mark.no_verify
@pytest.mark.full_permissions
async def test_the_published_filesystem_server_works_on_every_wire_format(world, api):
    main = Path(
        os.environ.get("OTTO_TEST_NODE_MODULES", ""), "@modelcontextprotocol/server-filesystem/dist/index.js"
    )
    if not main.exists():
        needs.missing("OTTO_TEST_NODE_MODULES does not hold @modelcontextprotocol/server-filesystem")
    configure_servers(world.connect(api), fs={"command": needs.program("node"), "args": [str(main), "."]})
    path = str(world.workspace / "a.txt")
    write = Call("mcp__fs__write_file", {"path": path, "content": "héllo"})
    async with world.session() as session:
        reads = [call_tool("mcp__fs__read_text_file", path=name) for name in (path, f"{path}.gone")]
        held, wrote, read, missing = await run_calls(world, session, write, write, *reads)
    assert "Held once" in held and "Successfully wrote" in wrote and "ENOENT" in missing
    assert read.count("héllo") == 1 and Path(path).read_text("utf-8") == "héllo"
    assert {"mcp__fs__edit_file", "find_tools", "call_tool"} <= set(world.vendor.requests[0].tool_names)


@pytest.mark.slow
@pytest.mark.parametrize("api", APIS)
async def test_an_http_server_gets_its_header_which_the_model_never_sees(world, url, api):
    world.env["NOTES"] = TOKEN
    configure_servers(world.connect(api), notes={"url": url, "headers": {"Authorization": "Bearer ${NOTES}"}})
    count = [
        Call("mcp__notes__count", {"tree": {"label": "a", "children": [c]}}) for c in ({"label": "b"}, {})
    ]
    async with world.session() as session:
        good, bad, echo = await run_calls(
            world, session, *count, call_tool("mcp__notes__variable", name="WANTED")
        )
    assert good == "2" and "`tree.children[0].label` is missing" in bad and echo == "Bearer [secret]"
    assert "Notes are kept by title." in json.dumps(world.vendor.requests[0].json["tools"])


@pytest.mark.slow
async def test_a_stdio_server_gets_only_the_keys_it_names_and_is_told_of_a_cancellation(world):
    world.env |= {"MISTRAL_API_KEY": "another-key-0123", "PLAIN": "kept"}
    configure_servers(
        world.connect("responses"),
        notes=SDK_SERVER | {"env": {"MINE": "${OPENAI_API_KEY}", "A_TOKEN": TOKEN}},
    )
    names = ("OPENAI_API_KEY", "MISTRAL_API_KEY", "MINE", "A_TOKEN", "PLAIN")
    async with world.session() as session:
        calls = [Call("mcp__notes__variable", {"name": name}) for name in names]
        *values, image = await run_calls(world, session, *calls, Call("mcp__notes__picture"))
        assert values == ["unset", "unset", "[secret]", "[secret]", "kept"]
        (saved,) = (world.home / "outputs" / session.log.id).glob("*.gif")
        assert str(saved) in image and saved.read_bytes().startswith(b"GIF")
        world.vendor.script(Say(calls=[Call("mcp__notes__wait")]))
        work = asyncio.create_task(session.run("wait", lambda event: None))
        await until((world.workspace / "waiting").exists)
        session.cancel()
        await work
        await until((world.workspace / "cancelled").exists)
        assert server_state(session, "notes").state == "ready"


@pytest.mark.slow
async def test_each_failure_to_start_names_its_cause_and_other_servers_still_work(world, url):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        broken = {
            "exits": (
                misbehaving_server(exit_message="bad key {A_KEY}") | {"env": {"A_KEY": TOKEN}},
                "ends: bad key [secret]",
            ),
            "absent": ({"command": "no-such-program"}, "is not on PATH"),
            "nowhere": (misbehaving_server() | {"cwd": "gone"}, "Correct `cwd`"),
            "unset": ({"command": "${NOT_SET}"}, "It needs NOT_SET"),
            "floods": (misbehaving_server(flood="y\n"), "flooded"),
            "endless": (misbehaving_server(flood="y" * 100), "over 32 MB"),
            "login": ({"url": url}, "doesn't support OAuth"),
            "path": ({"url": f"{url}x", "headers": {"Authorization": f"Bearer {TOKEN}"}}, "answered 404"),
            "off": ({"url": f"http://127.0.0.1:{closed.getsockname()[1]}"}, "can't be reached"),
        }
        working = {
            "noisy": misbehaving_server(junk="Welcome!\nLoading... "),
            "new": misbehaving_server(modern=True),
        }
        configure_servers(world.connect(), **working, **{name: table for name, (table, _) in broken.items()})
        async with world.session() as session:
            events = record_announcements(session)
            results = await run_calls(
                world, session, *(Call(f"mcp__{name}__echo") for name in (*working, "exits"))
            )
    assert results[:2] == ["echo {}"] * 2 and "exited with status 1" in results[2]
    warnings = [event["text"] for event in events.of("warning")]
    for name, (_, cause) in broken.items():
        assert any(f"{name} failed" in text and cause in text for text in warnings), (name, warnings)
        assert [e["state"] for e in events.of("mcp") if e["server"] == name] == ["starting", "failed"]
    assert any("noisy printed" in text and "Welcome!" in text for text in warnings)
    assert (world.home / "logs/mcp-exits.log").read_text().strip() == "bad key [secret]"


@pytest.mark.slow
async def test_a_server_that_never_answers_is_reported_as_failed(world, monkeypatch):
    monkeypatch.setattr("otto.extensions.mcp.connection.START_SECONDS", 0.05)
    configure_servers(world.connect(), mute=misbehaving_server(wait_for_file="never"))
    async with world.session() as session:
        (found,) = await run_calls(world, session, Call("find_tools"))
    assert "mute: failed, It didn't answer" in found


@posix_only
async def test_a_server_that_dies_is_reported_and_is_back_for_the_next_turn(world):
    configure_servers(world.connect(), a=misbehaving_server(pid_file="a.pid"), b=misbehaving_server())
    async with world.session() as session:
        died, dead, other = await run_calls(
            world, session, *map(Call, ("mcp__a__die", "mcp__a__echo", "mcp__b__echo"))
        )
        assert "out of cheese" in died and "may have done part" in died
        assert dead.startswith("Not run") and other == "echo {}"
        assert await run_calls(world, session, Call("mcp__a__echo")) == ["echo {}"]
        os.kill(int((world.workspace / "a.pid").read_text()), 9)
        await until(lambda: server_state(session, "a").state == "failed")
        session.extensions.restart_server("a")
        await until(lambda: server_state(session, "a").state == "ready")
    assert len({json.dumps(request.json["tools"]) for request in world.vendor.requests}) == 1


@pytest.mark.slow
async def test_an_http_server_that_restarts_or_dies_is_reconnected(world):
    count = Call("mcp__notes__count", {"tree": {"label": "a"}})
    with socket.create_server(("127.0.0.1", 0)) as listener:
        async with world.connect().session() as session:
            with http_server(listener) as url:
                configure_servers(world, notes={"url": url, "headers": {"Authorization": f"Bearer {TOKEN}"}})
                assert await run_calls(world, session, count) == ["1"]
            with http_server(listener):
                again, died = await run_calls(world, session, count, Call("mcp__notes__crash"))
                assert again == "1" and "may have done part" in died
                assert server_state(session, "notes").state == "failed"
            with http_server(listener):
                assert await run_calls(world, session, count) == ["1"]


async def test_a_call_that_hangs_times_out(world):
    configure_servers(world.connect(), a=misbehaving_server() | {"timeout": 0.05})
    async with world.session() as session:
        (result,) = await run_calls(world, session, Call("mcp__a__hang"))
        assert "didn't answer in 0.05 s" in result and server_state(session, "a").state == "ready"


async def test_the_tool_list_sent_to_the_model_stays_the_same_when_servers_change_their_tools(
    world, monkeypatch
):
    configure_servers(
        world.connect(), early=misbehaving_server(), late=misbehaving_server(wait_for_file="go")
    )
    async with world.session() as session:
        session.extensions.start()
        await until(lambda: server_state(session, "early").state == "ready")
        monkeypatch.setattr(manager, "WAIT_SECONDS", 0)
        assert "still starting" in (await run_calls(world, session, call_tool("mcp__late__echo")))[0]
        (world.workspace / "go").touch()
        calls = (
            Call("find_tools", {"query": "late echo"}),
            call_tool("mcp__late__echo", n=1),
            Call("mcp__early__grow"),
        )
        found, echoed, _ = await run_calls(world, session, *calls)
        assert '{"name": "mcp__late__echo"' in found and echoed == 'echo {"n": 1}'
        await until(lambda: "mcp__early__sprout" in server_state(session, "early").tools)
        new, gone = await run_calls(world, session, Call("mcp__early__sprout"), Call("mcp__early__echo"))
        assert new == "sprout {}" and "No MCP server has a tool named" in gone
    configure_servers(world, late=misbehaving_server())
    async with world.session(resume=session.log.id) as session:
        await run_calls(world, session)
    assert len({json.dumps(request.json["tools"]) for request in world.vendor.requests}) == 1
    names = world.vendor.requests[0].tool_names
    assert "mcp__early__echo" in names and "mcp__late__echo" not in names


async def test_very_many_tools_are_found_rather_than_listed(world):
    configure_servers(world.connect(), big=misbehaving_server(extra_tools=300), small=misbehaving_server())
    async with world.session() as session:
        calls = Call("find_tools", {"query": "handling topic217"}), call_tool("mcp__big__tool217")
        found, called = await run_calls(world, session, *calls)
    assert json.loads(found.splitlines()[2])["name"] == "mcp__big__tool217" and called == "tool217 {}"
    assert {n.split("__")[1] for n in world.vendor.requests[0].tool_names if "__" in n} == {"small"}


async def test_results_of_every_kind_become_bounded_text(world):
    configure_servers(world.connect(), a=misbehaving_server())
    text = {"type": "text", "text": "no such row"}
    embedded = {"type": "resource", "resource": {"uri": "note://1", "text": "inside"}}
    link = {"type": "resource_link", "uri": "note://2", "name": "two"}
    results = (
        {"content": [text], "isError": True},
        {"content": [text], "structuredContent": {"rows": 0}},
        {"content": [embedded, link]},
        {"content": 5},
        {"content": [{"type": "text", "text": "row\n" * 20_000}]},
    )
    async with world.session() as session:
        calls = [Call("mcp__a__give", result) for result in results]
        _, both, resources, bad, long, roots = await run_calls(world, session, *calls, Call("mcp__a__roots"))
        outcomes = [entry.body["outcome"] for entry in session.log.entries if entry.kind == "tool_result"]
    assert outcomes == ["error", "ok", "ok", "error", "ok", "ok"]
    assert both == 'no such row\n{"rows": 0}' and "not valid MCP" in bad and len(long) < 60_000
    assert resources == "[Resource note://1]\ninside\n[Link to note://2: two]"
    assert world.workspace.as_uri() in roots


@pytest.mark.slow
@posix_only
@pytest.mark.parametrize("killed", [False, True])
async def test_no_server_outlives_otto_or_writes_to_its_terminal(world, killed):
    run_at_startup(world, RAISE_SERVER_TIMEOUTS)
    configure_servers(
        world.connect(), a=misbehaving_server(pid_file="pid", refuse_to_exit=True, junk="junk\n")
    )
    script_calls(world, Call("mcp__a__hang" if killed else "mcp__a__echo"))
    with world.start("run", f"use {KEY}") as otto:
        await until(lambda: world.vendor.requests)
        if killed:
            otto.kill()
        output = "".join(await asyncio.to_thread(otto.communicate))
    await until(lambda: not is_running(int((world.workspace / "pid").read_text())))
    assert "chatter" not in output and "Traceback" not in output and (killed or "Done." in output)


@pytest.mark.slow
async def test_a_workspaces_server_runs_only_while_it_is_trusted(world):
    def write(pid):
        (world.workspace / ".mcp.json").write_text(
            json.dumps({"mcpServers": {"w": misbehaving_server(pid_file=pid)}})
        )

    world.connect()
    write("first")
    async with world.session() as session:
        await run_calls(world, session)
        assert (
            "find_tools" not in world.vendor.requests[-1].tool_names
            and not session.extensions.server_states()
        )
        session.extensions.trust(session.extensions.untrusted_executables())
        assert await run_calls(world, session, Call("mcp__w__echo")) == ["echo {}"]
        write("second")
        assert "no tool named" in (await run_calls(world, session, Call("mcp__w__echo")))[0]
        await until(lambda: not is_running(int((world.workspace / "first").read_text())))
    assert not (world.workspace / "second").exists()
    run_at_startup(world, RAISE_SERVER_TIMEOUTS)
    script_calls(world, Call("mcp__w__echo"))
    assert (await asyncio.to_thread(world.run, "run", "--trust", "go")).returncode == 0
    assert world.vendor.requests[-1].results == ["echo {}"]


async def test_the_doctor_starts_each_server(world):
    configure_servers(world, good=misbehaving_server(), bad=misbehaving_server(exit_message="no database"))
    home = Home.locate(world.env)
    good, bad = await check_mcp_servers(home, Config.load(home, world.env))
    assert (good.status, good.message) == ("ok", "6 tools.")
    assert bad.status == "warn" and "no database" in bad.message
