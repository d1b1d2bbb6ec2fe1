"""Runs Otto under each fault, and prints whether it coped. Linux only.

If the system allows it, this runs in its own mount namespace, and gives each trial a small tmpfs.
"""

import argparse
import multiprocessing
import os
import random
import subprocess
import sys
import tempfile
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from benchmarks.faults import disks, processes
from benchmarks.kill.checks import describe_failure
from benchmarks.kill.trial import adopting_orphans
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
_IN_MOUNT_NAMESPACE = ["unshare", "--map-root-user", "--mount"]


@dataclass(frozen=True)
class Trial:
    """The settings of one trial. A fault uses `number` to choose among its variants."""

    number: int
    has_own_disk: bool
    max_commands: int

    def sample_commands(self, commands, rng):
        return rng.sample(commands, min(self.max_commands, len(commands)))


def can_mount():
    """Whether this user may mount a tmpfs in a private mount namespace."""
    with suppress(OSError), tempfile.TemporaryDirectory() as folder:
        done = subprocess.run(
            [*_IN_MOUNT_NAMESPACE, "mount", "-t", "tmpfs", "x", folder], capture_output=True
        )
        return done.returncode == 0
    return False


def run_trial(flags, name):
    """Run the trial with a name such as "full_disk:2". Returns that name and the result to print."""
    kind, _, number = name.partition(":")
    # File modes don't bind root, so root needs a namespace to act as another user.
    needs_namespace = kind == "read_only_mount" or (kind == "read_only_home" and os.geteuid() == 0)
    if needs_namespace and not flags.private:
        return name, "skipped: it needs user namespaces"
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        if flags.private:
            subprocess.run(["mount", "-t", "tmpfs", "-o", "size=32m", "x", folder], check=True)
            stack.callback(subprocess.run, ["umount", "--lazy", folder])
        stack.enter_context(adopting_orphans())
        world = World(folder, stack.enter_context(FakeVendor()), verify=False, permissions="full")
        temp = folder / "t"
        temp.mkdir()
        world.env |= {"TMPDIR": str(temp), "OTTO_EMBEDDER": "off"}
        try:
            fault, _ = FAULTS[kind]
            trial = Trial(int(number or 0), has_own_disk=flags.private, max_commands=flags.commands)
            fault(world, random.Random(f"{flags.seed} {name}"), trial)
        except Exception as error:
            log = "".join(file.read_text()[-1500:] for file in world.home.glob("logs/errors.log"))
            return name, f"FAULT: {describe_failure(error)}\n{log}"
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
        os.execvp(
            "unshare", [*_IN_MOUNT_NAMESPACE, sys.executable, "-m", __package__, "--private", *sys.argv[1:]]
        )
    names = flags.trials or [f"{kind}:{n}" for kind, (_, trials) in FAULTS.items() for n in range(trials)]
    failed = 0
    with multiprocessing.get_context("fork").Pool(flags.jobs) as pool:
        for name, result in pool.imap_unordered(partial(run_trial, flags), names):
            print(name, result, flush=True)
            if result.startswith("FAULT"):
                failed += 1
    print(f"\n{len(names)} trials, {failed} failed")
    sys.exit(bool(failed))


if __name__ == "__main__":
    main()
