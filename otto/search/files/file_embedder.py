"""Embedding the passages of a workspace's files in the background.

A passage is a short piece of a file. Passages and files are named by their ids in `index.py`. A passage's key
is a hash of its text and path, under which its vector is stored.
"""

import asyncio
import sqlite3
import time
from collections import deque
from collections.abc import Awaitable, Callable, Collection, Sequence
from functools import partial
from typing import TYPE_CHECKING

from otto.code.cache import CacheDatabase
from otto.core.errors import OttoError
from otto.search import embedding
from otto.search.chunking import split_camel_case
from otto.search.embedding import BackgroundEmbedder, Embedder, EmbeddingSpace, MeasuredEmbedder, Vector
from otto.search.files import index

if TYPE_CHECKING:
    from otto.search.files.matrix import FileMatrix

# The most vectors that are stored for one workspace and embedder.
MAX_VECTORS = 20_000
# A search waits this long for the embedder if it is still loading, or if at most `FEW_PASSAGES` passages lack
# a vector.
WAIT_SECONDS = 2.0
FEW_PASSAGES = 200

# A function that returns the embedder that the settings name now, or None if embedding is off.
EmbedderSource = Callable[[], Awaitable[Embedder | None]]


class FileEmbedder(BackgroundEmbedder):
    """Keeps the vectors of the indexed files up to date. After a failure, `failure` says why."""

    def __init__(self, cache: CacheDatabase, source: EmbedderSource, session: str) -> None:
        super().__init__()
        self.failure = ""
        self._cache = cache
        self._source = source
        self._session = session
        self._matrix: FileMatrix | None = None
        self._resets_at_load = 0
        self._request: tuple[Collection[int], Sequence[int]] | None = None
        self._created_at = time.monotonic()

    def follow(self, files: Collection[int], first: Sequence[int] = ()) -> None:
        """Start embedding the passages of these files and no others, beginning with those in `first`."""
        self._request = (files, first)
        self._start()

    async def similar(self, query: str, files: Collection[int]) -> tuple[dict[int, float], int]:
        """Compare the query with the passages of these files.

        Returns the cosine similarity of each passage that has a vector by now, and the number of all
        passages.
        """
        keys = await self._cache.run(partial(index.passage_keys, files=files))
        if await self._is_worth_waiting(set(keys.values())):
            await self.wait(WAIT_SECONDS)
        embedded = await self._embed_query(split_camel_case(query), self._session) if keys else None
        if not embedded:
            return {}, len(keys)
        return await self._cache.run(partial(self._cosines, *embedded, keys)), len(keys)

    async def close(self) -> None:
        self.stop()
        await self.wait()

    async def _is_worth_waiting(self, keys: set[int]) -> bool:
        """Whether the embedder is still loading, or has nearly finished."""
        if not self._ready:
            return time.monotonic() < self._created_at + embedding.LOADING_WAIT_SECONDS
        embedded = await self._cache.run(partial(index.embedded_keys, space=self._ready.space.model))
        return len(keys - embedded) <= FEW_PASSAGES

    def _cosines(
        self, space: EmbeddingSpace, query: Vector, keys: dict[int, int], db: sqlite3.Connection
    ) -> dict[int, float]:
        from otto.search.files.matrix import FileMatrix

        if not self._matrix or self._resets_at_load != self._cache.resets:
            self._matrix = FileMatrix(space)
            self._resets_at_load = self._cache.resets
        return self._matrix.similar(db, query, keys)

    async def _may_use(self, embedder: Embedder) -> bool:
        return await self._source() is embedder

    async def _embed_pending(self) -> None:
        queue: deque[int] = deque()
        while self._request or queue:
            # The setting is read before each batch, so that no more text is sent once it has changed.
            embedder = await self._source()
            if not embedder:
                return
            self._ready = self._ready or await MeasuredEmbedder.measure(embedder, self._session)
            ready = self._ready
            if embedder is not ready.embedder:
                return
            if self._request:
                files, first = self._request
                self._request = None
                queue = await self._cache.run(partial(_unembedded_passages, ready.space.model, files, first))
            else:
                batch = [queue.popleft() for _ in range(min(len(queue), embedder.batch))]
                await self._embed_batch(batch, ready)

    async def _embed_batch(self, ids: Sequence[int], ready: MeasuredEmbedder) -> None:
        from otto.search.vectors import pack

        passages = await self._cache.run(partial(index.fetch, ids=ids))
        texts = {passage.key: split_camel_case(f"{passage.title}\n{passage.text}") for passage in passages}
        if texts:
            vectors = await ready.embed(list(texts.values()), self._session)
            blobs = await asyncio.to_thread(lambda: dict(zip(texts, map(pack, vectors), strict=True)))
            await self._cache.run(partial(index.save_vectors, space=ready.space.model, vectors=blobs))

    def _report_failure(self, error: Exception) -> None:
        if isinstance(error, ImportError):
            self.failure = "It needs Otto's `recall` extra, on Python 3.11 to 3.14."
        elif isinstance(error, OttoError):
            self.failure = str(error)
        else:
            self.failure = f"{type(error).__name__}: {error}"


def _unembedded_passages(
    space: str, files: Collection[int], first: Sequence[int], db: sqlite3.Connection
) -> deque[int]:
    """The passages to embed, in order. Of several passages with the same key, only one is included."""
    keys = index.passage_keys(db, files)
    embedded = index.embedded_keys(db, space)
    order = [*(passage for passage in first if passage in keys), *sorted(keys)]
    missing = {keys[passage]: passage for passage in order if keys[passage] not in embedded}
    return deque(list(missing.values())[: max(0, MAX_VECTORS - len(embedded))])
