"""What it costs to record changed files, against `git status`: `python -m benchmarks.snapshots`."""

import argparse
import asyncio
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from otto.snapshots import limits
from otto.snapshots.blob_store import BlobStore
from otto.snapshots.tracker import ChangeTracker

TARGET = 2.0
IGNORE = "".join(f"*.ext{n}\n/made{n}/\n" for n in range(40))


def build(root, count, per_folder):
    for n in range(count):
        group = n // per_folder
        folder = root / f"package{group // 50}" / f"module{group % 50}"
        if n % per_folder == 0:
            folder.mkdir(parents=True)
        (folder / f"file{n}.py").write_text(f"value = {n}\n" * 100)
    (root / ".gitignore").write_text(IGNORE)


def git(root, *arguments):
    began = time.perf_counter()
    settings = ("-c", "user.name=Otto", "-c", "user.email=otto@example.com", "-c", "gc.auto=0")
    subprocess.run(["git", *settings, *arguments], cwd=root, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - began


async def watch(tracker, edit=None, paths=None):
    """The seconds that the first and the second snapshot take."""
    began = time.perf_counter()
    async with tracker.comparing(paths) as seen:
        entered = time.perf_counter()
        if edit:
            edit.write_text(f"{time.time_ns()}\n")
        left = time.perf_counter()
    assert (len(seen.files), seen.gaps) == (bool(edit), []), (seen.files, seen.gaps)
    return entered - began, time.perf_counter() - left


def show(label, *seconds):
    print(f"{label:<44}{statistics.median(seconds) * 1000:>9.1f} ms")


async def large(folder, count, per_folder, rounds):
    root = folder / "large"
    build(root, count, per_folder)
    for command in (("init", "-q"), ("add", "."), ("commit", "-qm", "Start"), ("status",)):
        git(root, *command)
    for label in ("first snapshot", "first snapshot of a new process"):
        tracker = ChangeTracker(BlobStore(folder / "shelf"), root)
        show(label, (await watch(tracker))[0])
        await tracker.close()
    tracker = ChangeTracker(BlobStore(folder / "shelf"), root)
    tracker.begin_turn()
    await watch(tracker)
    status, snapshots = [], []
    for _ in range(rounds):
        status.append(git(root, "status"))
        snapshots += await watch(tracker, root / "package0/module0/file0.py")
    await tracker.close()
    show("git status", *status)
    show("later snapshot", *snapshots)
    return statistics.median(snapshots) / statistics.median(status)


async def small(folder):
    root = folder / "small"
    build(root, 50, 10)
    tracker = ChangeTracker(BlobStore(folder / "small-shelf"), root)
    tracker.begin_turn()
    file = root / "package0/module0/file0.py"
    for label, edit, paths in (("no change", None, None), ("one edit", file, None), ("named", file, [file])):
        show(
            f"whole watch of 50 files, {label}", *[sum(await watch(tracker, edit, paths)) for _ in range(300)]
        )
    await tracker.close()


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=50_000)
    parser.add_argument("--per-folder", type=int, default=20)
    parser.add_argument("--rounds", type=int, default=15)
    arguments = parser.parse_args()
    # The first snapshot is to be timed, not given up on.
    limits.WAIT_BEFORE_CALL_SECONDS = 600
    with tempfile.TemporaryDirectory() as folder:
        await small(Path(folder))
        ratio = await large(Path(folder), arguments.files, arguments.per_folder, arguments.rounds)
    print(f"A later snapshot costs {ratio:.2f} times git status; the target is {TARGET:.0f}.")
    return ratio > TARGET


if __name__ == "__main__":
    raise SystemExit(asyncio.run(main()))
