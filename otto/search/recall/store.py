"""Searching the session database, and storing its passages' vectors.

A passage is a short piece of a log entry, and a corpus is the list of passages that a search covers.
"""

import asyncio
import sqlite3
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from otto.core.entries import Entry
from otto.core.errors import ToolError
from otto.core.text import well_formed
from otto.search.embedding import EmbeddingSpace
from otto.search.recall.corpus import Corpus
from otto.search.recall.excerpts import format_excerpts, text_of
from otto.search.recall.keywords import keyword_scores
from otto.search.recall.output_budget import OutputBudget
from otto.search.recall.query import parse_query
from otto.search.recall.ranking import POOL_SIZE, rank
from otto.search.recall.read_reference import open_references
from otto.search.recall.references import Reference
from otto.sessions.database import Database
from otto.sessions.entry_rows import read_branch
from otto.sessions.log import SessionLog
from otto.sessions.schema import SCHEMA

if TYPE_CHECKING:
    from otto.search.recall.matrix import CorpusMatrix

# How many corpora are kept in memory between searches.
CACHED_CORPORA = 8

T = TypeVar("T")


@dataclass(frozen=True)
class SessionSnapshot:
    """A session's entries at one moment, safe to pass to another thread."""

    id: str
    workspace: str | None
    entries: Sequence[Entry]


@dataclass
class _CorpusCache:
    """A corpus with its vectors. `heads` has the last entry id of each other session in it."""

    heads: dict[str, int | None]
    corpus: Corpus = field(default_factory=Corpus)
    vectors: "CorpusMatrix | None" = None


class RecallStore:
    """Recall's connection to the session database. It blocks, so use it through `AsyncRecallStore`."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self._corpora: dict[tuple[str, bool], _CorpusCache] = {}

    @cached_property
    def _database(self) -> Database:
        return Database(self._file, SCHEMA)

    def close(self) -> None:
        self._corpora.clear()
        if "_database" in vars(self):
            self._database.close()

    def search(
        self,
        session: SessionSnapshot,
        text: str,
        query_vector: tuple[EmbeddingSpace, Sequence[float]] | None,
        all_sessions: bool,
        budget: OutputBudget,
    ) -> str:
        """Search the session, or with `all_sessions` the whole workspace, and format the result."""
        query = parse_query(text)
        with self._database.reading() as db:
            cached = self._cached_corpus(db, session, all_sessions)
            keywords = keyword_scores(db, cached.corpus, query.terms)
            similar: dict[int, float] = {}
            if query_vector:
                space, vector = query_vector
                similar = _matrix_of(db, cached, space).similar(vector, POOL_SIZE, keywords)
            return format_excerpts(db, cached.corpus, rank(cached.corpus, query, keywords, similar), budget)

    def open(self, session: SessionSnapshot, references: Sequence[Reference], budget: OutputBudget) -> str:
        """The text of the entries that these references name."""

        @cache
        def entries_of(prefix: str) -> Sequence[Entry]:
            if session.id.startswith(prefix):
                return session.entries
            with self._database.reading() as db:
                heads = [
                    head for other, head in _other_sessions(db, session).items() if other.startswith(prefix)
                ]
                if len(heads) != 1:
                    raise ToolError(f"{prefix} doesn't name one session of this workspace. Search again.")
                return self._read_entries(db, heads[0])

        return open_references(references, entries_of, budget)

    def unembedded(self, session: SessionSnapshot, space: EmbeddingSpace, limit: int) -> dict[int, str]:
        """The text of the next passages that need a vector, by row."""
        with self._database.reading() as db:
            cached = self._cached_corpus(db, session, all_sessions=False)
            passages = [
                cached.corpus.passages[index]
                for index in _matrix_of(db, cached, space).take_unembedded(limit)
            ]
            return {passage.row: text_of(db, passage) for passage in passages}

    def save(
        self,
        session: SessionSnapshot,
        space: EmbeddingSpace,
        rows: Sequence[int],
        vectors: Sequence[Sequence[float]],
    ) -> None:
        with self._database.reading() as db:
            matrix = _matrix_of(db, self._cached_corpus(db, session, all_sessions=False), space)
        with self._database.writing() as db:
            matrix.save(db, rows, vectors)
        # The corpus of the whole workspace reloads its vectors when it is next used.
        if workspace_corpus := self._corpora.get((session.id, True)):
            workspace_corpus.vectors = None

    def _cached_corpus(
        self, db: sqlite3.Connection, session: SessionSnapshot, all_sessions: bool
    ) -> _CorpusCache:
        """The up-to-date corpus for a session. It is rebuilt after a rewind, or if other sessions changed."""
        heads = _other_sessions(db, session) if all_sessions else {}
        cached = self._corpora.pop((session.id, all_sessions), None)
        if not cached or cached.heads != heads or not cached.corpus.is_prefix_of(session.entries):
            cached = _CorpusCache(heads)
            # Forks share entries, and each is searched once.
            taken = {entry.id for entry in session.entries} if heads else set()
            for other_id, head in heads.items():
                entries = self._read_entries(db, head)
                cached.corpus.add(db, other_id[:8], entries, skip=taken)
                taken.update(entry.id for entry in entries)
        cached.corpus.add_new_entries(db, session.entries)
        self._corpora[session.id, all_sessions] = cached
        if len(self._corpora) > CACHED_CORPORA:
            del self._corpora[next(iter(self._corpora))]
        return cached

    def _read_entries(self, db: sqlite3.Connection, head: int | None) -> Sequence[Entry]:
        """The entries of the session whose last entry is `head`.

        A damaged or deleted session gives no entries, so that the other sessions are still searched.
        """
        try:
            return read_branch(db, head)
        except (ValueError, KeyError):
            return []


class AsyncRecallStore:
    """A `RecallStore` on a thread of its own, for use from an event loop."""

    def __init__(self, file: Path) -> None:
        self._store = RecallStore(file)
        self._thread = ThreadPoolExecutor(1, "otto-recall")

    async def run(self, log: SessionLog, job: Callable[[RecallStore, SessionSnapshot], T]) -> T:
        """Run `job` on that thread, with the store and a snapshot of the session."""
        session = SessionSnapshot(log.id, log.workspace, tuple(log.entries))
        return await asyncio.wrap_future(self._thread.submit(job, self._store, session))

    async def close(self) -> None:
        closed = self._thread.submit(self._store.close)
        self._thread.shutdown(wait=False)
        await asyncio.wrap_future(closed)


def _other_sessions(db: sqlite3.Connection, session: SessionSnapshot) -> dict[str, int | None]:
    query = "SELECT id, head FROM sessions WHERE workspace IS ? AND id <> ? ORDER BY updated_at"
    return dict(db.execute(query, (session.workspace and well_formed(session.workspace), session.id)))


def _matrix_of(db: sqlite3.Connection, cached: _CorpusCache, space: EmbeddingSpace) -> "CorpusMatrix":
    from otto.search.recall.matrix import CorpusMatrix

    if not cached.vectors or cached.vectors.model != space.model:
        cached.vectors = CorpusMatrix(cached.corpus, space.model, space.width)
    cached.vectors.load_new(db)
    return cached.vectors
