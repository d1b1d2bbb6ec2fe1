"""Faults of the streams, the clock, the neighbours and Otto itself."""

import json
import os
import re
from pathlib import Path

from benchmarks.faults.disks import COMMANDS
from benchmarks.faults.scripted_turn import REPLIES, TURN, check_recovers, ended, prepare, start
from benchmarks.kill.checks import logged
from tests.support.waiting import run_at_startup
from tests.support.world import KEY

_YEAR = 365 * 86400
_CLOCK = """
import os, time
real = time.time
time.time = lambda: real() + float(os.readlink({!r}))
time.time_ns = lambda: int(time.time() * 1e9)
"""
# The function fails once, with the key in its error and in a local variable.
_BUG = """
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


def closed_stdout(world, rng, run):
    """Its reader leaves, or it was never open, or it is full."""
    reader, gone = os.pipe()
    os.close(reader)
    with os.fdopen(gone, "wb") as broken, Path("/dev/full").open("wb") as full:
        ways = [{"stdout": broken}, {"through": ("sh", "-c", '"$@" >&- 2>&-', "sh")}, {"stdout": full}]
        way = ways[run.number % len(ways)]
        prepare(world)
        ended(start(world, *TURN, **way), says=("stdout can't be written",))
        events = logged(world.home)
        assert events[-1]["status"] == "answered", "the turn didn't go on"
        more = [("sessions", "--export", "last", "--to", "-"), ("--help",), ("route", "--json")]
        for command in run.some([*COMMANDS, *more], rng):
            # As for any program, a reader that has gone is worth no message.
            ended(start(world, *command, **way), says=("can't be written", *[""] * (way is ways[0])))
    check_recovers(world, events)


def clock_jumps(world, rng, run):
    """`time.time` is what jumps. Afterwards the clock is right again."""
    link = world.home.with_name("offset")

    def jump(seconds):
        (new := link.with_suffix(".new")).symlink_to(str(seconds))
        new.replace(link)

    jump(0)
    run_at_startup(world, _CLOCK.format(str(link)))
    offset = rng.choice((3600, 2 * 86400, 40 * _YEAR)) * (1, -1)[run.number % 2]
    prepare(world, lambda: jump(offset), rng.randrange(len(REPLIES)))
    older = ended(start(world, "run", "Again, first.", *TURN[2:]))
    events = ended(start(world, *TURN))
    assert 0 <= events[-1]["seconds"] < 3600, "the jump was counted as time spent"
    for command in run.some(COMMANDS[:2] + COMMANDS[4:6], rng):
        ended(start(world, *command))
    jump(0)
    if offset > 0:
        older, events = events, ended(start(world, "run", "Again, later.", *TURN[2:]))
    last = ended(start(world, "run", "Again, in the last one.", *TURN[2:], "--resume"))
    assert last[-1]["session"] == events[-1]["session"], "`last` is not the session that was used last"
    logged(world.home, older + events)


def eight_at_once(world, rng, run):
    """From the very first start: not even the home is there."""
    prepare(world)
    world.home.rmdir()
    turns = [start(world, "run", f"Work {n}.", *TURN[2:]) for n in range(8)]
    events = [event for otto in turns for event in ended(otto)]
    assert len({event["session"] for event in logged(world.home, events) if event["type"] == "turn_end"}) == 8
    session = events[-1]["session"]
    crowd = [start(world, "run", f"Again {n}.", *TURN[2:], "--resume", session) for n in range(4)]
    crowd += [start(world, "checks", "--add", f"echo {n}") for n in range(4)]
    events += [event for otto in crowd for event in ended(otto, says=("is open in another Otto",))]
    saved = json.dumps(json.loads(world.run("checks", "--json").stdout))
    assert all(f"echo {n}" in saved for n in range(4)), "a saved check was lost"
    check_recovers(world, events)


def internal_error(world, rng, run):
    prepare(world)
    run_at_startup(world, _BUG.format(*BUGS[run.number % len(BUGS)]))
    events = ended(start(world, *TURN), says=("internal error",), bug=True)
    said = [text for event in events for text in (event.get("error"), event.get("text")) if text]
    lines = [text for text in said if "internal error" in text]
    assert lines and "\n" not in lines[0].strip(), f"it was not told in one line: {lines}"
    log = Path(re.search(r"with (\S+)\.$", lines[0])[1]).read_text()
    assert "ZeroDivisionError" in log and "once" in log and KEY not in log
    del world.env["PYTHONPATH"]
    check_recovers(world, events)
