"""Hashes of JSON values and of source files, which identify a run's tasks, graders and code."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path

_SHORT_DIGEST_CHARS = 16


def json_sha256(value: object) -> str:
    """The SHA-256 of a value's JSON. The order of keys doesn't change it."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def short_digest(value: object) -> str:
    """The first characters of `json_sha256`, for names that people read."""
    return json_sha256(value)[:_SHORT_DIGEST_CHARS]


def source_digest(files: Iterable[Path]) -> str:
    """A short hash of the files' names and contents. It is the same with Windows and Unix line endings."""
    digest = hashlib.sha256()
    for file in sorted(files, key=Path.as_posix):
        if file.is_file() and "__pycache__" not in file.parts:
            digest.update(file.name.encode() + b"\0" + file.read_bytes().replace(b"\r\n", b"\n"))
    return digest.hexdigest()[:_SHORT_DIGEST_CHARS]
