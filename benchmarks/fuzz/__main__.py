"""Each parser gets a process of its own, with a cap on its memory and on the CPU time of each input."""

import argparse
import multiprocessing
import random
import resource
import signal
import sys
import tempfile
import time
import traceback
from pathlib import Path

from benchmarks.fuzz import imports_and_server, text_parsers, vendor_streams
from benchmarks.fuzz.inputs import mutated, stretched

CPU_SECONDS = 10
MEMORY_BYTES = 2 * 1024**3


class TooSlow(BaseException):
    pass


def targets(folder):
    return {
        name: make
        for module in (vendor_streams, text_parsers, imports_and_server)
        for name, make in module.targets(folder)
    }


def _too_slow(*_):
    raise TooSlow(f"over {CPU_SECONDS} s of CPU time")


def _inputs(target, flags, rng):
    yield from target.valid
    yield from (mutated(rng.choice(target.valid), target.valid, rng) for _ in range(flags.cases))
    yield from target.built(flags.size)
    yield from (stretched(rng.choice(target.valid), flags.size, rng) for _ in range(flags.cases // 100))


def fuzz(name, flags, folder):
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    signal.signal(signal.SIGPROF, _too_slow)
    target = targets(folder)[name]()
    count, refused, slowest, faults = 0, 0, 0.0, {}
    for count, text in enumerate(_inputs(target, flags, random.Random(f"{flags.seed} {name}")), 1):
        began = time.process_time()
        try:
            signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
            try:
                target.read(text)
            except target.clear as error:
                refused += 1
                assert count > len(target.valid), f"valid input was refused: {error}"
                assert 10 < len(str(error)) < 2000, f"no clear error: {str(error)[:200]}"
            finally:
                signal.setitimer(signal.ITIMER_PROF, 0)
        except (Exception, TooSlow) as error:
            frames = traceback.extract_tb(error.__traceback__)
            last = [
                f for f in frames if f.name != "_too_slow" and not f.filename.startswith(sys.base_prefix)
            ][-1]
            where = f"{type(error).__name__} at {Path(last.filename).name}:{last.lineno}"
            faults.setdefault(where, f"{str(error)[:300]!a}, for input {count}: {text[:200]!a}")
            if flags.keep:
                (flags.keep / f"{name}-{count}").write_bytes(vendor_streams.as_bytes(text))
        slowest = max(slowest, time.process_time() - began)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    print(f"{name:<14}{count:>7}{refused:>9}{slowest:>10.2f} s{peak:>7} MB{len(faults):>8}")
    for where, fault in faults.items():
        print(f"  {where}: {fault}")
    sys.exit(bool(faults))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parsers", nargs="*", help=f"of: {', '.join(targets(None))}")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--cases", type=int, default=1000, help="mutations for each parser")
    parser.add_argument("--size", type=int, default=400_000, help="of the inputs built to be slow")
    parser.add_argument("--keep", type=Path, help="save the inputs that fail in this folder")
    flags = parser.parse_args()
    print("parser         inputs  refused     slowest    memory  faults", flush=True)
    failed = False
    for name in flags.parsers or targets(None):
        with tempfile.TemporaryDirectory() as folder:
            process = multiprocessing.get_context("fork").Process(
                target=fuzz, args=(name, flags, Path(folder))
            )
            process.start()
            process.join()
        if process.exitcode < 0:
            print(f"{name} died of signal {-process.exitcode}", flush=True)
        failed = failed or process.exitcode != 0
    sys.exit(failed)


if __name__ == "__main__":
    main()
