"""Searching the workspace's files, after bringing the index up to date with them.

A search returns passages, which are short pieces of files.
"""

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
from otto.search.chunking import code_query_terms
from otto.search.files import index
from otto.search.files.file_embedder import EmbedderSource, FileEmbedder
from otto.search.files.index import POSITION_BITS, FilePassage
from otto.search.recall.ranking import POOL_SIZE, combine_scores

# How long a search waits for indexing. After that it searches the files that are indexed so far.
WAIT_SECONDS = 3.0
# No more files are indexed once the searched files have this many characters in the index.
MAX_CHARS = 100_000_000
# How many passages a search returns.
HITS = 10
# These lower a passage's score, which is measured in standard deviations. The first applies to a test, an
# example, a type stub or vendored code. The second applies once for each better passage from the same file.
SECONDARY_FILE_PENALTY = 0.7
SAME_FILE_PENALTY = 0.5

_FILES_PER_BATCH = 24


@dataclass(frozen=True)
class FileSearchResult:
    """The best passages, and how complete the search was.

    `not_yet_indexed`, `over_limit` and `skipped` count files that weren't searched. `embedded` counts the
    passages that were also compared by meaning, out of `total`.
    """

    passages: list[FilePassage]
    listing: FileListing
    not_yet_indexed: int
    over_limit: int
    skipped: int
    embedded: int
    total: int
    embedder_failure: str


class FileSearch:
    """One session's search of a workspace. `secrets` are masked in a file before it is indexed."""

    def __init__(self, workspace: Workspace, cache: Path, key: str, session: str) -> None:
        self.secrets: Collection[str] = ()
        self._root = folder_prefix(workspace.root)
        self._files = file_source(workspace, indexable_filter(), "rag")
        self._cache = CacheDatabase(cache, index.NAME, key, index.SCHEMA)
        self._session = session
        self._lock = asyncio.Lock()
        self._task: asyncio.Task[None] | None = None
        self._embedder: tuple[str, FileEmbedder] | None = None

    async def find(
        self, query: str, path: Path, is_folder: bool, setting: str, source: EmbedderSource | None
    ) -> FileSearchResult:
        """Search a file or a folder. `setting` is the name of the embedder that `source` gives."""
        async with self._lock:
            await self._stop_indexing()
            embedder = await self._embedder_for(setting, source)
            listing = (
                await self._files.list_files(path) if is_folder else FileListing({path.as_posix(): ""}, True)
            )
            resets_before = self._cache.resets
            found = await self._find(query, folder_prefix(path), listing, embedder)
            # Damage to the cache may show only during the search. The cache then resets itself, and the
            # search is redone.
            if self._cache.resets != resets_before:
                await self._stop_indexing()
                found = await self._find(query, folder_prefix(path), listing, embedder)
            return found

    async def close(self) -> None:
        await self._stop_indexing()
        await self._embedder_for("off", None)
        await self._cache.close()

    async def _find(
        self, query: str, folder: str, listing: FileListing, embedder: FileEmbedder | None
    ) -> FileSearchResult:
        words = code_query_terms(query)
        stale, removed, size = await self._cache.run(partial(_changed_files, listing, folder, words))
        waiting = set(stale)
        over_limit = set[str]()
        self._task = task = asyncio.create_task(
            self._update_index(listing, stale, removed, size, waiting, over_limit)
        )
        await asyncio.wait([task], timeout=WAIT_SECONDS)
        if task.done():
            task.result()
        # Files whose index is out of date are not searched, nor are files that this session may not list.
        outdated = waiting | over_limit
        files, skipped = await self._cache.run(partial(_searchable_files, listing, outdated))
        keywords = await self._cache.run(
            partial(index.keyword_scores, terms=words, files=files, limit=POOL_SIZE)
        )
        similar: dict[int, float] = {}
        total = 0
        if embedder:
            embedder.follow(files, list(keywords))
            similar, total = await embedder.similar(query, files)
        passages = await self._cache.run(partial(_best_passages, keywords, similar))
        not_yet_indexed = len(outdated - over_limit)
        return FileSearchResult(
            passages=passages,
            listing=listing,
            not_yet_indexed=not_yet_indexed,
            over_limit=len(outdated) - not_yet_indexed,
            skipped=skipped,
            embedded=len(similar),
            total=total,
            embedder_failure=embedder.failure if embedder else "",
        )

    async def _update_index(
        self,
        listing: FileListing,
        stale: list[str],
        removed: list[str],
        size: int,
        waiting: set[str],
        over_limit: set[str],
    ) -> None:
        """Index the `stale` files. Each one leaves `waiting` when it is done, or is added to `over_limit`."""
        for batch in batches(removed):
            await self._cache.run(partial(index.remove, paths=batch))
        for batch in batches(stale, _FILES_PER_BATCH):
            if size > MAX_CHARS:
                over_limit.update(batch)
                continue
            contents = await self._files.read(batch)
            rows = [
                (path, path.removeprefix(self._root), listing.stamps[path], data)
                for path, data in zip(batch, contents, strict=True)
            ]
            size += await self._cache.run(partial(index.update, files=rows, secrets=self.secrets))
            waiting.difference_update(batch)
        if stale or removed:
            await self._cache.run(index.delete_unused_vectors)

    async def _stop_indexing(self) -> None:
        if task := self._task:
            task.cancel()
            await asyncio.gather(task, return_exceptions=True)

    async def _embedder_for(self, setting: str, source: EmbedderSource | None) -> FileEmbedder | None:
        if self._embedder and self._embedder[0] != setting:
            await self._embedder[1].close()
            self._embedder = None
        if not self._embedder and source and setting != "off":
            self._embedder = (setting, FileEmbedder(self._cache, source, self._session))
        return self._embedder[1] if self._embedder else None


