"""The vectors of a corpus's passages: stored in the database, and held in memory for comparing.

A passage is a short piece of a log entry, and a corpus is the list of passages that a search covers.
"""

import sqlite3
from collections import deque
from collections.abc import Collection, Sequence

import numpy as np

from otto.search.recall.corpus import Corpus, id_ranges
from otto.search.vectors import cosines, pack, stored_size, unpack
from otto.sessions.text_index import PASSAGE_BITS

_LOAD = "SELECT passage, vector FROM vectors WHERE passage >= ? AND passage < ? AND model = ?"
# Another Otto may have deleted the entry meanwhile.
_SAVE = f"""
INSERT OR REPLACE INTO vectors (passage, model, vector)
SELECT ?1, ?2, ?3 FROM entries WHERE id = ?1 >> {PASSAGE_BITS}
"""


class CorpusMatrix:
    """A matrix with one vector for each passage of a corpus, and the queue of passages with no vector yet."""

    def __init__(self, corpus: Corpus, model: str, width: int) -> None:
        self.model = model
        self._corpus = corpus
        self._width = width
        self._count = 0
        self._matrix = np.zeros((0, width), np.float32)
        self._has_vector = np.zeros(0, bool)
        self._waiting: deque[int] = deque()

    def load_new(self, db: sqlite3.Connection) -> None:
        """Load the stored vectors of the corpus's new passages, and queue the passages that have none."""
        passages = self._corpus.passages
        start = self._count
        self._reserve(len(passages))
        for first, last in id_ranges(sorted({passage.entry.id for passage in passages[start:]})):
            rows = db.execute(_LOAD, (first << PASSAGE_BITS, (last + 1) << PASSAGE_BITS, self.model))
            while batch := rows.fetchmany(4096):
                self._set_rows(batch)
        self._count = len(passages)
        for index in (start + np.flatnonzero(~self._has_vector[start : self._count])).tolist():
            # Messages are embedded before tool output, of which there is far more.
            if passages[index].entry.kind in ("prompt", "steer", "reply"):
                self._waiting.appendleft(index)
            else:
                self._waiting.append(index)

    def take_unembedded(self, limit: int) -> list[int]:
        """Take the next passages from the queue. A passage is never returned twice."""
        return [self._waiting.popleft() for _ in range(min(limit, len(self._waiting)))]

    def save(self, db: sqlite3.Connection, rows: Sequence[int], vectors: Sequence[Sequence[float]]) -> None:
        blobs = [pack(vector) for vector in vectors]
        db.executemany(_SAVE, [(row, self.model, blob) for row, blob in zip(rows, blobs, strict=True)])
        self._set_rows(list(zip(rows, blobs, strict=True)))

    def similar(
        self, query: Sequence[float], limit: int, always_include: Collection[int]
    ) -> dict[int, float]:
        """The cosine similarity to the query of the `limit` nearest passages, by passage index.

        Passages in `always_include` are added if they have a vector.
        """
        scores = cosines(self._matrix[: self._count], query)
        chosen = np.flatnonzero(self._has_vector[: self._count])
        if len(chosen) > limit:
            nearest = chosen[np.argpartition(scores[chosen], -limit)[-limit:]]
            others = np.fromiter(always_include, np.intp, len(always_include))
            chosen = np.concatenate([nearest, others[self._has_vector[others]]])
        return dict(zip(chosen.tolist(), scores[chosen].tolist(), strict=True))

    def _set_rows(self, rows: Sequence[tuple[int, bytes]]) -> None:
        """Copy stored vectors into the matrix, except those of the wrong size or of unknown passages."""
        size = stored_size(self._width)
        usable = {}
        for row, blob in rows:
            index = self._corpus.indexes.get(row)
            if index is not None and index < len(self._has_vector) and len(blob) == size:
                usable[index] = blob
        self._matrix[list(usable)] = unpack(usable.values(), self._width)
        self._has_vector[list(usable)] = True

    def _reserve(self, count: int) -> None:
        if count > len(self._has_vector):
            size = count + count // 4
            matrix = np.zeros((size, self._width), np.float32)
            has_vector = np.zeros(size, bool)
            matrix[: len(self._matrix)] = self._matrix
            has_vector[: len(self._has_vector)] = self._has_vector
            self._matrix = matrix
            self._has_vector = has_vector
