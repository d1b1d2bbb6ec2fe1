"""Running trials on a real Dask cluster on this machine."""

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


def start_dask(stack, world, command, *arguments):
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


def scheduler_address(file):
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
    file, dashboard = tmp_path / "scheduler.json", ("--dashboard-address", "127.0.0.1:0")
    with ExitStack() as stack:
        start_dask(stack, world, "scheduler", "--port", "0", "--scheduler-file", file, *dashboard)
        await until(lambda: scheduler_address(file))
        options = {"scheduler": scheduler_address(file), "model": "anthropic:claude-sonnet-5-5"}
        with pytest.raises(ConfigError, match="no workers"):
            await evaluate(world, MakeFilesBenchmark(), **options)
        worker = ("worker", scheduler_address(file), "--no-nanny", "--nthreads", "1", *dashboard)
        first_worker = start_dask(stack, world, *worker)

        async def evaluate_once_a_worker_joins():
            while True:
                try:
                    return await evaluate(world, MakeFilesBenchmark(("a", "b", "c")), **options)
                except ConfigError as error:
                    assert "no workers" in str(error) and first_worker.poll() is None
                    await asyncio.sleep(0.3)

        run = asyncio.create_task(evaluate_once_a_worker_joins())
        await until(lambda: world.vendor.requests or run.done(), timeout=120)
        first_worker.kill()
        stuck.clear()
        start_dask(stack, world, *worker)
        report = await run
    assert (report["passed"], report["total"], len(world.vendor.requests)) == (3, 3, 7)
