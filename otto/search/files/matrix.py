"""The vectors of a workspace's passages, loaded into memory for comparing with a query."""

import sqlite3
from collections.abc import Mapping

import numpy as np

from otto.search.embedding import EmbeddingSpace, Vector
from otto.search.vectors import cosines, stored_size, unpack

# The `+` keeps SQLite from using the index on `space`, because the range of ids selects far fewer rows.
_NEW_VECTORS = (
    "SELECT id, mark, vector FROM vectors WHERE id > ? AND +space = ? AND length(vector) = ? ORDER BY id"
)


class FileMatrix:
    """The stored vectors of one embedder. Each search first loads the vectors added since the last search."""

    def __init__(self, space: EmbeddingSpace) -> None:
        self._space = space
        self._last_id = 0
        self._keys: list[int] = []
        self._rows = np.zeros((0, space.width), np.float32)

    def similar(self, db: sqlite3.Connection, query: Vector, keys: Mapping[int, int]) -> dict[int, float]:
        """The cosine similarity to the query of each passage that has a vector.

        `keys` maps each passage's id to its key, which is the hash under which its vector is stored.
        """
        space = self._space
        if new := db.execute(_NEW_VECTORS, (self._last_id, space.model, stored_size(space.width))).fetchall():
            ids, new_keys, blobs = zip(*new, strict=True)
            self._last_id = ids[-1]
            self._keys += new_keys
            self._rows = np.concatenate([self._rows, unpack(blobs, space.width)])
        by_key = dict(zip(self._keys, cosines(self._rows, query).tolist(), strict=True))
        return {passage: by_key[key] for passage, key in keys.items() if key in by_key}
