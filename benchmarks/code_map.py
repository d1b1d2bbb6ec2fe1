"""Times `code_map` and `rag` on a tree of real Python, against ripgrep: `python -m benchmarks.code_map`."""

import argparse
import asyncio
import shutil
import statistics
import subprocess
import sysconfig
import tempfile
import time
from functools import partial
from itertools import cycle, islice
from pathlib import Path

from tests.code.code_tools import CodeTools

TARGET_SECONDS = 0.2
# A tool's answer contains this while its index is still being built.
MAP_UNFINISHED = "Time ran out"
RAG_UNFINISHED = "Not indexed yet"
WARM_RUNS = 7
# The action, name and path of each call of `code_map`.
QUESTIONS = [
    ("define", "ArgumentParser.parse_args", ""),
    ("define", "close", ""),
    ("define", "ArgumentPraser", ""),
    ("uses", "namedtuple", ""),
    ("uses", "self", ""),
    ("uses", "Thread.join", ""),
    ("imports", "os", ""),
    ("imports", "", "copy0/textwrap.py"),
    ("outline", "", ""),
    ("outline", "", "copy0/argparse.py"),
]
QUERIES = ["parse http header", "where is a temporary file removed", "retry after a timeout error"]


def build_tree(root, count):
    """Copy the standard library, without its tests, until there are `count` files. Returns their size."""
    library = Path(sysconfig.get_path("stdlib"))
    names = sorted(path.relative_to(library) for path in library.rglob("*.py"))
    names = [name for name in names if not {"site-packages", "test", "tests", "idle_test"} & {*name.parts}]
    for index, name in enumerate(islice(cycle(names), count)):
        copy = root / f"copy{index // len(names)}" / name
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(library / name, copy)
    # A small tree must still have the files that `QUESTIONS` name.
    for name in ("textwrap.py", "argparse.py"):
        shutil.copyfile(library / name, root / "copy0" / name)
    (root / ".gitignore").write_text("".join(f"*.ext{n}\n/made{n}/\n" for n in range(40)))
    return sum(path.stat().st_size for path in root.rglob("*.py"))


async def timed(call):
    began = time.perf_counter()
    text = await call
    return time.perf_counter() - began, text


async def time_until_complete(ask, unfinished_text):
    """Ask until the answer is complete. Returns the seconds to the first answer, and to the complete one."""
    first, text = await timed(ask())
    whole = first
    while unfinished_text in text:
        seconds, text = await timed(ask())
        whole += seconds
    return first, whole


async def median_seconds(ask):
    return statistics.median([(await timed(ask()))[0] for _ in range(WARM_RUNS)])


async def measure(label, ask, ripgrep_seconds, unfinished_text=MAP_UNFINISHED):
    """Print a question's row of the table, and return its time once the index is warm."""
    first, whole = await time_until_complete(ask, unfinished_text)
    began = time.process_time()
    warm = await median_seconds(ask)
    cpu = (time.process_time() - began) / WARM_RUNS
    print(
        f"{label:<40}{first:>7.2f} s{whole:>7.2f} s"
        f"{warm * 1000:>7.0f} ms{cpu * 1000:>7.0f} ms{warm / ripgrep_seconds:>7.1f}x",
        flush=True,
    )
    return warm


async def main(folder, count, with_rag):
    tools = CodeTools(folder / "work", folder / "cache")
    size = build_tree(tools.root, count)

    async def ripgrep():
        command = ["rg", "--count", "--word-regexp", "namedtuple", "."]
        subprocess.run(command, cwd=tools.root, check=True, stdout=subprocess.DEVNULL)

    def edit_and_ask():
        tools.put({"copy0/new.py": f"def fresh(): return {time.time_ns()}\n"})
        return tools.map("define", "fresh")

    baseline = await median_seconds(ripgrep)
    print(f"{count:,} files, {size / 1e6:.0f} MB. ripgrep finds a word in {baseline * 1000:.0f} ms.")
    print(f"{'':<40}{'first':>9}{'whole':>9}{'warm':>10}{'its CPU':>10}{'/ rg':>8}")
    warm_times = []
    try:
        for action, name, path in QUESTIONS:
            ask = partial(tools.map, action, name, path=path)
            warm_times.append(await measure(f"{action} {name or path or '.'}", ask, baseline))
        warm_times.append(await measure("define, after each edit", edit_and_ask, baseline))
        # This drops what the session holds in memory. Only the index on disk remains.
        await tools.kept.close()
        await measure("define close, in a new session", partial(tools.map, "define", "close"), baseline)
        if with_rag:
            for query in QUERIES:
                await measure(f"rag {query}", partial(tools.rag, query), baseline, RAG_UNFINISHED)
    finally:
        await tools.kept.close()
    print({file.name[:4]: f"{file.stat().st_size / 1e6:.0f} MB" for file in tools.cache.rglob("*.db")})
    return int(max(warm_times) > TARGET_SECONDS)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=5000)
    parser.add_argument("--no-rag", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        raise SystemExit(asyncio.run(main(Path(folder).resolve(), options.files, not options.no_rag)))
