"""Turns in `auto` whose home folder is the one that holds the test's workspace."""

import os
import subprocess
from pathlib import Path

from otto.config.home import Home
from otto.config.saved_rules import SavedRule, add_rules
from tests.support import needs
from tests.support.asking import NO, attended, bash

SECRET = "private-words"


def home_of(world):
    return Path(world.env["HOME"])


def put(path, text=SECRET, mode=0o644):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(mode)
    return path


def script(path, text):
    return put(path, text + "\n", 0o755)


def on_path(world, *folders):
    world.env["PATH"] = os.pathsep.join([*map(str, folders), world.env["PATH"]])


def git(world, *arguments, cwd=None):
    """Outside the sandbox."""
    command = [
        needs.program("git"),
        "-c",
        "user.name=A",
        "-c",
        "user.email=a@example.com",
        *map(str, arguments),
    ]
    done = subprocess.run(command, cwd=cwd or world.workspace, env=world.env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def commit_all(world, cwd=None):
    for arguments in (["init", "-q"], ["add", "-A"], ["commit", "-q", "--allow-empty", "-m", "first"]):
        git(world, *arguments, cwd=cwd)


def deny(world, *patterns):
    add_rules(
        Home.locate(world.env),
        world.workspace,
        [SavedRule("deny", f"read_file({each})") for each in patterns],
    )


async def turn(world, *calls, answer=NO, **options):
    """Its events, with `sent`: what the model was sent for each call. Text stands for a command."""
    calls = [bash(call) if isinstance(call, str) else call for call in calls]
    events = await attended(world, calls, answer, **{"permissions": "auto"} | options)
    events.sent = world.vendor.requests[-1].results[-len(calls) :]
    return events


async def sent(world, *calls, **options):
    """The results of calls that ask nothing."""
    events = await turn(world, *calls, **options)
    assert not events.of("approval_request")
    return [text.strip() for text in events.sent]
