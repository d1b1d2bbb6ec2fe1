"""Giving passages their vectors in the background."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module

from otto.core.errors import OttoError
from otto.search.recall.desk import AsyncRecallStore
from otto.search.recall.store import EmbeddingSpace
from otto.sessions.log import SessionLog
from otto.sessions.text_index import PASSAGE_CHARS

QUERY_SECONDS = 3.0
# A short session is indexed in moments, so its first recalls wait a little for the better ranking.
WAIT_SECONDS, PATIENCE_SECONDS, SHORT_ENTRIES = 2.0, 10.0, 2000


@dataclass(frozen=True)
class Embedder:
    """`embed(texts, is_query, session)` gives a vector for each of at most `batch` texts."""

    name: str
    batch: int
    embed: Callable[[Sequence[str], bool, str], Awaitable[Sequence[Sequence[float]]]]


class LogEmbedder:
    """One embedder's life. Its first failure goes to `on_failure`, and ends it."""

    def __init__(
        self,
        store: AsyncRecallStore,
        load: Callable[[], Awaitable[Embedder]],
        on_failure: Callable[[Exception], None],
    ) -> None:
        self._store = store
        self._load = load
        self._on_failure = on_failure
        self._ready: tuple[Embedder, EmbeddingSpace] | None = None
        self._stopped = False
        self._first_followed_at: dict[str, float] = {}
        self._sessions_to_embed: dict[str, SessionLog] = {}
        self._task: asyncio.Task[None] | None = None

    def follow(self, log: SessionLog) -> None:
        """Index whatever the session has that is new."""
        if not self._stopped:
            self._first_followed_at.setdefault(log.id, time.monotonic())
            # The session that was last active goes first.
            self._sessions_to_embed.pop(log.id, None)
            self._sessions_to_embed[log.id] = log
            if not self._task or self._task.done():
                self._task = asyncio.get_running_loop().create_task(self._work())

    async def wait(self, seconds: float | None = None) -> None:
        if self._task:
            await asyncio.wait([self._task], timeout=seconds)

    async def query_vector(
        self, log: SessionLog, query: str
    ) -> tuple[EmbeddingSpace, Sequence[float]] | None:
        """The query's vector, if it can be had soon."""
        self.follow(log)
        if self._stopped:
            return None
        patience = min(WAIT_SECONDS, self._first_followed_at[log.id] + PATIENCE_SECONDS - time.monotonic())
        if patience > 0 and len(log.entries) <= SHORT_ENTRIES:
            await self.wait(patience)
        if not (ready := self._ready):
            return None
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(QUERY_SECONDS):
                    return ready[1], (await checked_vectors(*ready, [query[:PASSAGE_CHARS]], True, log.id))[0]
        except Exception as error:
            self._fail(error)
        return None

    def stop(self) -> None:
        self._stopped, self._ready = True, None
        if self._task:
            self._task.cancel()

    async def _work(self) -> None:
        try:
            self._ready = ready = self._ready or await self._start()
            while self._sessions_to_embed:
                _, log = self._sessions_to_embed.popitem()
                if await self._embed_batch(log, *ready):
                    self._sessions_to_embed.setdefault(log.id, log)
        except Exception as error:
            self._fail(error)

    async def _start(self) -> tuple[Embedder, EmbeddingSpace]:
        await asyncio.to_thread(import_module, "otto.search.recall.matrix")
        embedder = await self._load()
        # A server can put another model behind the same name, and the width often tells.
        width = len((await embedder.embed(["width"], False, next(iter(self._sessions_to_embed))))[0])
        return embedder, EmbeddingSpace(f"{embedder.name}/{width}", width)

    async def _embed_batch(self, log: SessionLog, embedder: Embedder, space: EmbeddingSpace) -> bool:
        found = await self._store.run(
            log, lambda store, session: store.unembedded(session, space, embedder.batch)
        )
        # Vendors refuse blank input.
        if texts := {row: text for row, text in found.items() if text.strip()}:
            vectors = await checked_vectors(embedder, space, list(texts.values()), False, log.id)
            await self._store.run(
                log, lambda store, session: store.save(session, space, list(texts), vectors)
            )
        return bool(found)

    def _fail(self, error: Exception) -> None:
        if not self._stopped:
            self.stop()
            self._on_failure(error)


async def checked_vectors(
    embedder: Embedder, space: EmbeddingSpace, texts: Sequence[str], is_query: bool, session: str
) -> Sequence[Sequence[float]]:
    vectors = await embedder.embed(texts, is_query, session)
    if any(len(vector) != space.width for vector in vectors):
        raise OttoError("The embedder's vectors changed in size. Check which model its server has loaded.")
    return vectors
