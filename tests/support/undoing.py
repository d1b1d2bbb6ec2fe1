"""Turns that change files, and ways to see what became of those."""

import os
import stat
import subprocess

from otto.execution.sandbox.backends import find_backend
from otto.runtime.undo import apply_undo, preview_undo
from tests.support.needs import missing, program
from tests.support.proof import bash
from tests.support.vendor import Say
from tests.support.waiting import at_start_up
from tests.support.world import Events

_PATIENT = {
    "WAIT_BEFORE_CALL": 100,
    "MAX_LISTING": 100,
    "STOP_READING_AFTER": 100,
    "WAIT_AFTER_CALL": 100,
    "WAIT_AFTER_CANCEL": 100,
}


def be_patient(world, monkeypatch, also=""):
    """A snapshot is never given up on because the machine is slow, here or in another process."""
    lines = ["from otto.snapshots import limits"]
    for name, seconds in _PATIENT.items():
        monkeypatch.setattr(f"otto.snapshots.limits.{name}_SECONDS", seconds)
        lines.append(f"limits.{name}_SECONDS = {seconds}")
    at_start_up(world, "\n".join([*lines, also]))


async def work(world, session, *steps, prompt="go"):
    """A turn of commands, or of other scripted steps. With no session it has one of its own."""
    world.vendor.script(*(bash(step) if isinstance(step, str) else step for step in steps), Say("Done."))
    if session is None or isinstance(session, str):
        return await world.turn(prompt, resume=session)
    events = Events()
    await session.run(prompt, events.append)
    return events


async def restore(session, action="undo", conflicts=None):
    return await apply_undo(session, await preview_undo(session, action), conflicts, lambda event: None)


def texts(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_text().strip() for path in files}


def picture(top):
    """Every path's mode, and its bytes or target."""
    found = {}
    for path in top.rglob("*"):
        mode = path.lstat().st_mode
        content = path.read_bytes() if stat.S_ISREG(mode) else None
        found[path] = (mode, os.readlink(path) if stat.S_ISLNK(mode) else content)  # noqa: PTH115
    return found


def confine(world, name):
    """Commands run as `name` says: in the default mode under one of the Linux back ends, or in `full`."""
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
    """What the person does, outside Otto."""
    subprocess.run([program("sh"), "-ec", script], cwd=world.workspace, env=world.env, check=True)


def waiting_for(path):
    """Shell code that waits until something is at the path."""
    return f"while [ ! -e '{path}' ]; do sleep 0.02; done"
