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
from otto.search.chunking import split_camel_case
from otto.search.files import index
from otto.search.recall import log_embedder
from otto.search.recall.log_embedder import Embedder, checked_vectors
from otto.search.recall.store import EmbeddingSpace
from otto.sessions.text_index import PASSAGE_CHARS

if TYPE_CHECKING:
    from otto.search.files.matrix import FileMatrix

MAX_VECTORS = 20_000
# So few are embedded in moments, and worth a short wait.
FEW_PASSAGES, WAIT_SECONDS = 200, 2.0

EmbedderSource = Callable[[], Awaitable[Embedder | None]]


class FileEmbedder:
    """One embedder's life, which its first failure ends. `trouble` then says why."""

    def __init__(self, cache: CacheDatabase, source: EmbedderSource, session: str) -> None:
        self.failure = ""
        self._cache = cache
        self._source = source
        self._session = session
        self._ready: tuple[Embedder, EmbeddingSpace] | None = None
        self._matrix: tuple[int, FileMatrix] | None = None
        self._wanted: tuple[Collection[int], Sequence[int]] | None = None
        self._task: asyncio.Task[None] | None = None
        self._began = time.monotonic()

    def follow(self, files: Collection[int], first: Sequence[int] = ()) -> None:
        """Embed these files' passages and no others, starting with `first`."""
        self._wanted = (files, first)
        if not self.failure and (not self._task or self._task.done()):
            self._task = asyncio.create_task(self._work())

    async def similar(self, query: str, files: Collection[int]) -> tuple[dict[int, float], int]:
        """Cosines by passage, as far as they can be had soon, and how many passages there are."""
        keys = await self._cache.run(partial(index.passage_keys, files=files))
        loading = not self._ready and time.monotonic() < self._began + log_embedder.PATIENCE_SECONDS
        if self._task and (self._ready or loading):
            known = await self._cache.run(
                partial(index.embedded_keys, space=self._ready[1].model if self._ready else "")
            )
            if loading or len(set(keys.values()) - known) <= FEW_PASSAGES:
                await asyncio.wait([self._task], timeout=WAIT_SECONDS)
        if not (ready := self._ready) or not keys:
            return {}, len(keys)
        try:
            async with asyncio.timeout(log_embedder.QUERY_SECONDS):
                if await self._source() is not ready[0]:
                    return {}, len(keys)
                (vector,) = await checked_vectors(
                    *ready, [split_camel_case(query)[:PASSAGE_CHARS]], True, self._session
                )
        except TimeoutError:
            return {}, len(keys)
        except Exception as error:
            self._fail(error)
            return {}, len(keys)

        def compare(db: sqlite3.Connection) -> dict[int, float]:
            from otto.search.files.matrix import FileMatrix

            if not self._matrix or self._matrix[0] != self._cache.resets:
                self._matrix = (self._cache.resets, FileMatrix(ready[1]))
            return self._matrix[1].similar(db, vector, keys)

        return await self._cache.run(compare), len(keys)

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
                    queue = await self._cache.run(
                        partial(_unembedded_passages, self._ready[1].model, *wanted)
                    )
                else:
                    await self._embed(
                        [queue.popleft() for _ in range(min(len(queue), embedder.batch))], *self._ready
                    )
        except Exception as error:
            self._fail(error)

    async def _embed(self, ids: Sequence[int], embedder: Embedder, space: EmbeddingSpace) -> None:
        from otto.search.files.matrix import packed

        found = await self._cache.run(partial(index.fetch, ids=ids))
        if texts := {passage.key: split_camel_case(f"{passage.title}\n{passage.text}") for passage in found}:
            vectors = await checked_vectors(embedder, space, list(texts.values()), False, self._session)
            blobs = await asyncio.to_thread(lambda: dict(zip(texts, map(packed, vectors), strict=True)))
            await self._cache.run(partial(index.save_vectors, space=space.model, vectors=blobs))

    def _fail(self, error: Exception) -> None:
        self._ready = self._wanted = None
        if isinstance(error, ImportError):
            self.failure = "It needs Otto's `recall` extra, on Python 3.11 to 3.14."
        else:
            self.failure = str(error) if isinstance(error, OttoError) else f"{type(error).__name__}: {error}"


def _unembedded_passages(
    space: str, files: Collection[int], first: Sequence[int], db: sqlite3.Connection
) -> deque[int]:
    keys, known = index.passage_keys(db, files), index.embedded_keys(db, space)
    order = [*filter(keys.__contains__, first), *sorted(keys)]
    lacking = {keys[passage]: passage for passage in order if keys[passage] not in known}
    return deque(list(lacking.values())[: max(0, MAX_VECTORS - len(known))])
