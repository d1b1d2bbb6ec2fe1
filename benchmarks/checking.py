"""Measures the time that checking adds after the answer: `python -m benchmarks.checking`.

Each figure is the time from the answer to the receipt, as a multiple of one plain run of the suite. The
worker fixes one failing test, and the judge answers at once.
"""

import argparse
import asyncio
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from tests.support.projects import create_project
from tests.support.proof import Proof, bash, believing_judge, criteria, criterion, edit
from tests.support.vendor import FakeVendor, Say
from tests.support.world import World

TARGET_RATIO = 1.2
TESTS_PER_FILE = 20
# How many times as long as the suite the model takes in all, between its first edit and its answer.
THINKING = {"a model that thinks": 2.0, "an instant model": 0.0}


def python_project(count):
    """The files of a project whose tests each compute for a few milliseconds."""
    files = {"pytest.ini": "[pytest]\npythonpath = .\n"}
    for name in ("first", "second"):
        files[f"{name}.py"] = "def add(a, b):\n    return a - b\n"
        files[f"tests/test_{name}.py"] = (
            f"import {name}\n\ndef test_add():\n    assert {name}.add(2, 3) == 5\n"
        )
    for number in range(count):
        path = f"tests/test_part{number // TESTS_PER_FILE}.py"
        files[path] = files.get(path, "") + f"def test_{number}():\n    assert sum(range(10**6)) > {number}\n"
    return files


def node_project(count):
    opening = 'const assert = require("node:assert");\nconst { test } = require("node:test");\n'
    files = {"package.json": '{"name": "sums", "scripts": {"test": "node --test"}}\n'}
    for name in ("first", "second"):
        files[f"{name}.js"] = "exports.add = (a, b) => a - b;\n"
        check = f'assert.equal(require("./{name}.js").add(2, 3), 5)'
        files[f"{name}.test.js"] = f'{opening}test("adds", () => {check});\n'
    for number in range(count):
        path = f"part{number // TESTS_PER_FILE}.test.js"
        body = f"let sum = 0; for (let n = 0; n < 1e7; n++) sum += n; assert.ok(sum > {number});"
        files[path] = files.get(path, opening) + f'test("sum {number}", () => {{ {body} }});\n'
    return files


# For each runner: the project, the command that runs its tests, and the suffix of its source files.
RUNNERS = {"pytest": (python_project, "python -m pytest -q", "py"), "node": (node_project, "npm test", "js")}


def time_suite(world, command):
    began = time.perf_counter()
    subprocess.run(command, shell=True, cwd=world.workspace, env=world.env, capture_output=True, check=False)
    return time.perf_counter() - began


async def time_checking(world, session, source, command, thinking_seconds):
    """The seconds from the answer to the receipt, in a turn that fixes the file `source`."""
    times = {}

    def record_time(event):
        times[event["type"] if event["type"] != "call_ended" else event["job"]] = time.perf_counter()

    later_steps = [bash(f"{command} | tail -3"), Say("Fixed.")]

    def reply_after_thinking(request):
        time.sleep(thinking_seconds / 2)
        return later_steps.pop(0)

    world.vendor.script(edit(source, "a - b", "a + b"))
    world.vendor.respond = reply_after_thinking
    end = await session.run(f"Fix {source}.", record_time)
    assert end["status"] == "verified" and len(end["tests"]["fixed"]) == 1, end
    return times["turn_end"] - times["work"]


async def measure(runner, count, thinking, *, mounts):
    """The suite's seconds, and the ratios of a session's first and second turns."""
    project, command, suffix = RUNNERS[runner]
    with FakeVendor() as vendor, tempfile.TemporaryDirectory() as folder:
        world = World(Path(folder), vendor, permissions="auto" if mounts else "full").connect()
        if not mounts:
            (world.home / "config.toml").write_text('sandbox = "off"\n')
        create_project(world, project(count))
        Proof(world, criteria(criterion("fixed", "add adds")), believing_judge())
        time_suite(world, command)
        suite = time_suite(world, command)
        async with world.session() as session:
            seconds = [
                await time_checking(world, session, f"{name}.{suffix}", command, thinking * suite)
                for name in ("first", "second")
            ]
        suite = (suite + time_suite(world, command)) / 2
    return suite, seconds[0] / suite, seconds[1] / suite


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tests", type=int, nargs="+", default=[20, 400])
    parser.add_argument("--runner", choices=RUNNERS, nargs="+", default=list(RUNNERS))
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    worst = 0
    cases = [
        (runner, count, mounts, model)
        for runner in arguments.runner
        for count in arguments.tests
        for mounts in (True, False)
        for model in THINKING
    ]
    for runner, count, mounts, model in cases:
        rounds = [
            await measure(runner, count, THINKING[model], mounts=mounts) for _ in range(arguments.rounds)
        ]
        suite, first, second = map(statistics.median, zip(*rounds, strict=True))
        views = "mounts" if mounts else "no mounts"
        print(
            f"{runner}, {count} tests in {suite:.1f} s, {views}, {model}: "
            f"{first:.2f}x in the first turn, {second:.2f}x in the second",
            flush=True,
        )
        worst = max(worst, first, second)
    print(f"The target is {TARGET_RATIO}x.")
    return worst > TARGET_RATIO


if __name__ == "__main__":
    raise SystemExit(asyncio.run(main()))
