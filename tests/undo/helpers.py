"""Project set-ups and scripted turns that the undo tests share."""

import asyncio
import sys
from shlex import quote

from tests.support.proof import bash
from tests.support.undoing import restore, run_turn, sh, shell_wait_for, tree_state
from tests.support.vendor import Say
from tests.support.waiting import until
from tests.support.world import Events

PYTHON = quote(sys.executable)
MAKE_PROJECT = """
git init -q; printf '.env\\n*.db\\ndata/\\n*.cfg\\n' > .gitignore; mkdir data
echo A=1 > .env; echo A= > .env.example; echo rows > app.db; echo users > data/users.db; echo old > local.cfg
git add -A; git add -f local.cfg; git commit -qm first
"""
MAKE_REPOSITORY = "mkdir -p {0}; (cd {0}; git init -q; echo 1 > f; git add f; git commit -qm one)"


async def assert_undo_and_redo(world, *commands):
    """Run a turn, check that undo and redo each restore every byte, and return the turn's events."""
    before = tree_state(world.workspace)
    async with world.session() as session:
        events = await run_turn(world, session, *commands)
        after = tree_state(world.workspace)
        assert after != before, events.of("tool_result")
        for action, wanted in (("undo", before), ("redo", after), ("undo", before)):
            assert (await restore(session, action))["skipped"] == []
            assert tree_state(world.workspace) == wanted
    return events


async def run_turn_while(world, session, command, meanwhile):
    """Run a turn with one command, and call `meanwhile` after its work is done but before it exits."""
    signals = world.workspace / "node_modules"
    signals.mkdir(exist_ok=True)
    world.vendor.script(bash(f"{command}; touch node_modules/ready; {shell_wait_for(signals / 'go')}"))
    events = Events()
    turn = asyncio.create_task(session.run("go", events.append))
    await until((signals / "ready").exists)
    await meanwhile()
    world.vendor.script(Say("Done."))
    (signals / "go").touch()
    await turn
    for signal in signals.iterdir():
        signal.unlink()
    return events


def user_runs(world, script):
    """A `meanwhile` in which the user runs a shell script."""

    async def save():
        sh(world, script)

    return save


def run_later_states(end):
    return {row["path"]: row["state"] for row in end.get("runs_later", ())}
