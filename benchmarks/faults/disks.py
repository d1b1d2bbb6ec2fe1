"""Faults of the disk: it is full or read-only, a database is locked, or the workspace is deleted."""

import os
import resource
import shutil
import sqlite3
import subprocess
from contextlib import closing, suppress

from benchmarks.faults.scripted_turn import OLD, REPLIES, TURN, check_recovers, finish, prepare, start
from tests.sessions.helpers import FIXTURES

# Otto's other commands, which are tried under each fault too.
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
_AS_ORDINARY_USER = ("unshare", "--user", "--map-user=1000", "--map-group=1000")

_FULL_DISK_ERRORS = ("space", "disk is full", "too large")
_READ_ONLY_ERRORS = (
    "can't be written",
    "can't write",
    "can't be saved",
    "Permission denied",
    "Read-only",
    "can't create",
)


def _fill_disk(folder, spare_bytes):
    """Write a file named "filler" that leaves only `spare_bytes` free."""
    with suppress(OSError), (folder / "filler").open("wb", buffering=0) as filler:
        filler.write(bytes(spare_bytes + 1))
        try:
            while filler.write(bytes(65536)):
                pass
        finally:
            filler.truncate(filler.tell() - spare_bytes - 1)


def full_disk(world, rng, trial):
    """The disk fills during a turn. It holds the home, the workspace and the temporary folder."""
    folder = world.home.parent
    spare_bytes = rng.choice((0, 0, 8192, 40_000, 150_000))
    reply_index = rng.randrange(len(REPLIES))
    if not trial.has_own_disk:
        size = rng.randrange(50_000, 400_000)
        prepare(world, lambda: resource.prlimit(otto.pid, resource.RLIMIT_FSIZE, (size, size)), reply_index)
        otto = start(world, *TURN)
        events = finish(otto, allowed_errors=_FULL_DISK_ERRORS)
    else:
        prepare(world, lambda: _fill_disk(folder, spare_bytes), reply_index)
        events = finish(start(world, *TURN), allowed_errors=_FULL_DISK_ERRORS)
        commands = [command for command in COMMANDS if command[0] != "undo"]
        for command in trial.sample_commands(commands, rng):
            _fill_disk(folder, spare_bytes)
            finish(start(world, *command), allowed_errors=_FULL_DISK_ERRORS)
        (folder / "filler").unlink()
    check_recovers(world, events)


def full_at_first_start(world, rng, trial):
    """The disk is already full when Otto first starts."""
    spare_bytes = rng.choice((0, 4096, 20_000, 70_000, 200_000))
    prepare(world)
    if trial.has_own_disk:
        _fill_disk(world.home.parent, spare_bytes)
        otto = start(world, *TURN)
    else:
        otto = start(world, *TURN, wrapper=("prlimit", f"--fsize={spare_bytes}"))
    events = finish(otto, allowed_errors=_FULL_DISK_ERRORS)
    (world.home.parent / "filler").unlink(missing_ok=True)
    check_recovers(world, events)


def _check_read_only(world, rng, trial, make_read_only, make_writable, wrapper=()):
    """Run a first turn in a read-only home, then other commands in a read-only home that has data."""
    prepare(world)
    make_read_only()
    finish(start(world, *TURN, wrapper=wrapper), allowed_errors=_READ_ONLY_ERRORS)
    make_writable()
    events = finish(start(world, *TURN))
    make_read_only()
    for command in [(*TURN, "--resume"), *trial.sample_commands(COMMANDS, rng)]:
        finish(start(world, *command, wrapper=wrapper), allowed_errors=_READ_ONLY_ERRORS)
    make_writable()
    check_recovers(world, events)


def read_only_home(world, rng, trial):
    """The home's file modes forbid writing. Otto runs as an ordinary user, because root ignores modes."""

    def chmod(mode):
        subprocess.run(["chmod", "-R", mode, world.home], check=True)

    # Otto resets the mode of a home that others can read, which would make it writable again.
    world.home.chmod(0o700)
    wrapper = _AS_ORDINARY_USER if os.geteuid() == 0 else ()
    _check_read_only(world, rng, trial, lambda: chmod("a-w"), lambda: chmod("u+w"), wrapper)


def read_only_mount(world, rng, trial):
    """The home is on a read-only mount."""

    def mount(*arguments):
        subprocess.run(["mount", *arguments, world.home], check=True)

    mount("--bind", world.home)
    _check_read_only(
        world, rng, trial, lambda: mount("-o", "remount,bind,ro"), lambda: mount("-o", "remount,bind,rw")
    )
    subprocess.run(["umount", world.home], check=True)


def _lock_database(world, name):
    db = sqlite3.connect(world.home / name, isolation_level=None, check_same_thread=False, timeout=60)
    db.execute("BEGIN EXCLUSIVE")
    return db


def locked(world, rng, trial):
    """Another program locks a database during the turn, and holds the lock until Otto has given up."""
    name = "otto.db" if trial.number % 2 == 0 else "routing.db"
    connections = []
    prepare(world, lambda: connections.append(_lock_database(world, name)), rng.randrange(len(REPLIES)))
    events = finish(start(world, *TURN), allowed_errors=("is locked by another program",))
    with closing(connections[0]):
        finish(start(world, "sessions"))
    check_recovers(world, events)


def workspace_deleted(world, rng, trial):
    """The workspace is deleted during the turn, inside or outside the sandbox."""
    prepare(world, lambda: shutil.rmtree(world.workspace), rng.randrange(len(REPLIES)))
    permissions = "full" if trial.number % 2 == 0 else "auto"
    events = finish(start(world, *TURN, "--permissions", permissions), allowed_errors=("is gone",))
    if not world.workspace.exists():
        finish(start(world, "run", "Again.", "--resume", events[-1]["session"]), allowed_errors=("is gone",))
        world.workspace.mkdir()
    (world.workspace / "file").write_text(OLD)
    check_recovers(world, events)
