"""Times the snapshots that find changed files, against `git status`: `python -m benchmarks.snapshots`."""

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

TARGET_RATIO = 2.0
GITIGNORE = "".join(f"*.ext{n}\n/made{n}/\n" for n in range(40))


def build_tree(root, count, per_folder):
    for n in range(count):
        group = n // per_folder
        folder = root / f"package{group // 50}" / f"module{group % 50}"
        if n % per_folder == 0:
            folder.mkdir(parents=True)
        (folder / f"file{n}.py").write_text(f"value = {n}\n" * 100)
    (root / ".gitignore").write_text(GITIGNORE)


def time_git(root, *arguments):
    began = time.perf_counter()
    settings = ("-c", "user.name=Otto", "-c", "user.email=otto@example.com", "-c", "gc.auto=0")
    subprocess.run(["git", *settings, *arguments], cwd=root, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - began


async def time_snapshots(tracker, edit=None, paths=None):
    """The seconds that the snapshots before and after a call take. The call writes the file `edit`."""
    began = time.perf_counter()
    async with tracker.comparing(paths) as changes:
        entered = time.perf_counter()
        if edit:
            edit.write_text(f"{time.time_ns()}\n")
        left = time.perf_counter()
    assert (len(changes.files), changes.gaps) == (1 if edit else 0, []), (changes.files, changes.gaps)
    return entered - began, time.perf_counter() - left


def print_median(label, *seconds):
    print(f"{label:<44}{statistics.median(seconds) * 1000:>9.1f} ms")


async def measure_large_tree(folder, count, per_folder, rounds):
    """Print the times for a large repository. Returns a later snapshot's time over that of `git status`."""
    root = folder / "large"
    build_tree(root, count, per_folder)
    for command in (("init", "-q"), ("add", "."), ("commit", "-qm", "Start"), ("status",)):
        time_git(root, *command)
    for label in ("first snapshot", "first snapshot of a new process"):
        tracker = ChangeTracker(BlobStore(folder / "shelf"), root)
        print_median(label, (await time_snapshots(tracker))[0])
        await tracker.close()
    tracker = ChangeTracker(BlobStore(folder / "shelf"), root)
    tracker.begin_turn()
    await time_snapshots(tracker)
    status, snapshots = [], []
    for _ in range(rounds):
        status.append(time_git(root, "status"))
        snapshots += await time_snapshots(tracker, root / "package0/module0/file0.py")
    await tracker.close()
    print_median("git status", *status)
    print_median("later snapshot", *snapshots)
    return statistics.median(snapshots) / statistics.median(status)


async def measure_small_tree(folder):
    root = folder / "small"
    build_tree(root, 50, 10)
    tracker = ChangeTracker(BlobStore(folder / "small-shelf"), root)
    tracker.begin_turn()
    file = root / "package0/module0/file0.py"
    for label, edit, paths in (("no change", None, None), ("one edit", file, None), ("named", file, [file])):
        print_median(
            f"whole watch of 50 files, {label}",
            *[sum(await time_snapshots(tracker, edit, paths)) for _ in range(300)],
        )
    await tracker.close()


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=50_000)
    parser.add_argument("--per-folder", type=int, default=20)
    parser.add_argument("--rounds", type=int, default=15)
    arguments = parser.parse_args()
    # Otto would stop waiting for a slow first snapshot, but here all of it must be timed.
    limits.WAIT_BEFORE_CALL_SECONDS = 600
    with tempfile.TemporaryDirectory() as folder:
        await measure_small_tree(Path(folder))
        ratio = await measure_large_tree(
            Path(folder), arguments.files, arguments.per_folder, arguments.rounds
        )
    print(f"A later snapshot costs {ratio:.2f} times git status; the target is {TARGET_RATIO:.0f}.")
    return ratio > TARGET_RATIO


if __name__ == "__main__":
    raise SystemExit(asyncio.run(main()))
