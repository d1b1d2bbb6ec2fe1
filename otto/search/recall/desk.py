"""The library, as an event loop uses it."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from otto.search.recall.store import Library, View
from otto.sessions.log import SessionLog

T = TypeVar("T")


class Desk:
    def __init__(self, file: Path) -> None:
        self._library = Library(file)
        self._thread = ThreadPoolExecutor(1, "otto-recall")

    async def ask(self, log: SessionLog, job: Callable[[Library, View], T]) -> T:
        view = View(log.id, log.workspace, tuple(log.path))
        return await asyncio.wrap_future(self._thread.submit(job, self._library, view))

    async def close(self) -> None:
        closed = self._thread.submit(self._library.close)
        self._thread.shutdown(wait=False)
        await asyncio.wrap_future(closed)
