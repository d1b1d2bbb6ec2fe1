"""Linux only. A trial is decided by the seed and its number, up to how the processes are scheduled."""

import argparse
import multiprocessing
import random
import sys
import tempfile
import traceback
from collections import Counter
from functools import partial
from pathlib import Path

from benchmarks.kill import stores, turns
from benchmarks.kill.checks import adopting_orphans
from tests.support.vendor import FakeVendor
from tests.support.world import World

# Each phase's scene, and its share of ten kills.
PHASES = {
    "turn": (turns.turn, 6),
    "compaction": (turns.compaction, 1),
    "import": (stores.importing, 1),
    "undo": (stores.undo, 1),
    "migration": (stores.migration, 1),
}


def trial(seed, name):
    phase, _, number = name.partition(":")
    with tempfile.TemporaryDirectory() as folder, FakeVendor() as vendor, adopting_orphans():
        world = World(Path(folder), vendor, verify=False, permissions="full")
        (temp := Path(folder, "t")).mkdir()
        world.env |= {"TMPDIR": str(temp), "OTTO_EMBEDDER": "off"}
        try:
            return name, *PHASES[phase][0](world, random.Random(f"{seed} {name}"), int(number)), ""
        except Exception as error:
            return (
                name,
                "",
                False,
                str(error) if type(error) is AssertionError and str(error) else traceback.format_exc(),
            )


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
        for name, variant, hit, fault in pool.imap_unordered(partial(trial, flags.seed), names):
            phase = name.partition(":")[0]
            kills[phase] += 1
            inside[phase] += hit
            faults[phase] += bool(fault)
            print(name, f"FAULT: {fault}" if fault else "inside" if hit else "outside", variant, flush=True)
    print("\nphase        kills  in phase  faults")
    for phase in kills:
        print(f"{phase:<12}{kills[phase]:>6}{inside[phase]:>10}{faults[phase]:>8}")
    sys.exit(any(faults.values()))


if __name__ == "__main__":
    main()
