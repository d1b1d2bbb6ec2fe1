"""Kills Otto in each phase of its work, and prints a table of the results. Linux only.

The seed and a trial's name decide what the trial does. Only the scheduling of processes varies.
"""

import argparse
import multiprocessing
import random
import sys
import tempfile
from collections import Counter
from functools import partial
from pathlib import Path

from benchmarks.kill import stores, turns
from benchmarks.kill.checks import describe_failure
from benchmarks.kill.trial import KillResult, adopting_orphans
from tests.support.vendor import FakeVendor
from tests.support.world import World

# For each phase: the function that runs a trial, and how many of every ten kills it gets.
PHASES = {
    "turn": (turns.kill_in_turn, 6),
    "compaction": (turns.kill_in_compaction, 1),
    "import": (stores.kill_in_import, 1),
    "undo": (stores.kill_in_undo, 1),
    "migration": (stores.kill_in_migration, 1),
}


def run_trial(seed, name):
    """Run the trial with a name such as "undo:3". Returns that name and a `KillResult`."""
    phase, _, number = name.partition(":")
    with tempfile.TemporaryDirectory() as folder, FakeVendor() as vendor, adopting_orphans():
        world = World(Path(folder), vendor, verify=False, permissions="full")
        temp = Path(folder, "t")
        temp.mkdir()
        world.env |= {"TMPDIR": str(temp), "OTTO_EMBEDDER": "off"}
        try:
            kill, _ = PHASES[phase]
            return name, kill(world, random.Random(f"{seed} {name}"), int(number))
        except Exception as error:
            return name, KillResult(failure=describe_failure(error))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trials", nargs="*", metavar="PHASE:NUMBER", help="only these, such as undo:3")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--jobs", type=int, default=2)
    flags = parser.parse_args()
    names = flags.trials or [
        f"{phase}:{n}" for phase, (_, share) in PHASES.items() for n in range(flags.kills * share // 10)
    ]
    kills, inside, faults = Counter(), Counter(), Counter()
    with multiprocessing.get_context("fork").Pool(flags.jobs) as pool:
        for name, result in pool.imap_unordered(partial(run_trial, flags.seed), names):
            phase = name.partition(":")[0]
            kills[phase] += 1
            outcome = "outside"
            if result.failure:
                faults[phase] += 1
                outcome = f"FAULT: {result.failure}"
            elif result.inside_phase:
                inside[phase] += 1
                outcome = "inside"
            print(name, outcome, result.variant, flush=True)
    print("\nphase        kills  in phase  faults")
    for phase in kills:
        print(f"{phase:<12}{kills[phase]:>6}{inside[phase]:>10}{faults[phase]:>8}")
    sys.exit(any(faults.values()))


if __name__ == "__main__":
    main()
