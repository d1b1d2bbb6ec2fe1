import asyncio
import json
import subprocess
import sys
import threading
from contextlib import ExitStack
from pathlib import Path

import pytest

from otto.core.errors import ConfigError
from tests.support.evaluating import MakeFilesBenchmark, evaluate, makes_the_file
from tests.support.vendor import Silence
from tests.support.waiting import until


def dask(stack, world, command, *arguments):
    process = subprocess.Popen(
        [
            sys.executable,
            "-m",
            f"distributed.cli.dask_{command}",
            "--host",
            "127.0.0.1",
            "--no-dashboard",
            *arguments,
        ],
        env=world.env | {"PYTHONPATH": str(Path(__file__).parents[2])},
        cwd=world.workspace,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    stack.callback(process.wait)
    stack.callback(process.kill)
    return process


def address_in(file):
    try:
        return json.loads(file.read_text())["address"]
    except (OSError, ValueError):
        return None


@pytest.mark.slow
@pytest.mark.timeout(300)
@pytest.mark.no_verify
async def test_a_killed_workers_trial_is_run_by_another(world, tmp_path):
    world.connect("anthropic").vendor.respond = lambda request: (
        Silence() if stuck.is_set() else makes_the_file(request)
    )
    (stuck := threading.Event()).set()
    file, own = tmp_path / "scheduler.json", ("--dashboard-address", "127.0.0.1:0")
    with ExitStack() as stack:
        dask(stack, world, "scheduler", "--port", "0", "--scheduler-file", file, *own)
        await until(lambda: address_in(file))
        choices = {"scheduler": address_in(file), "model": "anthropic:claude-sonnet-5-5"}
        with pytest.raises(ConfigError, match="no workers"):
            await evaluate(world, MakeFilesBenchmark(), **choices)
        worker = ("worker", address_in(file), "--no-nanny", "--nthreads", "1", *own)
        doomed = dask(stack, world, *worker)

        async def once_it_has_joined():
            while True:
                try:
                    return await evaluate(world, MakeFilesBenchmark(("a", "b", "c")), **choices)
                except ConfigError as error:
                    assert "no workers" in str(error) and doomed.poll() is None
                    await asyncio.sleep(0.3)

        run = asyncio.create_task(once_it_has_joined())
        await until(lambda: world.vendor.requests or run.done(), timeout=120)
        doomed.kill()
        stuck.clear()
        dask(stack, world, *worker)
        report = await run
    assert (report["passed"], report["total"], len(world.vendor.requests)) == (3, 3, 7)
