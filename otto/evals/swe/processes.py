"""Programs on this machine that clean up after themselves when their stdin closes, even if Otto is killed."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Mapping, Sequence
from contextlib import asynccontextmanager
from typing import IO

from otto.core.text import one_line
from otto.execution.child_process import ChildProcess

_GRACE_SECONDS = 60


@asynccontextmanager
async def tethered(
    argv: Sequence[str], errors: IO[bytes], env: Mapping[str, str] | None = None
) -> AsyncIterator[ChildProcess]:
    process = ChildProcess(argv, environ=env, stderr=errors)
    try:
        yield process
    finally:
        await uninterrupted(process.end(_GRACE_SECONDS))


async def uninterrupted(work: Awaitable[object]) -> None:
    """A cancellation waits until it is done."""
    task = asyncio.ensure_future(work)
    try:
        await asyncio.shield(task)
    except asyncio.CancelledError:
        await asyncio.wait([task])
        raise


def last_line(output: bytes) -> str:
    return one_line(output.decode(errors="replace").strip().rpartition("\n")[2], 300) or "no reason was given"
