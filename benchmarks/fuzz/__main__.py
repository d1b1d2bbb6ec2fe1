"""Fuzzes each parser, and prints a table of the results.

Each parser runs in its own process, with a limit on memory and on the CPU time for one input.
"""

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
from benchmarks.fuzz.inputs import as_bytes, mutate, repeat_one_piece

MAX_CPU_SECONDS = 10
MAX_MEMORY_BYTES = 2 * 1024**3


class TooSlow(BaseException):
    """An input used too much CPU time. It is not an `Exception`, so that no parser can catch it."""


def all_targets(folder):
    """For each parser's name, a function that makes its `FuzzTarget`. A target may write in `folder`."""
    return vendor_streams.targets() | text_parsers.targets(folder) | imports_and_server.targets(folder)


def _raise_too_slow(*_):
    raise TooSlow(f"over {MAX_CPU_SECONDS} s of CPU time")


def _generate_inputs(target, flags, rng):
    yield from target.valid_inputs
    for _ in range(flags.cases):
        yield mutate(rng.choice(target.valid_inputs), target.valid_inputs, rng)
    yield from target.large_inputs(flags.size)
    for _ in range(flags.cases // 100):
        yield repeat_one_piece(rng.choice(target.valid_inputs), flags.size, rng)


def _is_refused(target, text, *, is_valid):
    """Parse one input under the CPU limit. Returns whether the parser refused it with a clear error."""
    signal.setitimer(signal.ITIMER_PROF, MAX_CPU_SECONDS)
    try:
        target.check(text)
    except target.expected_error as error:
        assert not is_valid, f"valid input was refused: {error}"
        assert 10 < len(str(error)) < 2000, f"no clear error: {str(error)[:200]}"
        return True
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    return False


def _error_location(error):
    """The error's type, and the last line of its traceback that is outside the standard library."""
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if frame.name != _raise_too_slow.__name__ and not frame.filename.startswith(sys.base_prefix)
    ]
    return f"{type(error).__name__} at {Path(frames[-1].filename).name}:{frames[-1].lineno}"


def fuzz(name, flags, folder):
    """Fuzz one parser, print its row of the table, and exit this process."""
    resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
    signal.signal(signal.SIGPROF, _raise_too_slow)
    target = all_targets(folder)[name]()
    count = refused = 0
    slowest = 0.0
    faults = {}
    for count, text in enumerate(_generate_inputs(target, flags, random.Random(f"{flags.seed} {name}")), 1):
        began = time.process_time()
        try:
            if _is_refused(target, text, is_valid=count <= len(target.valid_inputs)):
                refused += 1
        except (Exception, TooSlow) as error:
            description = f"{str(error)[:300]!a}, for input {count}: {text[:200]!a}"
            faults.setdefault(_error_location(error), description)
            if flags.keep:
                (flags.keep / f"{name}-{count}").write_bytes(as_bytes(text))
        slowest = max(slowest, time.process_time() - began)
    peak_megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    print(f"{name:<14}{count:>7}{refused:>9}{slowest:>10.2f} s{peak_megabytes:>7} MB{len(faults):>8}")
    for location, description in faults.items():
        print(f"  {location}: {description}")
    sys.exit(bool(faults))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parsers", nargs="*", help=f"of: {', '.join(all_targets(None))}")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--cases", type=int, default=1000, help="mutations for each parser")
    parser.add_argument("--size", type=int, default=400_000, help="characters in each large input")
    parser.add_argument("--keep", type=Path, help="save the inputs that fail in this folder")
    flags = parser.parse_args()
    print("parser         inputs  refused     slowest    memory  faults", flush=True)
    failed = False
    for name in flags.parsers or all_targets(None):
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
