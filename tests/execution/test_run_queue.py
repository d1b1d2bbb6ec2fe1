"""Otto's own runs never overlap each other or the worker's commands."""

import asyncio
import random

import pytest

from otto.execution import run_queue
from otto.execution.run_queue import RunQueue
from tests.support.waiting import until


@pytest.fixture(autouse=True)
def no_settling(monkeypatch):
    monkeypatch.setattr(run_queue, "_SETTLE_SECONDS", 0)


class HeldRun:
    """A run that lasts until the test lets it end, and takes a moment to clean up."""

    def __init__(self, *, is_frozen=False):
        self.events = []
        self.may_end = asyncio.Event()
        self._is_frozen = is_frozen

    async def __call__(self, queued):
        queued.is_safe_from_edits = self._is_frozen
        self.events.append("began")
        try:
            await self.may_end.wait()
        finally:
            await asyncio.sleep(0.001)
            self.events.append("cleaned up")
        return "result"


async def test_a_run_gives_way_to_a_command_and_starts_again_after_it():
    queue, run = RunQueue(), HeldRun(is_frozen=True)
    task = asyncio.create_task(queue.run(run))
    await until(lambda: run.events)
    async with queue.worker_call(runs_code=True):
        run.events.append("command")
        await asyncio.sleep(0.01)
        run.events.append("command ended")
    run.may_end.set()
    assert await task == "result"
    assert run.events == ["began", "cleaned up", "command", "command ended", "began", "cleaned up"]


@pytest.mark.parametrize(("is_frozen", "starts"), [(True, 1), (False, 2)])
async def test_a_run_gives_way_to_an_edit_only_if_it_could_see_it(is_frozen, starts):
    queue, run = RunQueue(), HeldRun(is_frozen=is_frozen)
    task = asyncio.create_task(queue.run(run))
    await until(lambda: run.events)
    async with queue.worker_call(runs_code=False):
        pass
    run.may_end.set()
    await task
    assert run.events.count("began") == starts


async def test_a_cancelled_run_cleans_up_before_the_next_begins():
    queue, first, second = RunQueue(), HeldRun(), HeldRun()
    second.events = first.events
    second.may_end.set()
    tasks = [asyncio.create_task(queue.run(run)) for run in (first, second)]
    await until(lambda: first.events)
    tasks[0].cancel()
    assert await tasks[1] == "result" and tasks[0].cancelled()
    assert first.events == ["began", "cleaned up"] * 2


async def test_a_run_that_fails_raises_its_error_and_frees_the_queue():
    async def failing(queued):
        raise ValueError("no")

    queue, run = RunQueue(), HeldRun()
    run.may_end.set()
    with pytest.raises(ValueError, match="no"):
        await queue.run(failing)
    assert await queue.run(run) == "result"


@pytest.mark.parametrize("seed", range(10))
async def test_in_any_order_every_run_ends_and_none_overlaps_anything(seed):
    chance, queue, active, overlaps = random.Random(seed), RunQueue(), [], []

    async def pause():
        for _ in range(chance.randrange(12)):
            await asyncio.sleep(0)

    async def occupy(kind):
        active.append(kind)
        overlaps.append("run" in active and len(active) > 1)
        try:
            await pause()
        finally:
            await pause()
            active.remove(kind)
        return kind

    async def act(kind):
        for _ in range(chance.randrange(8)):
            await pause()
        if kind == "run":
            return await queue.run(lambda queued: guarded("run"))
        async with queue.worker_call(runs_code=True):
            return await occupy("command")

    async def guarded(kind):
        task = asyncio.ensure_future(occupy(kind))
        try:
            return await asyncio.shield(task)
        finally:
            await task

    kinds = [chance.choice(["run", "command"]) for _ in range(20)]
    assert await asyncio.gather(*map(act, kinds)) == kinds
    assert not any(overlaps)