def _changed_files(
    listing: FileListing, folder: str, words: Sequence[str], db: sqlite3.Connection
) -> tuple[list[str], list[str], int]:
    """Return the files to index, the files to remove, and the indexed size of the unchanged ones."""
    indexed = index.indexed_files(db)
    stamps = listing.stamps
    stale = [
        path
        for path, stamp in stamps.items()
        if not stamp or path not in indexed or indexed[path].stamp != stamp
    ]
    removed = (
        [path for path in indexed if path not in stamps and path.startswith(folder)]
        if listing.complete
        else []
    )
    # There may not be time to index every file. Edited files go first, then new files whose paths match the
    # query.
    stems = [word[:5] for word in words if len(word) > 2][:8]
    stale.sort(
        key=lambda path: (path not in indexed, -sum(stem in path[len(folder) :].lower() for stem in stems))
    )
    return stale, removed, sum(indexed[path].size for path in stamps.keys() & indexed.keys() - set(stale))


def _searchable_files(
    listing: FileListing, outdated: set[str], db: sqlite3.Connection
) -> tuple[set[int], int]:
    """The ids of the files to search, and how many were skipped."""
    files = [
        file
        for path, file in index.indexed_files(db).items()
        if path in listing.stamps and path not in outdated
    ]
    return {file.id for file in files}, sum(file.size < 0 for file in files)


def _best_passages(
    keywords: Mapping[int, float], similar: Mapping[int, float], db: sqlite3.Connection
) -> list[FilePassage]:
    """The best passages. Main code is preferred to tests, and passages from different files are preferred."""
    nearest = {
        *heapq.nlargest(POOL_SIZE, similar, key=lambda passage: similar[passage]),
        *(keywords.keys() & similar.keys()),
    }
    scores = combine_scores(keywords, {passage: similar[passage] for passage in nearest}, POOL_SIZE)
    found = index.fetch(db, heapq.nlargest(10 * HITS, scores, key=lambda passage: scores[passage]))
    seen: Counter[int] = Counter()
    ranked: dict[str, tuple[float, FilePassage]] = {}
    for passage in found:
        file_id = passage.id >> POSITION_BITS
        score = scores[passage.id]
        if is_secondary(passage.title):
            score -= SECONDARY_FILE_PENALTY
        score -= SAME_FILE_PENALTY * seen[file_id]
        seen[file_id] += 1
        # The same text is shown once.
        ranked[passage.text] = max((score, passage), ranked.get(passage.text, (score, passage)))
    return [passage for _, passage in heapq.nlargest(HITS, ranked.values())]
