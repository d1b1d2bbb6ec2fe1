"""`otto acp` with raw bytes on its stdin: bad input, stray output and a client that leaves."""

import asyncio
import json
import sys

import pytest

from otto.servers.acp.stdio_transport import MAX_LINE_BYTES
from tests.execution.processes import is_running
from tests.servers.acp.editor import open_editor, start_acp_process
from tests.support.proof import bash
from tests.support.vendor import Say
from tests.support.waiting import TIMEOUT_SECONDS, run_at_startup, until

pytestmark = pytest.mark.slow


def request(number, method, **params):
    return json.dumps({"jsonrpc": "2.0", "id": number, "method": method, "params": params}).encode()


async def answer(process, line):
    process.stdin.write(line + b"\n")
    await process.stdin.drain()
    while "id" not in (
        message := json.loads(await asyncio.wait_for(process.stdout.readline(), TIMEOUT_SECONDS))
    ):
        assert message["method"] == "session/update"
    return message


async def test_bad_input_is_refused_and_the_next_message_is_served(world):
    world.connect().vendor.respond = lambda request: Say("Hi.")
    async with start_acp_process(world) as process:
        for line, number, code in (
            (b"{nope", None, -32700),
            (b'"\xff"', None, -32700),
            (b"[" * 200_000, None, -32700),
            (b"[" + request(1, "initialize") + b"]", None, -32600),
            (b'{"id": 2, "method": ["x"]}', 2, -32600),
            (b'{"id": 0, "error": "no"}', None, -32600),
            (b'{"method": "session/cancel", "params": 3}\n' + request(3, "no/such"), 3, -32601),
            (
                request(4, "session/prompt", sessionId="x", prompt=[{"type": "?", "x": "x" * 99_999}]),
                4,
                -32602,
            ),
            (request(5, "session/prompt", sessionId="x", prompt="x" * MAX_LINE_BYTES), 5, -32600),
            (request(6, "session/list", cursor="-1"), 6, -32602),
        ):
            refusal = await answer(process, line)
            assert (refusal["id"], refusal["error"]["code"]) == (number, code)
            assert len(str(refusal)) < 1000
        hello = await answer(
            process, b"\r\n\xef\xbb\xbf" + request(7, "initialize", protocolVersion=99) + b"\r"
        )
        assert hello["result"]["protocolVersion"] == 1

        process.stdin.write(request(8, "session/new", cwd=str(world.workspace), mcpServers=[]) + b"\n")
        # Clients drop updates for a session that they haven't been told of.
        session = json.loads(await process.stdout.readline())["result"]["sessionId"]
        prompt = [{"type": "text", "text": "half \ud83d a pair"}]
        done = await answer(process, request(9, "session/prompt", sessionId=session, prompt=prompt))
        assert done["result"]["stopReason"] == "end_turn"


def test_stdout_holds_only_protocol_and_requests_before_the_end_are_answered(world):
    (world.home / "config.toml").write_text("not toml")
    noise = "import sys, os\nsys.addaudithook(lambda name, args: name == 'open' and "
    run_at_startup(world, noise + "str(args[0]).endswith('config.toml') and os.write(1, b'stray'))")
    lines = [
        request(1, "initialize", protocolVersion=1),
        request(2, "session/new", cwd=str(world.workspace), mcpServers=[]),
    ]
    done = world.run("acp", input=b"\n".join(lines).decode())
    hello, refusal = map(json.loads, done.stdout.splitlines())
    assert (done.returncode, hello["result"]["agentInfo"]["name"]) == (0, "otto")
    assert "config.toml" in refusal["error"]["message"]
    assert "stray" in done.stderr


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX signals and process ids")
@pytest.mark.parametrize("how", ["closed", "terminated"])
async def test_the_end_of_the_client_stops_the_command_and_closes_the_turn(world, how):
    world.connect().vendor.script(bash("echo $$ > pid; echo $((6*7))x; sleep 600"))
    async with open_editor(world) as editor:
        await editor.new()
        turn = asyncio.create_task(editor.say("go"))
        await editor.shows("42x")
        editor.process.stdin.close() if how == "closed" else editor.process.terminate()
        assert (await turn).stop_reason == "cancelled"
        await editor.process.wait()
    await until(lambda: not is_running(int((world.workspace / "pid").read_text())))
    assert "cancelled" in world.run("sessions", "--json").stdout


async def test_a_withdrawn_request_stops_its_turn_and_so_does_a_client_that_stops_reading(world):
    world.connect().vendor.respond = lambda request: Say("x" * 100_000, chunk=1, delay=0.01)
    async with start_acp_process(world) as process:
        made = await answer(process, request(1, "session/new", cwd=str(world.workspace), mcpServers=[]))
        prompt = {"sessionId": made["result"]["sessionId"], "prompt": [{"type": "text", "text": "go"}]}
        process.stdin.write(request(2, "session/prompt", **prompt) + b"\n")
        await until(lambda: world.vendor.requests)
        withdrawn = await answer(process, b'{"method": "$/cancel_request", "params": {"requestId": 2}}')
        assert (withdrawn["id"], withdrawn["error"]["code"]) == (2, -32800)

        process.stdin.write(request(3, "session/prompt", **prompt) + b"\n")
        await until(lambda: len(world.vendor.requests) == 2)
        process._transport.get_pipe_transport(1).close()
        await asyncio.wait_for(process.wait(), TIMEOUT_SECONDS)
    assert "cancelled" in world.run("sessions", "--json").stdout
