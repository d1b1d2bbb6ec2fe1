"""Faults of the process: stdout is closed, the clock jumps, other Ottos compete, or Otto has a bug."""

import json
import os
import re
from pathlib import Path

from benchmarks.faults.disks import COMMANDS
from benchmarks.faults.scripted_turn import REPLIES, RUN_FLAGS, TURN, check_recovers, finish, prepare, start
from benchmarks.kill.checks import read_checked_log
from tests.support.waiting import run_at_startup
from tests.support.world import KEY

_SECONDS_PER_YEAR = 365 * 86400
# This runs inside Otto. It adds an offset to the clock, which it reads from a symbolic link's target.
_SHIFT_CLOCK = """
import os, time
real = time.time
time.time = lambda: real() + float(os.readlink({!r}))
time.time_ns = lambda: int(time.time() * 1e9)
"""
# This runs inside Otto. It makes one method fail once, with the API key in its error and a local variable.
_INJECT_BUG = """
import importlib, os
owner = getattr(importlib.import_module({0!r}), {1!r})
real, failed = getattr(owner, {2!r}), []

def once(*arguments, **named):
    if not failed:
        failed.append(key := os.environ["ANTHROPIC_API_KEY"])
        raise ZeroDivisionError(key)
    return real(*arguments, **named)

setattr(owner, {2!r}, once)
"""
# These commands show or compare times, and change no session.
LISTING_COMMANDS = (("sessions",), ("sessions", "--search", "Work"), ("usage",), ("models", "--refresh"))
# The module, class and name of each method that is made to fail.
BUGS = (
    ("otto.tools.read_file", "ReadFile", "run"),
    ("otto.gates.permissions", "PermissionGate", "before_tool"),
    ("otto.providers.reply_builder", "ReplyBuilder", "write"),
    ("otto.tools.edit_file", "EditFile", "writes"),
    ("otto.gates.permissions", "PermissionGate", "after_tool"),
    ("otto.providers.history_conversion", "HistoryConverter", "render"),
    ("otto.tools.read_file", "ReadFile", "target"),
    ("otto.agent.output_limit", "BoundedOutput", "finish"),
)


def closed_stdout(world, rng, trial):
    """Stdout can't be written: its reader has left, it was never open, or it is /dev/full."""
    read_end, write_end = os.pipe()
    os.close(read_end)
    with os.fdopen(write_end, "wb") as broken_pipe, Path("/dev/full").open("wb") as full_device:
        variants = [
            {"stdout": broken_pipe},
            {"wrapper": ("sh", "-c", '"$@" >&- 2>&-', "sh")},
            {"stdout": full_device},
        ]
        variant = variants[trial.number % len(variants)]
        prepare(world)
        finish(start(world, *TURN, **variant), allowed_errors=("stdout can't be written",))
        events = read_checked_log(world.home)
        assert events[-1]["status"] == "answered", "the turn didn't finish"
        allowed_errors = ["can't be written"]
        if variant.get("stdout") is broken_pipe:
            # Like any program, Otto may exit silently when its reader has left.
            allowed_errors.append("")
        printing = [("sessions", "--export", "last", "--to", "-"), ("--help",), ("route", "--json")]
        for command in trial.sample_commands([*COMMANDS, *printing], rng):
            finish(start(world, *command, **variant), allowed_errors=allowed_errors)
    check_recovers(world, events)


def clock_jumps(world, rng, trial):
    """`time.time` jumps forward or back during a turn, and is later put right."""
    link = world.home.with_name("offset")

    def jump(seconds):
        new = link.with_suffix(".new")
        new.symlink_to(str(seconds))
        new.replace(link)

    jump(0)
    run_at_startup(world, _SHIFT_CLOCK.format(str(link)))
    offset = rng.choice((3600, 2 * 86400, 40 * _SECONDS_PER_YEAR))
    if trial.number % 2 == 1:
        offset = -offset
    prepare(world, lambda: jump(offset), rng.randrange(len(REPLIES)))
    older = finish(start(world, "run", "Again, first.", *RUN_FLAGS))
    events = finish(start(world, *TURN))
    assert 0 <= events[-1]["seconds"] < 3600, "the jump was counted as time spent"
    for command in trial.sample_commands(LISTING_COMMANDS, rng):
        finish(start(world, *command))
    jump(0)
    if offset > 0:
        older = events
        events = finish(start(world, "run", "Again, later.", *RUN_FLAGS))
    last = finish(start(world, "run", "Again, in the last one.", *RUN_FLAGS, "--resume"))
    assert last[-1]["session"] == events[-1]["session"], "`last` is not the session that was used last"
    read_checked_log(world.home, older + events)


def eight_at_once(world, rng, trial):
    """Eight Ottos start together before the home exists. Then eight compete for a session and a file."""
    prepare(world)
    world.home.rmdir()
    turns = [start(world, "run", f"Work {n}.", *RUN_FLAGS) for n in range(8)]
    events = [event for otto in turns for event in finish(otto)]
    stored = read_checked_log(world.home, events)
    assert len({event["session"] for event in stored if event["type"] == "turn_end"}) == 8
    session = events[-1]["session"]
    competitors = [start(world, "run", f"Again {n}.", *RUN_FLAGS, "--resume", session) for n in range(4)]
    competitors += [start(world, "checks", "--add", f"echo {n}") for n in range(4)]
    events += [
        event for otto in competitors for event in finish(otto, allowed_errors=("is open in another Otto",))
    ]
    saved = json.dumps(json.loads(world.run("checks", "--json").stdout))
    assert all(f"echo {n}" in saved for n in range(4)), "a saved check was lost"
    check_recovers(world, events)


def internal_error(world, rng, trial):
    """A method raises. Otto must report it in one line, and keep the API key out of its error log."""
    prepare(world)
    run_at_startup(world, _INJECT_BUG.format(*BUGS[trial.number % len(BUGS)]))
    events = finish(start(world, *TURN), allowed_errors=("internal error",), expect_bug=True)
    texts = [text for event in events for text in (event.get("error"), event.get("text")) if text]
    lines = [text for text in texts if "internal error" in text]
    assert lines and "\n" not in lines[0].strip(), f"the error was not reported in one line: {lines}"
    log = Path(re.search(r"with (\S+)\.$", lines[0])[1]).read_text()
    assert "ZeroDivisionError" in log and "once" in log and KEY not in log
    del world.env["PYTHONPATH"]
    check_recovers(world, events)
