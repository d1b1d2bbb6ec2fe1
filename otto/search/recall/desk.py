"""The library, as an event loop uses it."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from otto.search.recall.store import RecallStore, SessionSnapshot
from otto.sessions.log import SessionLog

T = TypeVar("T")


class AsyncRecallStore:
    def __init__(self, file: Path) -> None:
        self._store = RecallStore(file)
        self._thread = ThreadPoolExecutor(1, "otto-recall")

    async def run(self, log: SessionLog, job: Callable[[RecallStore, SessionSnapshot], T]) -> T:
        session = SessionSnapshot(log.id, log.workspace, tuple(log.entries))
        return await asyncio.wrap_future(self._thread.submit(job, self._store, session))

    async def close(self) -> None:
        closed = self._thread.submit(self._store.close)
        self._thread.shutdown(wait=False)
        await asyncio.wrap_future(closed)
