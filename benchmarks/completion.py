"""Completing an @ on 100,000 files: python -m benchmarks.completion"""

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

FILES, ROUNDS, SHOWN = 100_000, 7, 50
WORDS = "core test util model view server client parser widget config index router store query cache".split()  # noqa: SIM905
USUAL = ("", "c", "parser", "widget_cache", "srvcli", "core/ut/mod", "zzz", "qqqqqq", "eeeeeeeeeeeeeeee")
# Every path follows these to the last letter, and then fails or matches only as scattered letters.
WORST = (
    "a" * (MAX_FUZZY_BYTES - 1) + "d",
    "a" * (MAX_FUZZY_BYTES - 2) + "ba",
    "a" * 300 + "b",
    "aaaaad",
    "aaaaab",
)


def project():
    pick = random.Random(1).choice
    folders = ["/".join(pick(WORDS) for _ in range(pick((3, 4, 5, 6)))) for _ in range(FILES // 12)]
    return [f"{pick(folders)}/{pick(WORDS)}_{pick(WORDS)}{number}.py" for number in range(FILES)]


def scan(files, typed):
    """The plain way, to compare with."""
    return [path for path in files if (rest := iter(path)) and all(letter in rest for letter in typed)]


def timed(job, *arguments):
    began = time.perf_counter()
    job(*arguments)
    return (time.perf_counter() - began) * 1000


def report(title, index, files, queries):
    times = {q: statistics.median(timed(index.match, q, SHOWN) for _ in range(ROUNDS)) for q in queries}
    slowest = max(times, key=times.get)
    print(
        f"{title}: median {statistics.median(times.values()):.1f} ms, slowest {times[slowest]:.1f} ms "
        f"({slowest[:40]!r}), for which a plain scan takes {timed(scan, files, slowest):.0f} ms"
    )


def plant(root, files):
    for folder in {path.rpartition("/")[0] for path in files}:
        (root / folder).mkdir(parents=True, exist_ok=True)
    for path in files:
        os.close(os.open(root / path, os.O_CREAT))


async def main():
    with tempfile.TemporaryDirectory() as folder:
        files, executor = project(), HostExecutor(os.environ)
        plant(Path(folder), files)
        index = PathIndex(Workspace(Path(folder)), executor)
        began = time.perf_counter()
        await index.refresh()
        print(f"The first refresh: {time.perf_counter() - began:.1f} s")
        await executor.close()
        assert index.match(files[-1], 1) == files[-1:]
        report("A project", index, files, USUAL)
    alike = [f"d/{'a' * 10}/d{'a' * 40}{number}b" for number in range(FILES)]
    index.set_files(alike)
    report("Paths that all nearly match", index, alike, WORST)


if __name__ == "__main__":
    asyncio.run(main())
