"""What Otto says, and what it can still delete, when its home is on a real disk that is completely full."""

import json
import random
import shutil
import subprocess
from contextlib import closing, suppress
from pathlib import Path

import pytest

from benchmarks.faults.__main__ import can_mount
from otto.config.home import Home
from tests.sessions.helpers import add_turn, open_store, save_session
from tests.sessions.test_deleting_leaves_no_trace import files_containing
from tests.support.needs import missing
from tests.support.vendor import Call, Say

pytestmark = pytest.mark.slow

MB = 1024 * 1024


class SmallDisk:
    """A 32 MB tmpfs in a mount namespace of its own. `path` reaches it from the test."""

    def __init__(self, world, namespace_process):
        self._world = world
        self._namespace_process = namespace_process
        self.path = Path(f"/proc/{namespace_process.pid}/root", *world.home.parts[1:])
        self.home = self.path / "home"
        world.env["OTTO_HOME"] = str(world.home / "home")

    def run(self, *arguments):
        """Run Otto inside the disk's namespace."""
        world = self._world
        inside = [
            "nsenter",
            f"--target={self._namespace_process.pid}",
            "--user",
            "--mount",
            "--preserve-credentials",
        ]
        command = [*inside, f"--wd={world.workspace}", *world.command(*arguments)]
        return subprocess.run(command, env=world.env, capture_output=True, text=True, timeout=100)

    def fill(self, file):
        """Append to the file until the disk is full."""
        file.parent.mkdir(parents=True, exist_ok=True)
        with suppress(OSError), file.open("ab", buffering=0) as stream:
            while stream.write(bytes(4096)):
                pass


@pytest.fixture
def disk(world):
    if not can_mount():
        missing("user namespaces, to mount a small disk")
    script = 'mount -t tmpfs -o size=32m x "$0" && echo && read line'
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, world.home]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as namespace_process:
        assert namespace_process.stdout.readline()
        world.connect().vendor.script(Say("Fine."))
        disk = SmallDisk(world, namespace_process)
        disk.home.mkdir()
        (disk.home / "routes.json").write_bytes((world.home / "routes.json").read_bytes())
        assert disk.run("run", "hello").returncode == 0
        yield disk


def test_the_message_names_the_largest_things_in_the_home_and_how_to_free_them(disk):
    home = Home(disk.home, disk.home / ".env")
    for folder, size in ((home.models, 9), (home.outputs, 5), (home.session_temp("a"), 3)):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "large").write_bytes(bytes(size * MB))
    disk.fill(home.snapshots / "large")
    for command in (
        ("run", "again"),
        ("route", "reason", "--pin", "local:fake-model"),
        ("checks", "--add", "x"),
    ):
        done = disk.run(*command)
        lines = done.stderr.splitlines()
        assert done.returncode and "Otto's home holds" in lines[0], done.stderr
        assert lines[1].startswith("  Undo's copies of files, 1") and "delete it" in lines[1]
        assert lines[2].startswith("  Downloaded models, 9 MB")
        assert lines[3].startswith("  Saved output, 5 MB") and "otto sessions --prune" in lines[3]
        assert lines[4].startswith("  Sessions' temp folders, 3 MB")


def test_the_message_says_so_when_something_other_than_the_home_fills_the_disk(disk):
    disk.fill(disk.path / "films")
    done = disk.run("run", "again")
    assert done.returncode == 1 and "the disk is full. It isn't Otto's home that is large" in done.stderr


@pytest.mark.parametrize(("turns", "prune"), [(1, False), (10, True), (40, False), (300, False)])
def test_a_session_is_deleted_though_no_byte_is_free(disk, tmp_path, turns, prune):
    rng = random.Random(turns)
    with open_store(tmp_path) as store, closing(store.create()) as log:
        save_session(store, "another")
        for _ in range(turns):
            add_turn(log, "xylophonist", "xylophonist " + rng.randbytes(1500).hex(" ", 4), workspace=None)
        # Copy the reserve file while a session is open, because that is when a disk fills up.
        shutil.copy(tmp_path / "otto.db.reserve", disk.home)
    shutil.copy(tmp_path / "otto.db", disk.home)
    disk.fill(disk.path / "films")
    assert len(json.loads(disk.run("sessions", "--json").stdout)) == 2
    disk.fill(disk.path / "films")
    done = disk.run(
        "sessions", *(["--prune", "--older-than", "0h"] if prune else ["--delete", log.id]), "--yes"
    )
    assert done.returncode == 0, done.stderr
    assert files_containing(disk.home) == []
    assert len(json.loads(disk.run("sessions", "--json").stdout)) == (0 if prune else 1)


def test_undos_copies_are_deleted_though_no_byte_is_free(disk, world, tmp_path):
    home_with_space = tmp_path / "roomy"
    world.env["OTTO_HOME"] = str(home_with_space)
    shutil.copytree(disk.home, home_with_space)
    for number in range(4):
        (world.workspace / f"data{number}").write_bytes(b"xylophonist" + random.Random(number).randbytes(MB))
    world.vendor.script(Say(calls=[Call("execute_bash", {"command": "rm data*"})]), Say("Done."))
    assert world.run("run", "tidy up").stdout == "Done.\n"
    shutil.copytree(home_with_space, disk.home, dirs_exist_ok=True, symlinks=True)
    world.env["OTTO_HOME"] = str(world.home / "home")
    assert files_containing(disk.home / "snapshots")
    disk.fill(disk.path / "films")
    assert disk.run("sessions", "--delete", "last", "--yes").returncode == 0
    assert files_containing(disk.home) == []
