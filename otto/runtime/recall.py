"""Recall for a runtime's sessions, and the embedder that the settings name."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property, partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import httpx2

from otto.config.config import Config
from otto.config.home import Home
from otto.core.errors import OttoError, ProviderError, ToolError
from otto.core.events import Event
from otto.core.messages import ModelRef
from otto.core.tools import AgentTool
from otto.masking.masker import mask
from otto.routing.gateway import ModelGateway
from otto.search.recall import MAX_CHARS
from otto.search.recall.output_budget import OutputBudget
from otto.sessions.log import SessionLog
from otto.storage import crash_log
from otto.tools.recall_memory import RecallMemory

if TYPE_CHECKING:
    from otto.search.embedding import Embedder
    from otto.search.recall.log_embedder import LogEmbedder
    from otto.search.recall.store import AsyncRecallStore

MAX_RETRIES = 3
MAX_RETRY_SECONDS = 60

_INDEXED_EVENTS = ("prompt", "reply", "tool_result", "compaction", "turn_end")
_NO_EXTRA = "Its libraries are missing or broken. Install Otto's `recall` extra, on Python 3.11 to 3.14."


class RecallDependencies(Protocol):
    """What recall needs from its runtime."""

    home: Home
    config: Config
    gateway: ModelGateway

    @property
    def http_client(self) -> httpx2.AsyncClient: ...

    def announce(self, event: Event, /) -> None: ...


class RecallService:
    """Nothing is opened, imported or fetched before a session's first compaction or recall."""

    def __init__(self, runtime: RecallDependencies) -> None:
        self._runtime = runtime
        self._followed: set[str] = set()
        self._setting = "off"
        self._indexer: LogEmbedder | None = None
        self._loading: tuple[str, asyncio.Task[Embedder]] | None = None
        self._closed = False

    @cached_property
    def _desk(self) -> "AsyncRecallStore":
        from otto.search.recall.store import AsyncRecallStore

        return AsyncRecallStore(self._runtime.home.database)

    def tool(self, log: SessionLog) -> AgentTool:
        return RecallMemory(log, partial(self._find, log))

    def observe(self, log: SessionLog, event: Event) -> None:
        kind = event.get("type")
        if kind == "compaction" or (kind in _INDEXED_EVENTS and log.id in self._followed):
            # With no event loop here, the next recall catches up.
            with suppress(RuntimeError):
                self._follow(log)

    async def recall(self, log: SessionLog, query: str, max_chars: int = MAX_CHARS) -> str:
        """The text that the tool would give, its refusals included."""
        room = OutputBudget(max_chars, 4 * max_chars)
        try:
            return await self._find(log, query, False, room)
        except ToolError as error:
            return room.cut(str(error))

    async def index(self, log: SessionLog) -> None:
        """Wait until every passage has its vector, or the embedder has failed."""
        if indexer := self._follow(log):
            await indexer.wait()

    async def embedder(self) -> "Embedder | None":
        """The one that the settings name now, loaded once for all who ask. None if that is `off`."""
        setting = self._runtime.config.settings.embedder
        return None if self._closed or setting == "off" else await self._load(setting)

    async def close(self) -> None:
        if self._closed:
            return
        self._closed = True
        if self._indexer:
            self._indexer.stop()
            await self._indexer.wait()
        if self._loading:
            self._loading[1].cancel()
            await asyncio.gather(self._loading[1], return_exceptions=True)
        if "_desk" in vars(self):
            await self._desk.close()

    async def _find(self, log: SessionLog, query: str, wide: bool, room: OutputBudget) -> str:
        from otto.search.recall.query import clean_query
        from otto.search.recall.references import references_in

        if not (query := clean_query(query)):
            raise ToolError("The query is empty. Give words to search for, or a reference such as #57.")
        indexer = self._follow(log)
        if references := references_in(query):
            text = await self._desk.run(log, lambda library, view: library.open(view, references, room))
        else:
            meaning = await indexer.query_vector(log, query) if indexer else None
            text = await self._desk.run(
                log, lambda library, view: library.search(view, query, meaning, wide, room)
            )
        return room.cut(mask(text, self._runtime.config.secrets.values))

    def _follow(self, log: SessionLog) -> "LogEmbedder | None":
        if self._closed:
            return None
        self._followed.add(log.id)
        if (setting := self._runtime.config.settings.embedder) != self._setting:
            from otto.search.recall.log_embedder import LogEmbedder

            if self._indexer:
                self._indexer.stop()
            load = partial(self._load, setting)
            if self._setting != "off":
                self._drop_load(unless=setting)
            self._setting = setting
            self._indexer = None if setting == "off" else LogEmbedder(self._desk, load, self._warn)
        if self._indexer:
            self._indexer.follow(log)
        return self._indexer

    def _warn(self, error: Exception) -> None:
        if isinstance(error, ImportError):
            why = _NO_EXTRA
        else:
            why = (
                str(error)
                if isinstance(error, OttoError)
                else crash_log.report(error, self._runtime.home.logs)
            )
        text = f"Recall is searching by keyword alone, as the embedder `{self._setting}` can't be used. {why}"
        self._runtime.announce({"type": "warning", "text": mask(text, self._runtime.config.secrets.values)})

    async def _load(self, setting: str) -> "Embedder":
        self._drop_load(unless=setting)
        if not self._loading:
            task = asyncio.create_task(
                self._load_local() if setting == "local" else self._load_remote(setting)
            )
            # Everyone who waited may have gone by the time that it fails.
            task.add_done_callback(lambda done: done.cancelled() or done.exception())
            self._loading = (setting, task)
        return await asyncio.shield(self._loading[1])

    def _drop_load(self, unless: str) -> None:
        if self._loading and self._loading[0] != unless:
            self._loading[1].cancel()
            self._loading = None

    async def _load_local(self) -> "Embedder":
        from otto.search.local_embedder import LIBRARIES, load_local

        if not all(map(find_spec, LIBRARIES)):
            raise OttoError(_NO_EXTRA)
        return await asyncio.to_thread(load_local, *await fetch_embedder(self._runtime))

    async def _load_remote(self, setting: str) -> "Embedder":
        from otto.providers.embeddings import BATCH_SIZE, EmbeddingsClient
        from otto.search.embedding import Embedder

        runtime, model = self._runtime, ModelRef.parse(setting)
        endpoint, settings = runtime.config.endpoint(model.endpoint), runtime.config.settings
        source = EmbeddingsClient(endpoint, runtime.http_client, settings.stall_seconds)

        async def embed(texts: Sequence[str], is_query: bool, session: str) -> Sequence[Sequence[float]]:
            masked = [mask(text, runtime.config.secrets.values) for text in texts]
            request = partial(source.embed, model.name, masked, is_query)
            send = partial(runtime.gateway.embed, endpoint, model.name, session, request)
            for attempt in range(MAX_RETRIES):
                try:
                    return await send()
                except ProviderError as error:
                    wait = error.retry_after or settings.retry_seconds * 2**attempt
                    if not error.transient or wait > MAX_RETRY_SECONDS:
                        raise
                await asyncio.sleep(wait)
            return await send()

        # The same name at another address may be another model.
        return Embedder(f"{model}@{source.address}", BATCH_SIZE, embed)


async def fetch_embedder(runtime: RecallDependencies) -> list[Path]:
    """The local embedder's files, downloaded unless they are already in Otto's home."""
    from otto.search.local_embedder import FILES, REPOSITORY
    from otto.setup.download import obtain_files

    return await obtain_files(
        runtime.home,
        REPOSITORY,
        FILES,
        runtime.config.env,
        runtime.http_client,
        lambda progress: runtime.announce({"type": "model_progress", **vars(progress)}),
    )
