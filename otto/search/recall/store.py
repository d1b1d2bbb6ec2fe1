"""Recall's side of the database. Everything here blocks, and runs on one thread."""

import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from otto.core.entries import Entry
from otto.core.errors import ToolError
from otto.core.text import well_formed
from otto.search.recall.corpus import Corpus
from otto.search.recall.excerpts import excerpts, text_of
from otto.search.recall.keywords import keyword_scores
from otto.search.recall.query import parse
from otto.search.recall.ranking import POOL, rank
from otto.search.recall.read_reference import open_references
from otto.search.recall.references import Reference
from otto.search.recall.room import OutputBudget
from otto.sessions.database import Database
from otto.sessions.entry_rows import read_branch
from otto.sessions.schema import SCHEMA

if TYPE_CHECKING:
    from otto.search.recall.vectors import Vectors

KEPT_SHELVES = 8


@dataclass(frozen=True)
class SessionSnapshot:
    """A session at one moment, safe to hand to another thread."""

    id: str
    workspace: str | None
    path: Sequence[Entry]


@dataclass(frozen=True)
class EmbeddingSpace:
    model: str
    width: int


@dataclass
class _CorpusCache:
    """`heads` are those of the other sessions in the corpus."""

    heads: dict[str, int | None]
    corpus: Corpus = field(default_factory=Corpus)
    vectors: "Vectors | None" = None


class RecallStore:
    def __init__(self, file: Path) -> None:
        self._file = file
        self._shelves: dict[tuple[str, bool], _CorpusCache] = {}

    @cached_property
    def _database(self) -> Database:
        return Database(self._file, SCHEMA)

    def close(self) -> None:
        self._shelves.clear()
        if "_database" in vars(self):
            self._database.close()

    def search(
        self,
        view: SessionSnapshot,
        text: str,
        meaning: tuple[EmbeddingSpace, Sequence[float]] | None,
        wide: bool,
        room: OutputBudget,
    ) -> str:
        """`meaning` is the query's vector. `wide` takes in the workspace's other sessions."""
        query = parse(text)
        with self._database.reading() as db:
            blob_store = self._blob_store(db, view, wide)
            keywords = keyword_scores(db, blob_store.corpus, query.terms)
            similar = (
                _vectors(db, blob_store, meaning[0]).similar(meaning[1], POOL, keywords) if meaning else {}
            )
            return excerpts(db, blob_store.corpus, rank(blob_store.corpus, query, keywords, similar), room)

    def open(self, view: SessionSnapshot, references: Sequence[Reference], room: OutputBudget) -> str:
        @cache
        def path_of(prefix: str) -> Sequence[Entry]:
            if view.id.startswith(prefix):
                return view.path
            with self._database.reading() as db:
                heads = [head for other, head in _others(db, view).items() if other.startswith(prefix)]
                if len(heads) != 1:
                    raise ToolError(f"{prefix} doesn't name one session of this workspace. Search again.")
                return self._path(db, heads[0])

        return open_references(references, path_of, room)

    def unembedded(self, view: SessionSnapshot, space: EmbeddingSpace, limit: int) -> dict[int, str]:
        """The next passages that need a vector, by row."""
        with self._database.reading() as db:
            blob_store = self._blob_store(db, view, False)
            passages = [
                blob_store.corpus.passages[index] for index in _vectors(db, blob_store, space).missing(limit)
            ]
            return {passage.row: text_of(db, passage) for passage in passages}

    def save(
        self,
        view: SessionSnapshot,
        space: EmbeddingSpace,
        rows: Sequence[int],
        vectors: Sequence[Sequence[float]],
    ) -> None:
        with self._database.reading() as db:
            held = _vectors(db, self._blob_store(db, view, False), space)
        with self._database.writing() as db:
            held.save(db, rows, vectors)
        # The wide shelf reads the new vectors when it is next used.
        if wide := self._shelves.get((view.id, True)):
            wide.vectors = None

    def _blob_store(self, db: sqlite3.Connection, view: SessionSnapshot, wide: bool) -> _CorpusCache:
        heads = _others(db, view) if wide else {}
        blob_store = self._shelves.pop((view.id, wide), None)
        if not blob_store or blob_store.heads != heads or not blob_store.corpus.leads_to(view.path):
            blob_store = _CorpusCache(heads)
            # Forks share entries, and each is searched once.
            taken = {entry.id for entry in view.path} if heads else set()
            for session, head in heads.items():
                path = self._path(db, head)
                blob_store.corpus.add(db, session[:8], path, skip=taken)
                taken.update(entry.id for entry in path)
        blob_store.corpus.follow(db, view.path)
        self._shelves[view.id, wide] = blob_store
        if len(self._shelves) > KEPT_SHELVES:
            del self._shelves[next(iter(self._shelves))]
        return blob_store

    def _path(self, db: sqlite3.Connection, head: int | None) -> Sequence[Entry]:
        """Empty for a session that is damaged or just deleted, so that it can't hide the others."""
        try:
            return read_branch(db, head)
        except (ValueError, KeyError):
            return []


def _others(db: sqlite3.Connection, view: SessionSnapshot) -> dict[str, int | None]:
    query = "SELECT id, head FROM sessions WHERE workspace IS ? AND id <> ? ORDER BY updated_at"
    return dict(db.execute(query, (view.workspace and well_formed(view.workspace), view.id)))


def _vectors(db: sqlite3.Connection, blob_store: _CorpusCache, space: EmbeddingSpace) -> "Vectors":
    from otto.search.recall.vectors import Vectors

    if not blob_store.vectors or blob_store.vectors.model != space.model:
        blob_store.vectors = Vectors(blob_store.corpus, space.model, space.width)
    blob_store.vectors.follow(db)
    return blob_store.vectors
