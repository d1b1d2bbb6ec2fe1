"""Storing and comparing vectors with numpy. They are stored at unit length, as 16-bit floats."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

_STORED_TYPE = np.dtype("<f2")


def stored_size(width: int) -> int:
    """The bytes that one stored vector takes."""
    return width * _STORED_TYPE.itemsize


def pack(vector: Sequence[float]) -> bytes:
    return _unit_vector(vector).astype(_STORED_TYPE).tobytes()


def unpack(blobs: Iterable[bytes], width: int) -> NDArray[np.float32]:
    """Stored vectors as the rows of a matrix. A damaged value counts as 0."""
    rows = np.frombuffer(b"".join(blobs), _STORED_TYPE).reshape(-1, width)
    return np.nan_to_num(rows.astype(np.float32), copy=False, posinf=0, neginf=0)


def cosines(matrix: NDArray[np.float32], query: Sequence[float]) -> NDArray[np.float32]:
    """The cosine similarity between the query and each row."""
    # Unlike a matrix product, einsum starts no threads to compete with the embedder.
    products: NDArray[np.float32] = np.einsum("ij,j->i", matrix, _unit_vector(query))
    return products


def _unit_vector(vector: Sequence[float]) -> NDArray[np.float32]:
    values = np.asarray(vector, np.float64)
    return (values / (np.linalg.norm(values) or 1.0)).astype(np.float32)
