"""Times the completion of an @path among 100,000 files: `python -m benchmarks.completion`."""

import argparse
import asyncio
import os
import random
import statistics
import tempfile
import time
from pathlib import Path

from otto.execution.host import HostExecutor
from otto.files.path_completion import MAX_FUZZY_BYTES, PathIndex
from otto.files.workspace import Workspace

ROUNDS = 7
MAX_COMPLETIONS = 50
WORDS = "core test util model view server client parser widget config index router store query cache".split()  # noqa: SIM905
USUAL_QUERIES = (
    "",
    "c",
    "parser",
    "widget_cache",
    "srvcli",
    "core/ut/mod",
    "zzz",
    "qqqqqq",
    "eeeeeeeeeeeeeeee",
)
# Every path of the second test matches these up to their last letters, so none can be rejected early.
WORST_QUERIES = (
    "a" * (MAX_FUZZY_BYTES - 1) + "d",
    "a" * (MAX_FUZZY_BYTES - 2) + "ba",
    "a" * 300 + "b",
    "aaaaad",
    "aaaaab",
)


def project_paths(count):
    """Paths like those of a real project, with about twelve files in each folder."""
    pick = random.Random(1).choice
    folders = ["/".join(pick(WORDS) for _ in range(pick((3, 4, 5, 6)))) for _ in range(count // 12 or 1)]
    return [f"{pick(folders)}/{pick(WORDS)}_{pick(WORDS)}{number}.py" for number in range(count)]


def plain_scan(files, typed):
    """The baseline: check every path for the typed letters, in order."""
    matches = []
    for path in files:
        remaining = iter(path)
        if all(letter in remaining for letter in typed):
            matches.append(path)
    return matches


def milliseconds(job, *arguments):
    began = time.perf_counter()
    job(*arguments)
    return (time.perf_counter() - began) * 1000


def report(title, index, files, queries):
    times = {
        query: statistics.median(milliseconds(index.match, query, MAX_COMPLETIONS) for _ in range(ROUNDS))
        for query in queries
    }
    slowest = max(times, key=times.get)
    print(
        f"{title}: median {statistics.median(times.values()):.1f} ms, slowest {times[slowest]:.1f} ms "
        f"({slowest[:40]!r}), for which a plain scan takes {milliseconds(plain_scan, files, slowest):.0f} ms"
    )


def create_files(root, files):
    for folder in {path.rpartition("/")[0] for path in files}:
        (root / folder).mkdir(parents=True, exist_ok=True)
    for path in files:
        os.close(os.open(root / path, os.O_CREAT))


async def main(count):
    with tempfile.TemporaryDirectory() as folder:
        files = project_paths(count)
        executor = HostExecutor(os.environ)
        create_files(Path(folder), files)
        index = PathIndex(Workspace(Path(folder)), executor)
        began = time.perf_counter()
        await index.refresh()
        print(f"The first refresh: {time.perf_counter() - began:.1f} s")
        await executor.close()
        assert index.match(files[-1], 1) == files[-1:]
        report("A project", index, files, USUAL_QUERIES)
    similar_paths = [f"d/{'a' * 10}/d{'a' * 40}{number}b" for number in range(count)]
    index.set_files(similar_paths)
    report("Paths that all nearly match", index, similar_paths, WORST_QUERIES)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=100_000)
    asyncio.run(main(parser.parse_args().files))
