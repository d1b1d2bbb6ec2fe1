"""Finishing a step, such as a clean-up, even if the task is cancelled meanwhile."""

import asyncio
from collections.abc import AsyncIterator, Awaitable
from contextlib import AsyncExitStack, asynccontextmanager
from typing import TypeVar

T = TypeVar("T")


async def uninterrupted(work: Awaitable[T]) -> T:
    """The result of `work`. A cancel is raised only once the work has ended."""
    task = asyncio.ensure_future(work)
    cancel = None
    while not task.done():
        try:
            await asyncio.wait([task])
        except asyncio.CancelledError as error:
            cancel = error
    if cancel:
        cause = None if task.cancelled() else task.exception()
        raise cancel from cause
    return task.result()


@asynccontextmanager
async def uninterrupted_cleanup() -> AsyncIterator[AsyncExitStack]:
    """An exit stack whose callbacks all run to their end, even after a cancel."""
    cleanup = AsyncExitStack()
    try:
        yield cleanup
    finally:
        await uninterrupted(cleanup.aclose())
