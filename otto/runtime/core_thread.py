"""A thread with its own event loop, on which a front end runs the runtime.

With it, a busy screen never slows a turn, and a busy turn never slows the screen.
"""

import asyncio
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from typing import Any, TypeVar

from otto.runtime.event_loop import AwakeLoop

T = TypeVar("T")


class CoreThread:
    """Runs coroutines and functions for other threads, starting them in the order of submission."""

    def __init__(self) -> None:
        self._loop = AwakeLoop()
        self._thread = threading.Thread(target=self._run_loop, name="otto-core", daemon=True)
        self._thread.start()

    @property
    def is_current(self) -> bool:
        """Whether the caller is running on this thread."""
        return threading.current_thread() is self._thread

    def submit(self, job: Coroutine[Any, Any, T]) -> Future[T]:
        """Run a coroutine on the thread."""
        return asyncio.run_coroutine_threadsafe(job, self._loop)

    def call(self, function: Callable[[], T]) -> Future[T]:
        """Run an ordinary function on the thread."""

        async def job() -> T:
            return function()

        return self.submit(job())

    def stop(self) -> None:
        """Cancel the jobs that are left, and wait for the thread to end."""
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()

    def _run_loop(self) -> None:
        asyncio.set_event_loop(self._loop)
        self._loop.run_forever()
        self._loop.run_until_complete(self._cancel_remaining_tasks())
        self._loop.close()

    async def _cancel_remaining_tasks(self) -> None:
        tasks = asyncio.all_tasks() - {asyncio.current_task()}
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        await self._loop.shutdown_asyncgens()
