"""`code_map` and `rag` on a tree of real Python, against ripgrep: `python -m benchmarks.code_map`."""

import argparse
import asyncio
import shutil
import statistics
import subprocess
import sysconfig
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

from tests.code.code_tools import CodeTools

TARGET_SECONDS = 0.2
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


def build(root, count):
    """The standard library without its tests, copied until there are enough files."""
    library = Path(sysconfig.get_path("stdlib"))
    names = sorted(path.relative_to(library) for path in library.rglob("*.py"))
    names = [name for name in names if not {"site-packages", "test", "tests", "idle_test"} & {*name.parts}]
    for n, name in enumerate(islice(cycle(names), count)):
        (copy := root / f"copy{n // len(names)}" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(library / name, copy)
    (root / ".gitignore").write_text("".join(f"*.ext{n}\n/made{n}/\n" for n in range(40)))
    return sum(path.stat().st_size for path in root.rglob("*.py"))


async def timed(call):
    began = time.perf_counter()
    text = await call
    return time.perf_counter() - began, text


async def settle(ask, unfinished):
    """The seconds to the first answer, and to a whole one."""
    first, text = await timed(ask())
    whole = first
    while unfinished in text:
        seconds, text = await timed(ask())
        whole += seconds
    return first, whole


async def measure(code_tools, label, ask, unfinished, base):
    first, whole = await settle(ask, unfinished)
    began = time.process_time()
    warm = statistics.median([(await timed(ask()))[0] for _ in range(7)])
    cpu = (time.process_time() - began) / 7
    print(
        f"{label:<40}{first:>7.2f} s{whole:>7.2f} s"
        f"{warm * 1000:>7.0f} ms{cpu * 1000:>7.0f} ms{warm / base:>7.1f}x",
        flush=True,
    )
    return warm


async def main(folder, count, rag):
    code_tools = CodeTools(folder / "work", folder / "cache")
    size = build(code_tools.root, count)
    command = ["rg", "--count", "--word-regexp", "namedtuple", "."]

    async def ripgrep():
        subprocess.run(command, cwd=code_tools.root, check=True, stdout=subprocess.DEVNULL)

    base = statistics.median([(await timed(ripgrep()))[0] for _ in range(7)])
    print(f"{count:,} files, {size / 1e6:.0f} MB. ripgrep finds a word in {base * 1000:.0f} ms.")
    print(f"{'':<40}{'first':>9}{'whole':>9}{'warm':>10}{'its CPU':>10}{'/ rg':>8}")
    warm = []
    try:
        for action, name, path in QUESTIONS:

            def ask(action=action, name=name, path=path):
                return code_tools.map(action, name, path=path)

            warm.append(
                await measure(code_tools, f"{action} {name or path or '.'}", ask, "Time ran out", base)
            )

        def edited():
            code_tools.put({"copy0/new.py": f"def fresh(): return {time.time_ns()}\n"})
            return code_tools.map("define", "fresh")

        warm.append(await measure(code_tools, "define, after each edit", edited, "Time ran out", base))
        await code_tools.kept.close()
        await measure(
            code_tools,
            "define close, in a new session",
            lambda: code_tools.map("define", "close"),
            "Time ran out",
            base,
        )
        for query in QUERIES * rag:
            await measure(
                code_tools, f"rag {query}", lambda query=query: code_tools.rag(query), "Not indexed yet", base
            )
    finally:
        await code_tools.kept.close()
    print({file.name[:4]: f"{file.stat().st_size / 1e6:.0f} MB" for file in code_tools.cache.rglob("*.db")})
    return int(max(warm) > TARGET_SECONDS)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=5000)
    parser.add_argument("--no-rag", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        raise SystemExit(asyncio.run(main(Path(folder).resolve(), options.files, not options.no_rag)))
