"""What undo costs a command in the Linux sandbox: `python -m benchmarks.undo_cost`.

Each build runs by turns in a whole turn of Otto's, and in the same sandbox with nothing recorded.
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

BUILD_TARGET, WAIT_TARGET = 1.2, 1.0
PYTHON_MODULE = (
    "def total_{n}_{k}(rows):\n    return sum(row.price * {k} for row in rows if row.id != {n})\n\n"
)
TS_MODULE = (
    "export function total_{n}_{k}(rows: number[]): number {{\n  return rows.length * {k} + {n};\n}}\n"
)
# Each writes one file for each source, none of which Otto may leave unkept.
BUILDS = {
    "TypeScript's tsc": "tsc -p .",
    "Python's compileall": f"{quote(sys.executable)} -m compileall -q -f -b py",
    "cp -r, which only writes": "mkdir -p dist && cp -r py/. dist/",
}


def write_sources(root, count):
    for folder, ending, module in (("py", "py", PYTHON_MODULE), ("ts", "ts", TS_MODULE)):
        for n in range(count):
            file = root / folder / f"part{n // 50}" / f"module{n}.{ending}"
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text("".join(module.format(n=n, k=k) for k in range(20)))
    (root / ".gitignore").write_text("dist/\n*.pyc\n")
    (root / "tsconfig.json").write_text(
        '{"compilerOptions": {"outDir": "dist", "rootDir": "ts"}, "include": ["ts"]}'
    )


def clean(root):
    shutil.rmtree(root / "dist", ignore_errors=True)
    for file in (root / "py").rglob("*.pyc"):
        file.unlink()


async def in_otto(world, session, command):
    """The seconds from the call's start until its result is logged, and the turn's last event."""
    times = {}

    def note(event):
        times[event["type"]] = time.perf_counter()
        assert event["type"] != "tool_result" or event["ok"], event["text"]

    world.vendor.script(bash(command, timeout=600), Say("Done."))
    end = await session.run("Build it.", note)
    return times["tool_result"] - times["tool_started"], end


async def unrecorded(executor, root, command):
    began = time.perf_counter()
    process = await executor.spawn(command, root)
    while await process.read():
        pass
    assert await process.wait() == 0
    return time.perf_counter() - began


async def builds(world, count, rounds):
    root = world.workspace
    write_sources(root, count)
    sandbox = Sandbox(world.env, find_backend(world.env), lambda *ports: None)
    bare, ratios = sandbox.executor(SandboxPolicy((root,))), {}
    async with world.session(permissions="auto") as session:
        await in_otto(world, session, "touch first")
        await unrecorded(bare, root, "true")
        for name, command in BUILDS.items():
            if command.startswith("tsc") and not shutil.which("tsc"):
                print(f"{name}: not on PATH")
                continue
            times = {"clean": ([], []), "again": ([], [])}
            for _ in range(rounds):
                clean(root)
                for state in times.values():
                    state[0].append(await unrecorded(bare, root, command))
                clean(root)
                for label, state in times.items():
                    seconds, end = await in_otto(world, session, command)
                    assert label == "again" or end["files_changed"] == count, end
                    state[1].append(seconds)
            for label, state in times.items():
                without, recorded = map(statistics.median, state)
                ratios[name, label] = recorded / without
                each = (recorded - without) / count * 1e6
                both = f"{recorded:.2f} s / {without:.2f} s"
                print(f"{name}, {label}: {recorded / without:.2f}x ({both}), +{each:.0f} µs a file")
    await sandbox.close()
    return ratios


async def first_command(world, count):
    """The seconds from the model's call until its command has started, in a new session."""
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
            ratios = await builds(
                World(Path(folder), vendor, verify=False, permissions="full").connect(),
                arguments.written,
                arguments.rounds,
            )
        with tempfile.TemporaryDirectory() as folder:
            wait = await first_command(
                World(Path(folder), vendor, verify=False, permissions="full").connect(), arguments.tree
            )
    print(f"From opening a session among {arguments.tree:,} files until its first command runs: {wait:.2f} s")
    real = [ratio for (name, _), ratio in ratios.items() if not name.startswith("cp")]
    print(f"The targets are {BUILD_TARGET}x for a build, and {WAIT_TARGET:.0f} s.")
    return max(real) > BUILD_TARGET or wait > WAIT_TARGET


if __name__ == "__main__":
    raise SystemExit(asyncio.run(main()))
