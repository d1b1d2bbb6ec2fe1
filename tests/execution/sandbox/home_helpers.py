"""Helpers for tests that run whole turns in the sandbox, with a home folder that holds the workspace."""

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


def put_script(path, text):
    return put(path, text + "\n", 0o755)


def add_to_path(world, *folders):
    world.env["PATH"] = os.pathsep.join([*map(str, folders), world.env["PATH"]])


def git(world, *arguments, cwd=None):
    """Run git outside the sandbox, and return its output."""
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
    """Save a rule against reading each of these patterns."""
    add_rules(
        Home.locate(world.env),
        world.workspace,
        [SavedRule("deny", f"read_file({each})") for each in patterns],
    )


async def run_turn(world, *calls, answer=NO, **options):
    """Run a turn that makes `calls`; a string is a command. `sent` on its events has each call's result."""
    calls = [bash(call) if isinstance(call, str) else call for call in calls]
    events = await attended(world, calls, answer, **{"permissions": "auto"} | options)
    events.sent = world.vendor.requests[-1].results[-len(calls) :]
    return events


async def results_sent_to_model(world, *calls, **options):
    """What the model is sent for each of `calls`, none of which may ask the user anything."""
    events = await run_turn(world, *calls, **options)
    assert not events.of("approval_request")
    return [text.strip() for text in events.sent]
