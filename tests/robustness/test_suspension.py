"""Otto is stopped for longer than a time limit, while the work that the limit is on finishes."""

import asyncio
import json
import signal
import sys
import time

import pytest

from otto.runtime import event_loop
from tests.extensions.mcp.rig import configure
from tests.sessions.helpers import query
from tests.support.vendor import Call, Say
from tests.support.waiting import until

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs SIGSTOP")

LIMIT = 3
SHELL = "touch started; until [ -e go ]; do sleep 0.02; done; echo real-$((6 * 7)); exit {code}"
PYTHON = """
import pathlib, time
pathlib.Path("started").touch()
while not pathlib.Path("go").exists():
    time.sleep(0.02)
"""
SERVER = f"""
import json, sys
for line in sys.stdin:
    request = json.loads(line)
    answer = {{"error": {{"code": -32601, "message": "no such method"}}}}
    if request["method"] == "initialize":
        version, about = request["params"]["protocolVersion"], {{"name": "slow", "version": "1"}}
        offer = {{"protocolVersion": version, "capabilities": {{"tools": {{}}}}, "serverInfo": about}}
        answer = {{"result": offer}}
    elif request["method"] == "tools/list":
        tool = {{"name": "work", "inputSchema": {{"type": "object"}}}}
        tool["annotations"] = {{"readOnlyHint": True}}
        answer = {{"result": {{"tools": [tool]}}}}
    elif request["method"] == "tools/call":
        exec({PYTHON!r})
        answer = {{"result": {{"content": [{{"type": "text", "text": "real-42"}}]}}}}
    if "id" in request:
        print(json.dumps({{"jsonrpc": "2.0", "id": request["id"]}} | answer), flush=True)
"""


async def suspended_run(world, *flags, begun=None, seconds=LIMIT + 0.5, late=False):
    """The events of a turn that is stopped once its work has begun, and continued after the limit.

    With `late` the work ends just after Otto is continued, as it does when it has filled its pipe.
    """
    with world.start("run", "--json", *flags, "go") as otto:
        await until(begun or (world.workspace / "started").exists)
        otto.send_signal(signal.SIGSTOP)
        if not late:
            (world.workspace / "go").touch()
        await asyncio.sleep(seconds)
        otto.send_signal(signal.SIGCONT)
        (world.workspace / "go").touch()
        events = [json.loads(line) for line in otto.communicate(timeout=60)[0].splitlines()]
    assert events[-1]["status"] == "answered", events[-1]
    return events


def script(world, *calls):
    world.connect().vendor.script(*(Say(calls=[call]) for call in calls), Say("Done."), Say("Done."))


@pytest.mark.slow
@pytest.mark.parametrize("permissions", ["auto", "full"])
@pytest.mark.no_verify
async def test_a_command_gives_its_real_output_and_exit_code(world, permissions):
    script(world, Call("execute_bash", {"command": SHELL.format(code=7), "timeout": LIMIT}))
    await suspended_run(world, "--permissions", permissions)
    assert world.vendor.requests[-1].results == ["real-42\nExit code 7."]


@pytest.mark.slow
@pytest.mark.no_verify
async def test_a_wait_for_a_job_gives_its_exit_code(world):
    start = Call("execute_bash", {"command": "echo up; " + SHELL.format(code=7), "background": True})
    script(world, start, Call("execute_bash", {"command": "wait", "job": 1, "timeout": LIMIT}))

    def waiting():
        calls = "SELECT 1 FROM entries WHERE kind = 'tool_started'"
        return world.vendor.requests and len(query(world.home, calls)) == 2

    await suspended_run(world, begun=waiting, late=True)
    assert "exited with code 7" in world.vendor.requests[-1].results[-1]


@pytest.mark.slow
@pytest.mark.no_verify
async def test_python_gives_its_real_output(world):
    script(world, Call("execute_python", {"code": PYTHON + "print('real', 6 * 7)", "timeout": LIMIT}))
    await suspended_run(world)
    assert world.vendor.requests[-1].results[0].strip() == "real 42"


@pytest.mark.slow
@pytest.mark.no_verify
async def test_a_walk_gives_its_real_output(world):
    world.env["OTTO_COMMAND_TIMEOUT"] = str(LIMIT)
    (world.workspace / "app.sh").write_text(SHELL.format(code=0))
    script(world, Call("exercise", {"kind": "cli", "target": "sh app.sh", "steps": [{"expect": "real-42"}]}))
    events = await suspended_run(world, late=True)
    assert [event["outcome"] for event in events if event["type"] == "tool_result"] == ["ok"]


@pytest.mark.slow
async def test_a_hook_is_heard(world):
    command = json.dumps(SHELL.format(code=0))
    hook = f'[[hooks]]\non = "prompt"\ntimeout = {LIMIT}\ncommand = {command}\n'
    (world.home / "config.toml").write_text(hook)
    script(world)
    await suspended_run(world)
    assert "real-42" in world.vendor.requests[-1].all_text


@pytest.mark.slow
async def test_an_mcp_call_gives_its_real_result(world):
    configure(world, slow={"command": sys.executable, "args": ["-c", SERVER], "timeout": LIMIT})
    script(world, Call("mcp__slow__work"))
    await suspended_run(world, late=True)
    assert "real-42" in world.vendor.requests[-1].results[0]


@pytest.mark.slow
@pytest.mark.no_verify
async def test_the_turn_keeps_its_time(world):
    world.env["OTTO_MAX_TURN_SECONDS"] = "6"
    script(world, Call("execute_bash", {"command": SHELL.format(code=7)}))
    await suspended_run(world, seconds=6.5)
    assert world.vendor.requests[-1].results == ["real-42\nExit code 7."]


@pytest.mark.slow
async def test_a_stream_has_not_stalled(world):
    world.env["OTTO_STALL_SECONDS"] = str(LIMIT)
    world.connect().vendor.script(Say("One two three.", chunk=4, delay=0.3), Say("Asked again."))
    events = await suspended_run(world, begun=lambda: world.vendor.requests)
    assert events[-1]["text"] == "One two three."


@pytest.mark.slow
def test_a_limit_longer_than_a_pause_is_still_reached_and_not_early():
    async def wait():
        await asyncio.wait_for(asyncio.Event().wait(), 1)

    began = time.monotonic()
    with pytest.raises(TimeoutError):
        event_loop.run(wait())
    assert time.monotonic() - began >= 0.99


@pytest.mark.slow
def test_an_idle_loop_stops_ticking():
    async def readings_while_idle():
        loop = asyncio.get_running_loop()
        loop.call_later(3600, print).cancel()
        await asyncio.sleep(3 * event_loop.TICK_SECONDS)
        readings, read = [], loop.time
        loop.time = lambda: readings.append(1) or read()
        await asyncio.to_thread(time.sleep, 10 * event_loop.TICK_SECONDS)
        return len(readings)

    assert event_loop.run(readings_while_idle()) < 12
