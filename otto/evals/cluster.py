"""Running trials on a Dask cluster. Each Dask worker needs the same version of Otto, and its own API keys."""

import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from otto.core.errors import ConfigError
from otto.core.text import one_line
from otto.evals.plan import agent_code_digest
from otto.evals.trial import TrialFunction, TrialResult, TrialSpec, harness_failure, run_trial
from otto.runtime import event_loop

CONNECT_SECONDS = 30


@asynccontextmanager
async def connect_to_cluster(address: str, jobs: int) -> AsyncIterator[tuple[TrialFunction, int]]:
    """Yield a function that runs a trial on the cluster, and how many trials to run at once.

    That number is `jobs` if it is over 1, and otherwise the number of the cluster's threads.
    """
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
        raise ConfigError(
            f"No Dask scheduler answers at {one_line(address)} ({cause}). Check the address."
        ) from None
    code_digest = agent_code_digest()

    async def run_on_cluster(spec: TrialSpec, slot: int) -> TrialResult:
        # If a worker dies, the scheduler gives its trial to another worker, up to a few times.
        future = client.submit(_run_on_worker, spec, slot, code_digest, key=f"otto-trial-{uuid.uuid4().hex}")
        try:
            result: TrialResult = await future
        except Exception as error:
            if client.status != "running" or isinstance(error, distributed.client.FutureCancelledError):
                raise ConfigError(
                    "The connection to the Dask scheduler was lost. Run the same command again to continue."
                ) from None
            why = f"The cluster couldn't run this trial. {type(error).__name__}: {error}"
            return harness_failure(spec, why)
        return result

    async with client:
        threads = sum((await client.nthreads()).values())
        if not threads:
            raise ConfigError(f"The cluster has no workers. Start some: dask worker {one_line(address)}")
        yield run_on_cluster, jobs if jobs > 1 else threads


def _run_on_worker(spec: TrialSpec, slot: int, expected_code_digest: str) -> TrialResult:
    if agent_code_digest() != expected_code_digest:
        why = "The Dask worker has a different version of Otto. Install this same version there."
        return harness_failure(spec, why)
    return event_loop.run(run_trial(spec, slot))
