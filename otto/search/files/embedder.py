"""Giving the workspace's passages their vectors in the background."""

import asyncio
import sqlite3
import time
from collections import deque
from collections.abc import Awaitable, Callable, Collection, Sequence
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING

from otto.code.cache import CacheDatabase
from otto.core.errors import OttoError
from otto.search.chunking import unhumped
from otto.search.files import store
from otto.search.recall import indexer
from otto.search.recall.indexer import Embedder, checked_vectors
from otto.search.recall.store import EmbeddingSpace
from otto.sessions.text_index import PASSAGE_CHARS

if TYPE_CHECKING:
    from otto.search.files.matrix import Matrix

MAX_VECTORS = 20_000
# So few are embedded in moments, and worth a short wait.
FEW, WAIT_SECONDS = 200, 2.0

Source = Callable[[], Awaitable[Embedder | None]]


class FileEmbedder:
    """One embedder's life, which its first failure ends. `trouble` then says why."""

    def __init__(self, cache: CacheDatabase, source: Source, session: str) -> None:
        self.trouble = ""
        self._cache = cache
        self._source = source
        self._session = session
        self._ready: tuple[Embedder, EmbeddingSpace] | None = None
        self._matrix: tuple[int, Matrix] | None = None
        self._wanted: tuple[Collection[int], Sequence[int]] | None = None
        self._task: asyncio.Task[None] | None = None
        self._began = time.monotonic()

    def follow(self, files: Collection[int], first: Sequence[int] = ()) -> None:
        """Embed these files' passages and no others, starting with `first`."""
        self._wanted = (files, first)
        if not self.trouble and (not self._task or self._task.done()):
            self._task = asyncio.create_task(self._work())

    async def similar(self, query: str, files: Collection[int]) -> tuple[dict[int, float], int]:
        """Cosines by passage, as far as they can be had soon, and how many passages there are."""
        marks = await self._cache.run(partial(store.marks, files=files))
        loading = not self._ready and time.monotonic() < self._began + indexer.PATIENCE_SECONDS
        if self._task and (self._ready or loading):
            known = await self._cache.run(
                partial(store.embedded, space=self._ready[1].model if self._ready else "")
            )
            if loading or len(set(marks.values()) - known) <= FEW:
                await asyncio.wait([self._task], timeout=WAIT_SECONDS)
        if not (ready := self._ready) or not marks:
            return {}, len(marks)
        try:
            async with asyncio.timeout(indexer.QUERY_SECONDS):
                if await self._source() is not ready[0]:
                    return {}, len(marks)
                (vector,) = await checked_vectors(
                    *ready, [unhumped(query)[:PASSAGE_CHARS]], True, self._session
                )
        except TimeoutError:
            return {}, len(marks)
        except Exception as error:
            self._fail(error)
            return {}, len(marks)

        def compare(db: sqlite3.Connection) -> dict[int, float]:
            from otto.search.files.matrix import Matrix

            if not self._matrix or self._matrix[0] != self._cache.resets:
                self._matrix = (self._cache.resets, Matrix(ready[1]))
            return self._matrix[1].similar(db, vector, marks)

        return await self._cache.run(compare), len(marks)

    async def close(self) -> None:
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task])

    async def _work(self) -> None:
        queue: deque[int] = deque()
        try:
            # It is asked for each batch, so that nothing more is sent once the setting has changed.
            while (self._wanted or queue) and (embedder := await self._source()):
                if not self._ready:
                    await asyncio.to_thread(import_module, "otto.search.files.matrix")
                    width = len((await embedder.embed(["width"], False, self._session))[0])
                    self._ready = (embedder, EmbeddingSpace(f"{embedder.name}/{width}", width))
                if embedder is not self._ready[0]:
                    return
                if wanted := self._wanted:
                    self._wanted = None
                    queue = await self._cache.run(partial(_lacking, self._ready[1].model, *wanted))
                else:
                    await self._embed(
                        [queue.popleft() for _ in range(min(len(queue), embedder.batch))], *self._ready
                    )
        except Exception as error:
            self._fail(error)

    async def _embed(self, ids: Sequence[int], embedder: Embedder, space: EmbeddingSpace) -> None:
        from otto.search.files.matrix import packed

        found = await self._cache.run(partial(store.fetch, ids=ids))
        if texts := {passage.mark: unhumped(f"{passage.title}\n{passage.text}") for passage in found}:
            vectors = await checked_vectors(embedder, space, list(texts.values()), False, self._session)
            blobs = await asyncio.to_thread(lambda: dict(zip(texts, map(packed, vectors), strict=True)))
            await self._cache.run(partial(store.save, space=space.model, vectors=blobs))

    def _fail(self, error: Exception) -> None:
        self._ready = self._wanted = None
        if isinstance(error, ImportError):
            self.trouble = "It needs Otto's `recall` extra, on Python 3.11 to 3.14."
        else:
            self.trouble = str(error) if isinstance(error, OttoError) else f"{type(error).__name__}: {error}"


def _lacking(space: str, files: Collection[int], first: Sequence[int], db: sqlite3.Connection) -> deque[int]:
    marks, known = store.marks(db, files), store.embedded(db, space)
    order = [*filter(marks.__contains__, first), *sorted(marks)]
    lacking = {marks[passage]: passage for passage in order if marks[passage] not in known}
    return deque(list(lacking.values())[: max(0, MAX_VECTORS - len(known))])
