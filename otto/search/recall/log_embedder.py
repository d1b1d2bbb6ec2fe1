"""Computing vectors, in the background, for the passages (short pieces) of open sessions' logs."""

import time
from collections.abc import Awaitable, Callable

from otto.search import embedding
from otto.search.embedding import BackgroundEmbedder, Embedder, EmbeddingSpace, MeasuredEmbedder, Vector
from otto.search.recall.store import AsyncRecallStore
from otto.sessions.log import SessionLog

# A session of at most `SHORT_SESSION_ENTRIES` is embedded quickly, so its first searches wait this long for
# the vectors, which improve the ranking.
WAIT_SECONDS = 2.0
SHORT_SESSION_ENTRIES = 2000


class LogEmbedder(BackgroundEmbedder):
    """Keeps vectors up to date for each session passed to `follow`. `load` returns the embedder to use."""

    def __init__(
        self,
        store: AsyncRecallStore,
        load: Callable[[], Awaitable[Embedder]],
        on_failure: Callable[[Exception], None],
    ) -> None:
        super().__init__()
        self._store = store
        self._load = load
        self._on_failure = on_failure
        self._first_followed_at: dict[str, float] = {}
        self._sessions_to_embed: dict[str, SessionLog] = {}

    def follow(self, log: SessionLog) -> None:
        """Start embedding the session's new passages."""
        if not self._stopped:
            self._first_followed_at.setdefault(log.id, time.monotonic())
            # The session that was last active is embedded first.
            self._sessions_to_embed.pop(log.id, None)
            self._sessions_to_embed[log.id] = log
            self._start()

    async def query_vector(self, log: SessionLog, query: str) -> tuple[EmbeddingSpace, Vector] | None:
        """The query's vector, or None if it isn't available soon."""
        self.follow(log)
        if self._stopped:
            return None
        loading_seconds_left = (
            self._first_followed_at[log.id] + embedding.LOADING_WAIT_SECONDS - time.monotonic()
        )
        seconds = min(WAIT_SECONDS, loading_seconds_left)
        if seconds > 0 and len(log.entries) <= SHORT_SESSION_ENTRIES:
            await self.wait(seconds)
        return await self._embed_query(query, log.id)

    async def _embed_pending(self) -> None:
        if not self._ready:
            embedder = await self._load()
            self._ready = await MeasuredEmbedder.measure(embedder, next(iter(self._sessions_to_embed)))
        ready = self._ready
        while self._sessions_to_embed:
            _, log = self._sessions_to_embed.popitem()
            if await self._embed_batch(log, ready):
                self._sessions_to_embed.setdefault(log.id, log)

    async def _embed_batch(self, log: SessionLog, ready: MeasuredEmbedder) -> bool:
        """Embed and store one batch. Return False if the session had no passage left."""
        space = ready.space
        batch = await self._store.run(
            log, lambda store, session: store.unembedded(session, space, ready.embedder.batch)
        )
        # Vendors refuse blank input.
        if texts := {row: text for row, text in batch.items() if text.strip()}:
            vectors = await ready.embed(list(texts.values()), log.id)
            await self._store.run(
                log, lambda store, session: store.save(session, space, list(texts), vectors)
            )
        return bool(batch)

    def _report_failure(self, error: Exception) -> None:
        self._on_failure(error)
