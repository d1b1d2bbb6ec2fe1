"""Helpers for the MCP tests: they configure servers, and run turns that call the servers' tools."""

import json
import sys
from pathlib import Path

from tests.support.vendor import Call, Say
from tests.support.world import Events

SDK_SERVER = {"command": sys.executable, "args": [str(Path(__file__).with_name("sdk_server.py"))]}


def misbehaving_server(**options):
    """The configuration of a server that misbehaves. misbehaving_server.py lists the options."""
    return {
        "command": sys.executable,
        "args": ["-S", str(Path(__file__).with_name("misbehaving_server.py")), json.dumps(options)],
    }


def configure_servers(world, **servers):
    """Write config.toml with one MCP server for each keyword."""

    def to_toml(value):
        if isinstance(value, dict):
            return "{" + ", ".join(f"{key} = {json.dumps(text)}" for key, text in value.items()) + "}"
        return json.dumps(value)

    tables = (
        f"[mcp.{json.dumps(name)}]\n" + "".join(f"{key} = {to_toml(value)}\n" for key, value in table.items())
        for name, table in servers.items()
    )
    (world.home / "config.toml").write_text("\n".join(tables))


def call_tool(name, /, **arguments):
    """A call of an MCP tool through Otto's `call_tool`, and not by the tool's own name."""
    return Call("call_tool", {"name": name, "arguments": arguments})


def script_calls(world, *calls):
    world.vendor.script(*(Say(calls=[call]) for call in calls), Say("Done."))


async def run_calls(world, session, *calls):
    """Run a turn that makes these calls one by one. Returns their results, as the model was sent them."""
    script_calls(world, *calls)
    events = Events()
    await session.run("go", events.append)
    assert events.end["status"] == "answered", events.end
    return world.vendor.requests[-1].results[-len(calls) :] if calls else []


def record_announcements(session):
    """A list that collects the events that the runtime announces outside of turns."""
    events = Events()
    session.runtime._announce = events.append
    return events


def server_state(session, name):
    return next(state for state in session.extensions.server_states() if state.name == name)
