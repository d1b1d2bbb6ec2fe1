"""Helpers for tests of undo: running turns that change files, and reading the files afterwards."""

import os
import stat
import subprocess

from otto.execution.sandbox.backends import find_backend
from otto.runtime.undo import apply_undo, preview_undo
from tests.support.needs import missing, program
from tests.support.proof import bash
from tests.support.vendor import Say
from tests.support.waiting import run_at_startup
from tests.support.world import Events

_GENEROUS_SECONDS = {
    "WAIT_BEFORE_CALL": 100,
    "MAX_LISTING": 100,
    "STOP_READING_AFTER": 100,
    "WAIT_AFTER_CALL": 100,
    "WAIT_AFTER_CANCEL": 100,
}


def lift_snapshot_time_limits(world, monkeypatch, also=""):
    """Keep a slow machine from cutting a snapshot short, in this process and in any Otto that it starts.

    `also` is more Python code for those processes to run at start-up.
    """
    lines = ["from otto.snapshots import limits"]
    for name, seconds in _GENEROUS_SECONDS.items():
        monkeypatch.setattr(f"otto.snapshots.limits.{name}_SECONDS", seconds)
        lines.append(f"limits.{name}_SECONDS = {seconds}")
    run_at_startup(world, "\n".join([*lines, also]))


async def run_turn(world, session, *steps, prompt="go"):
    """Run a turn whose steps are shell commands or scripted replies, and return its events.

    `session` is an open session, the name of one to resume, or None for a new one.
    """
    world.vendor.script(*(bash(step) if isinstance(step, str) else step for step in steps), Say("Done."))
    if session is None or isinstance(session, str):
        return await world.turn(prompt, resume=session)
    events = Events()
    await session.run(prompt, events.append)
    return events


async def restore(session, action="undo", conflicts=None):
    """Preview and apply an undo or a redo, and return its event."""
    return await apply_undo(session, await preview_undo(session, action), conflicts, lambda event: None)


def file_texts(folder):
    """The stripped text of every file, by relative path."""
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_text().strip() for path in files}


def tree_state(top):
    """Every path's mode, and its bytes or target."""
    found = {}
    for path in top.rglob("*"):
        mode = path.lstat().st_mode
        content = path.read_bytes() if stat.S_ISREG(mode) else None
        found[path] = (mode, os.readlink(path) if stat.S_ISLNK(mode) else content)  # noqa: PTH115
    return found


def use_confinement(world, name):
    """Run commands in `auto` mode under the Linux sandbox called `name`, or unconfined if it is "full"."""
    if name != "full":
        if not find_backend(world.env, name).reports_writes:
            missing(f"{name} doesn't report writes here")
        world.env["OTTO_SANDBOX"] = name
    world.permissions = "full" if name == "full" else "auto"
    world.env |= {
        f"GIT_{who}_{what}": "t@example.com" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")
    }
    return world.connect()


def sh(world, script):
    """Run a shell script in the workspace as the user would, outside Otto."""
    subprocess.run([program("sh"), "-ec", script], cwd=world.workspace, env=world.env, check=True)


def shell_wait_for(path):
    """Shell code that waits until something is at the path."""
    return f"while [ ! -e '{path}' ]; do sleep 0.02; done"
