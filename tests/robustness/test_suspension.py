"""Time that Otto spends suspended doesn't count against a time limit.

Each test stops Otto with SIGSTOP for longer than a limit. The work must still give its real result.
"""

import asyncio
import json
import signal
import sys
import time
from unittest.mock import Mock

import pytest

from otto.runtime import event_loop
from tests.extensions.mcp.helpers import configure_servers
from tests.sessions.helpers import query
from tests.support.vendor import Call, Say
from tests.support.waiting import until

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs SIGSTOP")

LIMIT_SECONDS = 3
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


async def suspended_run(
    world, *flags, has_begun=None, seconds=LIMIT_SECONDS + 0.5, finish_after_resume=False
):
    """Run a turn, stop Otto once the work has begun, and resume it after `seconds`. Returns the events.

    The work creates the file "started", and finishes when the file "go" appears. With `finish_after_resume`
    that is just after Otto resumes, as happens when the work has filled its output pipe.
    """
    with world.start("run", "--json", *flags, "go") as otto:
        await until(has_begun or (world.workspace / "started").exists)
        otto.send_signal(signal.SIGSTOP)
        if not finish_after_resume:
            (world.workspace / "go").touch()
        await asyncio.sleep(seconds)
        otto.send_signal(signal.SIGCONT)
        (world.workspace / "go").touch()
        events = [json.loads(line) for line in otto.communicate(timeout=60)[0].splitlines()]
    assert events[-1]["status"] == "answered", events[-1]
    return events


def script_calls(world, *calls):
    world.connect().vendor.script(*(Say(calls=[call]) for call in calls), Say("Done."), Say("Done."))


@pytest.mark.slow
@pytest.mark.parametrize("permissions", ["auto", "full"])
@pytest.mark.no_verify
async def test_a_command_gives_its_real_output_and_exit_code(world, permissions):
    script_calls(world, Call("execute_bash", {"command": SHELL.format(code=7), "timeout": LIMIT_SECONDS}))
    await suspended_run(world, "--permissions", permissions)
    assert world.vendor.requests[-1].results == ["real-42\nExit code 7."]


@pytest.mark.slow
@pytest.mark.no_verify
async def test_a_wait_for_a_job_gives_its_exit_code(world):
    start = Call("execute_bash", {"command": "echo up; " + SHELL.format(code=7), "background": True})
    script_calls(world, start, Call("execute_bash", {"command": "wait", "job": 1, "timeout": LIMIT_SECONDS}))

    def waiting():
        calls = "SELECT 1 FROM entries WHERE kind = 'tool_started'"
        return world.vendor.requests and len(query(world.home, calls)) == 2

    await suspended_run(world, has_begun=waiting, finish_after_resume=True)
    assert "exited with code 7" in world.vendor.requests[-1].results[-1]


@pytest.mark.slow
@pytest.mark.no_verify
async def test_python_gives_its_real_output(world):
    script_calls(
        world, Call("execute_python", {"code": PYTHON + "print('real', 6 * 7)", "timeout": LIMIT_SECONDS})
    )
    await suspended_run(world)
    assert world.vendor.requests[-1].results[0].strip() == "real 42"


@pytest.mark.slow
@pytest.mark.no_verify
async def test_a_walk_gives_its_real_output(world):
    world.env["OTTO_COMMAND_TIMEOUT"] = str(LIMIT_SECONDS)
    (world.workspace / "app.sh").write_text(SHELL.format(code=0))
    script_calls(
        world, Call("exercise", {"kind": "cli", "target": "sh app.sh", "steps": [{"expect": "real-42"}]})
    )
    events = await suspended_run(world, finish_after_resume=True)
    assert [event["outcome"] for event in events if event["type"] == "tool_result"] == ["ok"]


@pytest.mark.slow
async def test_a_hooks_output_reaches_the_model(world):
    command = json.dumps(SHELL.format(code=0))
    hook = f'[[hooks]]\non = "prompt"\ntimeout = {LIMIT_SECONDS}\ncommand = {command}\n'
    (world.home / "config.toml").write_text(hook)
    script_calls(world)
    await suspended_run(world)
    assert "real-42" in world.vendor.requests[-1].all_text


@pytest.mark.slow
async def test_an_mcp_call_gives_its_real_result(world):
    configure_servers(
        world, slow={"command": sys.executable, "args": ["-c", SERVER], "timeout": LIMIT_SECONDS}
    )
    script_calls(world, Call("mcp__slow__work"))
    await suspended_run(world, finish_after_resume=True)
    assert "real-42" in world.vendor.requests[-1].results[0]


@pytest.mark.slow
@pytest.mark.no_verify
async def test_the_turns_time_limit_is_not_used_up(world):
    world.env["OTTO_MAX_TURN_SECONDS"] = "6"
    script_calls(world, Call("execute_bash", {"command": SHELL.format(code=7)}))
    await suspended_run(world, seconds=6.5)
    assert world.vendor.requests[-1].results == ["real-42\nExit code 7."]


@pytest.mark.slow
async def test_a_stream_does_not_count_as_stalled(world):
    world.env["OTTO_STALL_SECONDS"] = str(LIMIT_SECONDS)
    world.connect().vendor.script(Say("One two three.", chunk=4, delay=0.3), Say("Asked again."))
    events = await suspended_run(world, has_begun=lambda: world.vendor.requests)
    assert events[-1]["text"] == "One two three."


@pytest.mark.slow
def test_a_time_limit_is_reached_on_time_when_otto_is_not_suspended():
    async def wait():
        await asyncio.wait_for(asyncio.Event().wait(), 1)

    began = time.monotonic()
    with pytest.raises(TimeoutError):
        event_loop.run(wait())
    assert time.monotonic() - began >= 0.99


@pytest.mark.slow
def test_an_idle_event_loop_stops_reading_the_clock():
    async def readings_while_idle():
        loop = asyncio.get_running_loop()
        loop.call_later(3600, print).cancel()
        await asyncio.sleep(3 * event_loop.TICK_SECONDS)
        loop.time = Mock(wraps=loop.time)
        await asyncio.to_thread(time.sleep, 10 * event_loop.TICK_SECONDS)
        return loop.time.call_count

    assert event_loop.run(readings_while_idle()) < 12
