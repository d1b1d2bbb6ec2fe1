"""The core's own thread and event loop, so that a busy screen never slows a turn, nor the reverse."""

import asyncio
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from typing import Any, TypeVar

from otto.runtime.event_loop import AwakeLoop

T = TypeVar("T")


class CoreThread:
    """Jobs start in the order in which they are submitted."""

    def __init__(self) -> None:
        self._loop = AwakeLoop()
        self._thread = threading.Thread(target=self._serve, name="otto-core", daemon=True)
        self._thread.start()

    @property
    def is_current(self) -> bool:
        return threading.current_thread() is self._thread

    def submit(self, job: Coroutine[Any, Any, T]) -> Future[T]:
        return asyncio.run_coroutine_threadsafe(job, self._loop)

    def call(self, function: Callable[[], T]) -> Future[T]:
        async def job() -> T:
            return function()

        return self.submit(job())

    def stop(self) -> None:
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()

    def _serve(self) -> None:
        asyncio.set_event_loop(self._loop)
        self._loop.run_forever()
        self._loop.run_until_complete(self._drain())
        self._loop.close()

    async def _drain(self) -> None:
        tasks = asyncio.all_tasks() - {asyncio.current_task()}
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        await self._loop.shutdown_asyncgens()
