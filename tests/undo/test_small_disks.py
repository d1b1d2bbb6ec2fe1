"""Undo on real file systems that are nearly full, or that can clone files."""

import os
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from benchmarks.faults.__main__ import can_mount
from otto.snapshots.limits import MB, RESERVE_BYTES
from tests.support.needs import missing, program
from tests.support.proof import bash
from tests.support.vendor import Say

pytestmark = pytest.mark.slow


@contextmanager
def mounted(world, unshare, mount):
    """Puts Otto's home and workspace on one disk. Yields that disk, and a way to run Otto."""
    place = world.workspace
    script = f'{mount} "$0" && mkdir "$0/work" && echo && read line'
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(["unshare", *unshare, "--mount", "sh", "-c", script, place], **pipes) as holder:
        if not holder.stdout.readline():
            missing(f"this disk can't be mounted here: {mount}")
        disk = Path(f"/proc/{holder.pid}/root", *place.parts[1:])
        shutil.copytree(world.home, disk / "home")
        user = ["--user", "--preserve-credentials"] if unshare else []

        def otto(*arguments):
            inside = ["nsenter", f"--target={holder.pid}", "--mount", *user, f"--wdns={place}/work"]
            environ = world.env | {"OTTO_HOME": str(place / "home")}
            done = subprocess.run(
                [*inside, *world.command(*arguments)], env=environ, capture_output=True, text=True
            )
            assert done.returncode == 0, done.stdout + done.stderr
            return done.stdout + done.stderr

        yield disk, otto


@pytest.mark.parametrize("mode", ["auto", "full"])
@pytest.mark.no_verify
def test_with_64_mb_free_and_a_100_mb_project_room_is_left_and_undo_works(world, mode):
    if not can_mount():
        missing("user namespaces, to mount a small disk")
    with mounted(world.connect(), ["--map-root-user"], "mount -t tmpfs -o size=164m x") as (disk, otto):
        contents = {f"f{n}": os.urandom(MB) for n in range(100)}
        for name, content in contents.items():
            (disk / "work" / name).write_bytes(content)
        world.vendor.script(bash("echo new > f0"), bash("rm f*"), Say("Done."))
        assert "is free on the disk" in otto("run", "--permissions", mode, "go")
        assert not list((disk / "work").iterdir()) and shutil.disk_usage(disk).free > RESERVE_BYTES // 2
        otto("undo", "--yes")
        assert {path.name: path.read_bytes() for path in (disk / "work").iterdir()} == contents
        otto("sessions", "--delete", "last", "--yes")


@pytest.mark.parametrize("mode", ["auto", "full"])
def test_on_a_disk_with_clones_a_file_past_the_cap_is_kept_at_no_cost(world, tmp_path, mode):
    image = tmp_path / "image"
    with image.open("wb") as file:
        file.truncate(800 * MB)
    subprocess.run([program("mkfs.xfs"), "-q", image], check=True)
    world.connect().env["OTTO_UNDO_MEGABYTES"] = "1"
    with mounted(world, [], f"mount -o loop {image}") as (disk, otto):
        (disk / "work/big").write_bytes(content := os.urandom(40 * MB))
        free = shutil.disk_usage(disk).free
        world.vendor.script(bash("printf changed | dd of=big conv=notrunc"), Say("Done."))
        otto("run", "--permissions", mode, "go")
        assert (disk / "work/big").read_bytes()[:7] == b"changed"
        assert shutil.disk_usage(disk).free > free - 20 * MB
        otto("undo", "--yes")
        assert (disk / "work/big").read_bytes() == content
