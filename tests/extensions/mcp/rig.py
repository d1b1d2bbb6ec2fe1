import json
import sys
from pathlib import Path

from tests.support.vendor import Call, Say
from tests.support.world import Events

SDK = {"command": sys.executable, "args": [str(Path(__file__).with_name("sdk_server.py"))]}


def odd(**plan):
    return {
        "command": sys.executable,
        "args": ["-S", str(Path(__file__).with_name("odd_server.py")), json.dumps(plan)],
    }


def configure(world, **servers):
    def written(value):
        if isinstance(value, dict):
            return "{" + ", ".join(f"{key} = {json.dumps(text)}" for key, text in value.items()) + "}"
        return json.dumps(value)

    tables = (
        f"[mcp.{json.dumps(name)}]\n" + "".join(f"{key} = {written(value)}\n" for key, value in table.items())
        for name, table in servers.items()
    )
    (world.home / "config.toml").write_text("\n".join(tables))


def through(name, /, **arguments):
    return Call("call_tool", {"name": name, "arguments": arguments})


def script(world, *calls):
    world.vendor.script(*(Say(calls=[call]) for call in calls), Say("Done."))


async def turn(world, session, *calls):
    """The results of the calls, as the model was sent them."""
    script(world, *calls)
    events = Events()
    await session.run("go", events.append)
    assert events.end["status"] == "answered", events.end
    return world.vendor.requests[-1].results[-len(calls) :] if calls else []


def announced(session):
    events = Events()
    session.runtime._announce = events.append
    return events


def state(session, name):
    return next(state for state in session.extensions.server_states() if state.name == name)
