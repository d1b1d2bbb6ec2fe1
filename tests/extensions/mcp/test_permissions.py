"""Permissions, holds and hooks apply to an MCP tool, whether it is called directly or through `call_tool`."""

import json

import pytest

from otto.core.gates import ApprovalDecision
from tests.execution.processes import posix_only
from tests.extensions.mcp.helpers import call_tool, configure_servers, misbehaving_server
from tests.support.asking import attended, outcomes
from tests.support.vendor import Call

TOOLS = [{"name": "send"}, {"name": "peek", "annotations": {"readOnlyHint": True}}]


def call_directly(name, **arguments):
    return Call(name, arguments)


pytestmark = pytest.mark.parametrize("call", [call_directly, call_tool])


@pytest.fixture(autouse=True)
def configured_server(world):
    configure_servers(world, s=misbehaving_server(tools=TOOLS))


@pytest.mark.slow
@pytest.mark.full_permissions
async def test_each_new_target_is_held_once(world, call):
    calls = [call("mcp__s__send", channelId=to, text=text) for to, text in ("a1", "a2", "b1")]
    events = await attended(world, calls)
    assert outcomes(events) == ["held", "ok", "held"]
    assert [(e["name"], e["target"]) for e in events.of("tool_result")] == [
        ("mcp__s__send", to) for to in "aab"
    ]


@pytest.mark.slow
async def test_always_allows_that_tool_and_a_read_only_tool_needs_no_approval(world, call):
    send = call("mcp__s__send", to="a")
    events = await attended(
        world, [call("mcp__s__peek"), send, send], ApprovalDecision("always"), permissions="auto"
    )
    assert outcomes(events) == ["ok", "held", "ok"] and len(events.of("approval_request")) == 1
    events = await attended(world, [send, send], permissions="auto")
    assert outcomes(events) == ["held", "ok"] and not events.of("approval_request")


async def test_plan_mode_allows_only_reads(world, call):
    events = await attended(world, [call("mcp__s__peek"), call("mcp__s__send")], permissions="plan")
    assert outcomes(events) == ["ok", "denied"]


@pytest.mark.slow
async def test_a_deny_rule_matches_any_argument_of_the_call(world, call):
    assert world.run("permissions", "--deny", "mcp__s__*(private/*)").returncode == 0
    calls = [call("mcp__s__peek", where=[path]) for path in ("open/a", "private/a", "open/../private/a")]
    assert outcomes(await attended(world, calls)) == ["ok", "denied", "denied"]


@posix_only
async def test_a_hook_sees_the_real_tool(world, call):
    with (world.home / "config.toml").open("a") as file:
        file.write('[[hooks]]\non = "before_tool"\ntools = ["mcp__*"]\ncommand = "cat > heard; exit 2"\n')
    assert outcomes(await attended(world, [call("mcp__s__peek", n=1)])) == ["denied"]
    hook_input = json.loads((world.workspace / "heard").read_text())
    assert (hook_input["tool"], hook_input["arguments"]) == ("mcp__s__peek", {"n": 1})
