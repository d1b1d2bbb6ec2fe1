"""Trials on a Dask cluster. Each worker needs this same Otto, and keys of its own."""

import uuid
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any

from otto.core.errors import ConfigError
from otto.core.text import one_line
from otto.evals.plan import code_digest
from otto.evals.trial import TrialResult, TrialSpec, broken, run_trial
from otto.runtime import event_loop

CONNECT_SECONDS = 30


@asynccontextmanager
async def on_cluster(
    address: str, jobs: int
) -> AsyncIterator[tuple[Callable[[TrialSpec, int], Awaitable[TrialResult]], int]]:
    """How to play a trial, and how many at once: one for each of the cluster's threads, or `jobs`."""
    try:
        import distributed
    except ImportError:
        raise ConfigError("--scheduler needs Dask. Install Otto's `cluster` extra.") from None
    try:
        client: Any = await distributed.Client(  # type: ignore[no-untyped-call]
            address, asynchronous=True, timeout=CONNECT_SECONDS, set_as_default=False
        )
    except (OSError, ValueError) as error:
        cause = one_line(str(error), 120)
        raise ConfigError(f"No Dask scheduler answers at {one_line(address)} ({cause}). Check it.") from None
    code = code_digest()

    async def play(job: TrialSpec, slot: int) -> TrialResult:
        # The scheduler gives a trial whose worker died to another, a few times.
        future = client.submit(_on_worker, job, slot, code, key=f"otto-trial-{uuid.uuid4().hex}")
        try:
            done: TrialResult = await future
        except Exception as error:
            if client.status != "running" or isinstance(error, distributed.client.FutureCancelledError):
                raise ConfigError("The scheduler has gone. The same command goes on from here.") from None
            return broken(job, f"The cluster couldn't run it. {type(error).__name__}: {error}")
        return done

    async with client:
        if not (threads := sum((await client.nthreads()).values())):
            raise ConfigError(f"The cluster has no workers. Start some: dask worker {one_line(address)}")
        yield play, jobs if jobs > 1 else threads


def _on_worker(job: TrialSpec, slot: int, code: str) -> TrialResult:
    if code != code_digest():
        return broken(job, "The worker has another Otto than this one. Install the same there.")
    return event_loop.run(run_trial(job, slot))
