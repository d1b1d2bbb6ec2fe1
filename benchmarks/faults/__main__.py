"""Linux only. Where it may, it runs in a mount namespace of its own, with a small tmpfs for each trial."""

import argparse
import multiprocessing
import os
import random
import subprocess
import sys
import tempfile
import traceback
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from benchmarks.faults import disks, processes
from benchmarks.kill.checks import adopting_orphans
from tests.support.vendor import FakeVendor
from tests.support.world import World

# Each fault, and how many trials a full run gives it.
FAULTS = {
    fault.__name__: (fault, trials)
    for fault, trials in (
        (disks.full_disk, 6),
        (disks.full_at_first_start, 4),
        (disks.read_only_home, 1),
        (disks.read_only_mount, 1),
        (disks.locked, 2),
        (disks.workspace_deleted, 6),
        (processes.closed_stdout, 3),
        (processes.clock_jumps, 2),
        (processes.eight_at_once, 1),
        (processes.internal_error, len(processes.BUGS)),
    )
}
_PRIVATE = ["unshare", "--map-root-user", "--mount"]


@dataclass(frozen=True)
class Run:
    number: int
    mounted: bool
    commands: int

    def some(self, commands, rng):
        return rng.sample(commands, min(self.commands, len(commands)))


def can_mount():
    with suppress(OSError), tempfile.TemporaryDirectory() as folder:
        return not subprocess.run(
            [*_PRIVATE, "mount", "-t", "tmpfs", "x", folder], capture_output=True
        ).returncode
    return False


def trial(flags, name):
    kind, _, number = name.partition(":")
    if kind.startswith("read_only") and not flags.private and (kind.endswith("mount") or os.geteuid() == 0):
        return name, "skipped: it needs user namespaces"
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        if flags.private:
            subprocess.run(["mount", "-t", "tmpfs", "-o", "size=32m", "x", folder], check=True)
            stack.callback(subprocess.run, ["umount", "--lazy", folder])
        stack.enter_context(adopting_orphans())
        world = World(folder, stack.enter_context(FakeVendor()), verify=False, permissions="full")
        (temp := folder / "t").mkdir()
        world.env |= {"TMPDIR": str(temp), "OTTO_EMBEDDER": "off"}
        try:
            run = Run(int(number or 0), flags.private, flags.commands)
            FAULTS[kind][0](world, random.Random(f"{flags.seed} {name}"), run)
        except Exception as error:
            told = str(error) if type(error) is AssertionError else ""
            log = "".join(file.read_text()[-1500:] for file in world.home.glob("logs/errors.log"))
            return name, f"FAULT: {told or traceback.format_exc()}\n{log}"
    return name, "ok"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trials", nargs="*", metavar="FAULT:NUMBER", help=f"of: {', '.join(FAULTS)}")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--commands", type=int, default=99, help="other commands to try under each fault")
    parser.add_argument("--no-mount", action="store_true", help="limit the size of files instead")
    parser.add_argument("--private", action="store_true", help=argparse.SUPPRESS)
    flags = parser.parse_args()
    if not flags.private and not flags.no_mount and can_mount():
        os.execvp("unshare", [*_PRIVATE, sys.executable, "-m", __package__, "--private", *sys.argv[1:]])
    names = flags.trials or [f"{kind}:{n}" for kind, (_, trials) in FAULTS.items() for n in range(trials)]
    failed = 0
    with multiprocessing.get_context("fork").Pool(flags.jobs) as pool:
        for name, result in pool.imap_unordered(partial(trial, flags), names):
            print(name, result, flush=True)
            failed += result.startswith("FAULT")
    print(f"\n{len(names)} trials, {failed} failed")
    sys.exit(bool(failed))


if __name__ == "__main__":
    main()
