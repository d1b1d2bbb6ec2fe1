"""Keeping the index up with the files, and searching what is current in it."""

import asyncio
import heapq
import sqlite3
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from otto.code.cache import CacheDatabase
from otto.code.file_source import file_source
from otto.code.file_types import indexable_filter, is_secondary
from otto.code.listing import FileListing, batches
from otto.files.path_text import folder_prefix
from otto.files.workspace import Workspace
from otto.search.chunking import terms
from otto.search.files import store
from otto.search.files.embedder import FileEmbedder, Source
from otto.search.files.store import BITS, Passage
from otto.search.recall.ranking import POOL, combine

WAIT_SECONDS = 3.0
MAX_CHARS = 100_000_000
HITS = 10
# In standard deviations: what a test or an example loses, and each further passage of one file.
ASIDE, REPEAT = 0.7, 0.5

_BATCH = 24


@dataclass(frozen=True)
class Found:
    """`waiting`, `over` the size limit and `skipped` count files that weren't searched."""

    passages: list[Passage]
    listing: FileListing
    waiting: int
    over: int
    skipped: int
    embedded: int
    total: int
    trouble: str


class FileSearch:
    """`secrets` are masked in a file before it is cut into passages."""

    def __init__(self, workspace: Workspace, cache: Path, key: str, session: str) -> None:
        self.secrets: Collection[str] = ()
        self._root = folder_prefix(workspace.root)
        self._files = file_source(workspace, indexable_filter(), "rag")
        self._cache = CacheDatabase(cache, store.NAME, key, store.SCHEMA)
        self._session = session
        self._lock = asyncio.Lock()
        self._task: asyncio.Task[None] | None = None
        self._meanings: tuple[str, FileEmbedder] | None = None

    async def find(
        self, query: str, path: Path, is_folder: bool, setting: str, source: Source | None
    ) -> Found:
        """`setting` names the embedder that `source` gives."""
        async with self._lock:
            await self._stop()
            meanings = await self._choose(setting, source)
            listing = (
                await self._files.list_files(path) if is_folder else FileListing({path.as_posix(): ""}, True)
            )
            found, resets = None, -1
            # A damaged cache may show only once it is searched.
            for _ in range(2):
                if resets != (resets := self._cache.resets):
                    await self._stop()
                    found = await self._find(query, folder_prefix(path), listing, meanings)
            assert found
            return found

    async def close(self) -> None:
        await self._stop()
        await self._choose("off", None)
        await self._cache.close()

    async def _find(
        self, query: str, folder: str, listing: FileListing, meanings: FileEmbedder | None
    ) -> Found:
        words = terms(query)
        stale, gone, size = await self._cache.run(partial(_compare, listing, folder, words))
        waiting, over = set(stale), set[str]()
        self._task = task = asyncio.create_task(self._catch_up(listing, stale, gone, size, waiting, over))
        await asyncio.wait([task], timeout=WAIT_SECONDS)
        if task.done():
            task.result()
        # What is out of date is never shown, and neither is what this session may not list.
        behind = waiting | over
        files, skipped = await self._cache.run(partial(_current, listing, behind))
        keywords = await self._cache.run(partial(store.keyword_scores, terms=words, files=files, most=POOL))
        similar: dict[int, float] = {}
        total = 0
        if meanings:
            meanings.follow(files, list(keywords))
            similar, total = await meanings.similar(query, files)
        passages = await self._cache.run(partial(_best, keywords, similar))
        trouble = meanings.trouble if meanings else ""
        late = len(behind - over)
        return Found(passages, listing, late, len(behind) - late, skipped, len(similar), total, trouble)

    async def _catch_up(
        self,
        listing: FileListing,
        stale: list[str],
        gone: list[str],
        size: int,
        waiting: set[str],
        over: set[str],
    ) -> None:
        for batch in batches(gone):
            await self._cache.run(partial(store.remove, paths=batch))
        for batch in batches(stale, _BATCH):
            if size > MAX_CHARS:
                over.update(batch)
                continue
            contents = await self._files.read(batch)
            rows = [
                (path, path.removeprefix(self._root), listing.stamps[path], data)
                for path, data in zip(batch, contents, strict=True)
            ]
            size += await self._cache.run(partial(store.update, files=rows, secrets=self.secrets))
            waiting.difference_update(batch)
        if stale or gone:
            await self._cache.run(store.sweep)

    async def _stop(self) -> None:
        if task := self._task:
            task.cancel()
            await asyncio.gather(task, return_exceptions=True)

    async def _choose(self, setting: str, source: Source | None) -> FileEmbedder | None:
        if self._meanings and self._meanings[0] != setting:
            await self._meanings[1].close()
            self._meanings = None
        if not self._meanings and source and setting != "off":
            self._meanings = (setting, FileEmbedder(self._cache, source, self._session))
        return self._meanings[1] if self._meanings else None


def _compare(
    listing: FileListing, folder: str, words: Sequence[str], db: sqlite3.Connection
) -> tuple[list[str], list[str], int]:
    """The files to read and those to forget, and the characters held of the unchanged ones."""
    held, stamps = store.held(db), listing.stamps
    stale = [
        path for path, stamp in stamps.items() if not stamp or path not in held or held[path].stamp != stamp
    ]
    gone = (
        [path for path in held if path not in stamps and path.startswith(folder)] if listing.complete else []
    )
    # There may be time for only some: first those that were edited, then those named like the query.
    stems = [word[:5] for word in words if len(word) > 2][:8]
    stale.sort(
        key=lambda path: (path not in held, -sum(stem in path[len(folder) :].lower() for stem in stems))
    )
    return stale, gone, sum(held[path].size for path in stamps.keys() & held.keys() - set(stale))


def _current(listing: FileListing, behind: set[str], db: sqlite3.Connection) -> tuple[set[int], int]:
    """The ids of the files to search, and how many were skipped."""
    files = [file for path, file in store.held(db).items() if path in listing.stamps and path not in behind]
    return {file.id for file in files}, sum(file.size < 0 for file in files)


def _best(
    keywords: Mapping[int, float], similar: Mapping[int, float], db: sqlite3.Connection
) -> list[Passage]:
    nearest = {*heapq.nlargest(POOL, similar, key=similar.__getitem__), *(keywords.keys() & similar.keys())}
    scores = combine(keywords, {passage: similar[passage] for passage in nearest}, POOL)
    found = store.fetch(db, heapq.nlargest(10 * HITS, scores, key=scores.__getitem__))
    seen: Counter[int] = Counter()
    ranked: dict[str, tuple[float, Passage]] = {}
    for passage in found:
        worth = scores[passage.id] - ASIDE * is_secondary(passage.title) - REPEAT * seen[passage.id >> BITS]
        seen[passage.id >> BITS] += 1
        # The same text is shown once.
        ranked[passage.text] = max((worth, passage), ranked.get(passage.text, (worth, passage)))
    return [passage for _, passage in heapq.nlargest(HITS, ranked.values())]
