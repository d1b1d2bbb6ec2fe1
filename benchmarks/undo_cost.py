"""Measures what recording for undo adds to a command in the Linux sandbox: `python -m
benchmarks.undo_cost`.

Each build runs alternately in a whole turn of Otto's, and in the same sandbox with nothing recorded.
"""

import argparse
import asyncio
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path
from shlex import quote

from otto.execution.sandbox.backends import find_backend
from otto.execution.sandbox.policy import SandboxPolicy
from otto.execution.sandbox.session import Sandbox
from tests.support.proof import bash
from tests.support.vendor import FakeVendor, Say
from tests.support.world import World

TARGET_BUILD_RATIO = 1.2
TARGET_WAIT_SECONDS = 1.0
PYTHON_MODULE = (
    "def total_{n}_{k}(rows):\n    return sum(row.price * {k} for row in rows if row.id != {n})\n\n"
)
TS_MODULE = (
    "export function total_{n}_{k}(rows: number[]): number {{\n  return rows.length * {k} + {n};\n}}\n"
)
# Each build writes one file for each source file, and Otto must record every one.
BUILDS = {
    "TypeScript's tsc": "tsc -p .",
    "Python's compileall": f"{quote(sys.executable)} -m compileall -q -f -b py",
    "cp -r, which only writes": "mkdir -p dist && cp -r py/. dist/",
}


def write_sources(root, count):
    for language, module in (("py", PYTHON_MODULE), ("ts", TS_MODULE)):
        for n in range(count):
            file = root / language / f"part{n // 50}" / f"module{n}.{language}"
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text("".join(module.format(n=n, k=k) for k in range(20)))
    (root / ".gitignore").write_text("dist/\n*.pyc\n")
    (root / "tsconfig.json").write_text(
        '{"compilerOptions": {"outDir": "dist", "rootDir": "ts"}, "include": ["ts"]}'
    )


def remove_build_output(root):
    shutil.rmtree(root / "dist", ignore_errors=True)
    for file in (root / "py").rglob("*.pyc"):
        file.unlink()


async def time_in_otto(world, session, command):
    """The seconds from the call's start until its result is logged, and the turn's last event."""
    times = {}

    def record_time(event):
        times[event["type"]] = time.perf_counter()
        assert event["type"] != "tool_result" or event["ok"], event["text"]

    world.vendor.script(bash(command, timeout=600), Say("Done."))
    end = await session.run("Build it.", record_time)
    return times["tool_result"] - times["tool_started"], end


async def time_unrecorded(executor, root, command):
    began = time.perf_counter()
    process = await executor.spawn(command, root)
    while await process.read():
        pass
    assert await process.wait() == 0
    return time.perf_counter() - began


async def measure_builds(world, count, rounds):
    """Print each build's times, and return how many times as long it takes when it is recorded."""
    root = world.workspace
    write_sources(root, count)
    sandbox = Sandbox(world.env, find_backend(world.env), lambda *ports: None)
    executor = sandbox.executor(SandboxPolicy((root,)))
    ratios = {}
    async with world.session(permissions="auto") as session:
        await time_in_otto(world, session, "touch first")
        await time_unrecorded(executor, root, "true")
        for name, command in BUILDS.items():
            if command.startswith("tsc") and not shutil.which("tsc"):
                print(f"{name}: not on PATH")
                continue
            # A "clean" build creates its output files. Building "again" overwrites them.
            labels = ("clean", "again")
            unrecorded_times = {label: [] for label in labels}
            recorded_times = {label: [] for label in labels}
            for _ in range(rounds):
                remove_build_output(root)
                for label in labels:
                    unrecorded_times[label].append(await time_unrecorded(executor, root, command))
                remove_build_output(root)
                for label in labels:
                    seconds, end = await time_in_otto(world, session, command)
                    assert label == "again" or end["files_changed"] == count, end
                    recorded_times[label].append(seconds)
            for label in labels:
                without = statistics.median(unrecorded_times[label])
                recorded = statistics.median(recorded_times[label])
                ratios[name, label] = recorded / without
                added_per_file = (recorded - without) / count * 1e6
                both = f"{recorded:.2f} s / {without:.2f} s"
                print(f"{name}, {label}: {recorded / without:.2f}x ({both}), +{added_per_file:.0f} µs a file")
    await sandbox.close()
    return ratios


async def time_first_command(world, count):
    """The seconds from opening a session among `count` files until its first command starts."""
    for n in range(count):
        folder = world.workspace / f"package{n // 2500}" / f"module{n // 50 % 50}"
        if n % 50 == 0:
            folder.mkdir(parents=True)
        (folder / f"file{n}.py").touch()
    world.vendor.script(bash("date +%s.%N > started"), Say("Done."))
    began = time.time()
    async with world.session(permissions="auto") as session:
        await session.run("Go.", lambda event: None)
    return float((world.workspace / "started").read_text()) - began


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--written", type=int, default=5000)
    parser.add_argument("--tree", type=int, default=500_000)
    parser.add_argument("--rounds", type=int, default=9)
    arguments = parser.parse_args()
    with FakeVendor() as vendor:
        with tempfile.TemporaryDirectory() as folder:
            world = World(Path(folder), vendor, verify=False, permissions="full").connect()
            ratios = await measure_builds(world, arguments.written, arguments.rounds)
        with tempfile.TemporaryDirectory() as folder:
            world = World(Path(folder), vendor, verify=False, permissions="full").connect()
            wait = await time_first_command(world, arguments.tree)
    print(f"From opening a session among {arguments.tree:,} files until its first command runs: {wait:.2f} s")
    build_ratios = [ratio for (name, _), ratio in ratios.items() if not name.startswith("cp")]
    print(f"The targets are {TARGET_BUILD_RATIO}x for a build, and {TARGET_WAIT_SECONDS:.0f} s.")
    return max(build_ratios) > TARGET_BUILD_RATIO or wait > TARGET_WAIT_SECONDS


if __name__ == "__main__":
    raise SystemExit(asyncio.run(main()))
