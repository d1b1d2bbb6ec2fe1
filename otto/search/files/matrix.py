"""The stored vectors of one embedder, in memory."""

import sqlite3
from collections.abc import Mapping, Sequence

import numpy as np

from otto.search.recall.matrix import STORED, unit
from otto.search.recall.store import EmbeddingSpace

_NEW = "SELECT id, mark, vector FROM vectors WHERE id > ? AND +space = ? AND length(vector) = ? ORDER BY id"


def packed(vector: Sequence[float]) -> bytes:
    return unit(vector).astype(STORED).tobytes()


class FileMatrix:
    def __init__(self, space: EmbeddingSpace) -> None:
        self._name, self._width = space.model, space.width
        self._last_id = 0
        self._keys: list[int] = []
        self._rows = np.zeros((0, self._width), np.float32)

    def similar(
        self, db: sqlite3.Connection, query: Sequence[float], keys: Mapping[int, int]
    ) -> dict[int, float]:
        """Cosines by passage, for those of `marks` that have a vector."""
        if new := db.execute(_NEW, (self._last_id, self._name, self._width * STORED.itemsize)).fetchall():
            self._last_id = new[-1][0]
            self._keys += [row[1] for row in new]
            rows = np.frombuffer(b"".join(row[2] for row in new), STORED).reshape(-1, self._width)
            self._rows = np.concatenate([self._rows, np.nan_to_num(rows)], dtype=np.float32)
        cosines = dict(zip(self._keys, np.einsum("ij,j->i", self._rows, unit(query)).tolist(), strict=True))
        return {passage: cosines[key] for passage, key in keys.items() if key in cosines}
