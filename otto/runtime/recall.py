"""Recall: searching a session's own log for what compaction has taken out of the request."""

from __future__ import annotations

import asyncio
from contextlib import suppress
from functools import cached_property, partial
from typing import TYPE_CHECKING, NamedTuple

from otto.core.errors import OttoError, ToolError
from otto.core.events import Event
from otto.core.tools import AgentTool
from otto.masking.masker import mask
from otto.search.recall import MAX_CHARS
from otto.search.recall.output_budget import OutputBudget
from otto.sessions.log import SessionLog
from otto.storage import crash_log
from otto.tools.recall_memory import RecallMemory

if TYPE_CHECKING:
    from otto.runtime.embedders import RecallDependencies
    from otto.search.embedding import Embedder
    from otto.search.recall.log_embedder import LogEmbedder
    from otto.search.recall.store import AsyncRecallStore

# After an event of one of these types, the index of a session that is being indexed is updated.
_INDEXED_EVENTS = ("prompt", "reply", "tool_result", "compaction", "turn_end")


class _EmbedderLoad(NamedTuple):
    """The task that loads the embedder named by `setting`. It may have finished."""

    setting: str
    task: asyncio.Task[Embedder]


class RecallService:
    """Gives every session its `recall_memory` tool, and keeps their logs indexed.

    Nothing is opened, imported or fetched until a session is first compacted or first uses recall.
    """

    def __init__(self, runtime: RecallDependencies) -> None:
        self._runtime = runtime
        self._indexed_sessions: set[str] = set()
        self._embedder_setting = "off"
        self._indexer: LogEmbedder | None = None
        self._loading: _EmbedderLoad | None = None
        self._closed = False

    @cached_property
    def _store(self) -> AsyncRecallStore:
        from otto.search.recall.store import AsyncRecallStore

        return AsyncRecallStore(self._runtime.home.database)

    def tool(self, log: SessionLog) -> AgentTool:
        """The `recall_memory` tool for a session."""
        return RecallMemory(log, partial(self._find, log))

    def observe(self, log: SessionLog, event: Event) -> None:
        """Start to index a session at its first compaction, and keep up with it from then on."""
        kind = event["type"]
        if kind == "compaction" or (kind in _INDEXED_EVENTS and log.id in self._indexed_sessions):
            # This fails if no event loop is running. The next recall then catches up.
            with suppress(RuntimeError):
                self._keep_indexed(log)

    async def recall(self, log: SessionLog, query: str, max_chars: int = MAX_CHARS) -> str:
        """What the tool would return for `query`, or the text of its error."""
        budget = OutputBudget(max_chars, 4 * max_chars)
        try:
            return await self._find(log, query, False, budget)
        except ToolError as error:
            return budget.cut(str(error))

    async def index(self, log: SessionLog) -> None:
        """Wait until the embedder has made a vector for every passage of the log, or has failed."""
        if indexer := self._keep_indexed(log):
            await indexer.wait()

    async def embedder(self) -> Embedder | None:
        """The embedder that the settings name, or None if that is "off". It is loaded only once."""
        setting = self._runtime.config.settings.embedder
        return None if self._closed or setting == "off" else await self._load_embedder(setting)

    async def close(self) -> None:
        if self._closed:
            return
        self._closed = True
        if self._indexer:
            self._indexer.stop()
            await self._indexer.wait()
        if self._loading:
            self._loading.task.cancel()
            await asyncio.gather(self._loading.task, return_exceptions=True)
        if "_store" in vars(self):
            await self._store.close()

    async def _find(self, log: SessionLog, query: str, wide: bool, budget: OutputBudget) -> str:
        """Open the entries that the query refers to, such as #57, or else search for it."""
        from otto.search.recall.query import clean_query
        from otto.search.recall.references import references_in

        if not (query := clean_query(query)):
            raise ToolError("The query is empty. Give words to search for, or a reference such as #57.")
        indexer = self._keep_indexed(log)
        if references := references_in(query):
            text = await self._store.run(
                log, lambda store, snapshot: store.open(snapshot, references, budget)
            )
        else:
            vector = await indexer.query_vector(log, query) if indexer else None
            text = await self._store.run(
                log, lambda store, snapshot: store.search(snapshot, query, vector, wide, budget)
            )
        return budget.cut(mask(text, self._runtime.config.secrets.values))

    def _keep_indexed(self, log: SessionLog) -> LogEmbedder | None:
        """Keep this session's log indexed for search by meaning, and return the indexer, if there is one.

        If the `embedder` setting has changed, the indexer is replaced first.
        """
        if self._closed:
            return None
        self._indexed_sessions.add(log.id)
        if (setting := self._runtime.config.settings.embedder) != self._embedder_setting:
            from otto.search.recall.log_embedder import LogEmbedder

            if self._indexer:
                self._indexer.stop()
            load = partial(self._load_embedder, setting)
            if self._embedder_setting != "off":
                self._cancel_load(unless=setting)
            self._embedder_setting = setting
            self._indexer = (
                None if setting == "off" else LogEmbedder(self._store, load, self._warn_of_embedder)
            )
        if self._indexer:
            self._indexer.follow(log)
        return self._indexer

    def _warn_of_embedder(self, error: Exception) -> None:
        from otto.runtime.embedders import MISSING_LIBRARIES

        if isinstance(error, ImportError):
            cause = MISSING_LIBRARIES
        elif isinstance(error, OttoError):
            cause = str(error)
        else:
            cause = crash_log.report(error, self._runtime.home.logs)
        name = self._embedder_setting
        text = f"Recall is searching by keyword alone, as the embedder `{name}` can't be used. {cause}"
        self._runtime.announce({"type": "warning", "text": mask(text, self._runtime.config.secrets.values)})

    async def _load_embedder(self, setting: str) -> Embedder:
        from otto.runtime.embedders import load_embedder

        self._cancel_load(unless=setting)
        if not self._loading:
            task = asyncio.create_task(load_embedder(self._runtime, setting))
            # If nobody is still waiting when the task fails, this stops asyncio from printing its error.
            task.add_done_callback(lambda done: done.cancelled() or done.exception())
            self._loading = _EmbedderLoad(setting, task)
        return await asyncio.shield(self._loading.task)

    def _cancel_load(self, unless: str) -> None:
        if self._loading and self._loading.setting != unless:
            self._loading.task.cancel()
            self._loading = None
