"""Faults of the disk and the databases."""

import os
import resource
import shutil
import sqlite3
import subprocess
from contextlib import closing, suppress

from benchmarks.faults.scripted_turn import OLD, REPLIES, TURN, check_recovers, ended, prepare, start
from tests.sessions.helpers import FIXTURES

COMMANDS = (
    ("sessions",),
    ("sessions", "--search", "Work"),
    ("sessions", "--import", str(FIXTURES / "export-2.json")),
    ("sessions", "--fork", "last"),
    ("usage",),
    ("models", "--refresh"),
    ("route", "reason", "--pin", "anthropic:fake-model"),
    ("checks", "--add", "true"),
    ("permissions", "--allow", "read_file"),
    ("lessons", "--clear", "--yes"),
    ("undo", "--yes"),
)
AS_A_USER = ("unshare", "--user", "--map-user=1000", "--map-group=1000")

_FULL = ("space", "disk is full", "too large")
_READ_ONLY = (
    "can't be written",
    "can't write",
    "can't be saved",
    "Permission denied",
    "Read-only",
    "can't create",
)


def _fill(folder, spare):
    with suppress(OSError), (folder / "filler").open("wb", buffering=0) as filler:
        filler.write(bytes(spare + 1))
        try:
            while filler.write(bytes(65536)):
                pass
        finally:
            filler.truncate(filler.tell() - spare - 1)


def full_disk(world, rng, run):
    """The home, the workspace and the temporary folder are all on it."""
    folder, spare, at = (
        world.home.parent,
        rng.choice((0, 0, 8192, 40_000, 150_000)),
        rng.randrange(len(REPLIES)),
    )
    if not run.mounted:
        size = rng.randrange(50_000, 400_000)
        prepare(world, lambda: resource.prlimit(otto.pid, resource.RLIMIT_FSIZE, (size, size)), at)
        events = ended(otto := start(world, *TURN), says=_FULL)
    else:
        prepare(world, lambda: _fill(folder, spare), at)
        events = ended(start(world, *TURN), says=_FULL)
        for command in run.some(COMMANDS[:-1], rng):
            _fill(folder, spare)
            ended(start(world, *command), says=_FULL)
        (folder / "filler").unlink()
    check_recovers(world, events)


def full_at_first_start(world, rng, run):
    spare = rng.choice((0, 4096, 20_000, 70_000, 200_000))
    prepare(world)
    if run.mounted:
        _fill(world.home.parent, spare)
    events = ended(
        start(world, *TURN, through=() if run.mounted else ("prlimit", f"--fsize={spare}")), says=_FULL
    )
    (world.home.parent / "filler").unlink(missing_ok=True)
    check_recovers(world, events)


def _read_only(world, rng, run, close, reopen, through=()):
    prepare(world)
    close()
    ended(start(world, *TURN, through=through), says=_READ_ONLY)
    reopen()
    events = ended(start(world, *TURN))
    close()
    for command in [(*TURN, "--resume"), *run.some(COMMANDS, rng)]:
        ended(start(world, *command, through=through), says=_READ_ONLY)
    reopen()
    check_recovers(world, events)


def read_only_home(world, rng, run):
    """As a user who is not root, whom modes bind."""

    def chmod(mode):
        subprocess.run(["chmod", "-R", mode, world.home], check=True)

    # Otto reopens a folder that others can read, so this one is closed to them already.
    world.home.chmod(0o700)
    _read_only(world, rng, run, lambda: chmod("a-w"), lambda: chmod("u+w"), AS_A_USER * (os.geteuid() == 0))


def read_only_mount(world, rng, run):
    def mount(*words):
        subprocess.run(["mount", *words, world.home], check=True)

    mount("--bind", world.home)
    _read_only(
        world, rng, run, lambda: mount("-o", "remount,bind,ro"), lambda: mount("-o", "remount,bind,rw")
    )
    subprocess.run(["umount", world.home], check=True)


def _locking(world, name):
    db = sqlite3.connect(world.home / name, isolation_level=None, check_same_thread=False, timeout=60)
    db.execute("BEGIN EXCLUSIVE")
    return db


def locked(world, rng, run):
    """Another program takes a database mid-turn, and keeps it until Otto has given up."""
    name, held = ("otto.db", "routing.db")[run.number % 2], []
    prepare(world, lambda: held.append(_locking(world, name)), rng.randrange(len(REPLIES)))
    events = ended(start(world, *TURN), says=("is locked by another program",))
    with closing(held[0]):
        ended(start(world, "sessions"))
    check_recovers(world, events)


def workspace_deleted(world, rng, run):
    prepare(world, lambda: shutil.rmtree(world.workspace), rng.randrange(len(REPLIES)))
    permissions = ("full", "auto")[run.number % 2]
    events = ended(start(world, *TURN, "--permissions", permissions), says=("is gone",))
    if not world.workspace.exists():
        ended(start(world, "run", "Again.", "--resume", events[-1]["session"]), says=("is gone",))
        world.workspace.mkdir()
    (world.workspace / "file").write_text(OLD)
    check_recovers(world, events)
