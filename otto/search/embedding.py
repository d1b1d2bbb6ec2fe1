"""Embedding models, and the background task that computes a vector for each passage (short piece of text).

A vector's width is the number of values in it.
"""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Self

from otto.core.errors import OttoError
from otto.sessions.text_index import PASSAGE_CHARS

# A search goes on by keywords alone if its query can't be embedded in this time.
QUERY_SECONDS = 3.0
# For this long after embedding begins, a search may wait a little for the embedder to load.
LOADING_WAIT_SECONDS = 10.0

Vector = Sequence[float]


@dataclass(frozen=True)
class Embedder:
    """An embedding model. `embed(texts, is_query, session)` takes at most `batch` texts at once."""

    name: str
    batch: int
    embed: Callable[[Sequence[str], bool, str], Awaitable[Sequence[Vector]]]


@dataclass(frozen=True)
class EmbeddingSpace:
    """The name and width that vectors are stored under. Only vectors of one space can be compared."""

    model: str
    width: int


@dataclass(frozen=True)
class MeasuredEmbedder:
    """An embedder whose vectors' width has been measured. `embed` refuses vectors of any other width."""

    embedder: Embedder
    space: EmbeddingSpace

    @classmethod
    async def measure(cls, embedder: Embedder, session: str) -> Self:
        """Embed one word to learn the vectors' width.

        A change of width is often the sign that a server has changed its model.
        """
        (vector,) = await embedder.embed(["width"], False, session)
        return cls(embedder, EmbeddingSpace(f"{embedder.name}/{len(vector)}", len(vector)))

    async def embed(self, texts: Sequence[str], session: str, *, is_query: bool = False) -> Sequence[Vector]:
        vectors = await self.embedder.embed(texts, is_query, session)
        if any(len(vector) != self.space.width for vector in vectors):
            raise OttoError(
                "The embedder's vectors changed in size. Check which model its server has loaded."
            )
        return vectors


class BackgroundEmbedder(ABC):
    """Embeds passages in a background task. The first failure stops it for good.

    A subclass says which passages need vectors, and where they are stored.
    """

    def __init__(self) -> None:
        self._ready: MeasuredEmbedder | None = None
        self._stopped = False
        self._task: asyncio.Task[None] | None = None

    async def wait(self, seconds: float | None = None) -> None:
        """Wait until there is nothing left to embed, or for `seconds` at most."""
        if self._task:
            await asyncio.wait([self._task], timeout=seconds)

    def stop(self) -> None:
        self._stopped = True
        self._ready = None
        if self._task:
            self._task.cancel()

    @abstractmethod
    async def _embed_pending(self) -> None:
        """Embed passages until none is waiting. It sets `_ready` once the embedder has loaded."""

    @abstractmethod
    def _report_failure(self, error: Exception) -> None: ...

    async def _may_use(self, embedder: Embedder) -> bool:
        """Whether text may still be sent to this embedder."""
        return True

    def _start(self) -> None:
        if not self._stopped and (not self._task or self._task.done()):
            self._task = asyncio.get_running_loop().create_task(self._run())

    async def _embed_query(self, query: str, session: str) -> tuple[EmbeddingSpace, Vector] | None:
        """The query's vector. None if the embedder isn't ready, is too slow or fails."""
        ready = self._ready
        try:
            async with asyncio.timeout(QUERY_SECONDS):
                if ready and await self._may_use(ready.embedder):
                    (vector,) = await ready.embed([query[:PASSAGE_CHARS]], session, is_query=True)
                    return ready.space, vector
        except TimeoutError:
            pass
        except Exception as error:
            self._fail(error)
        return None

    async def _run(self) -> None:
        try:
            if not self._ready:
                # numpy is slow to import, and would hold up the event loop.
                await asyncio.to_thread(import_module, "otto.search.vectors")
            await self._embed_pending()
        except Exception as error:
            self._fail(error)

    def _fail(self, error: Exception) -> None:
        if not self._stopped:
            self.stop()
            self._report_failure(error)
