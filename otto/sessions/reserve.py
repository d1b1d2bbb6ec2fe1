"""A file of spare bytes beside the log, given back to the disk so that a delete has room to work.

SQLite needs free space even to open a database, and more to delete from it.
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

MAX_BYTES = 32 * 1024 * 1024

_LEAST_BYTES = 512 * 1024
_SHORT_BYTES = 64 * 1024 * 1024
_PIECE_BYTES = 64 * 1024


def grow_reserve(database: Path, size: int) -> None:
    """Grow the reserve to suit a database of `size` bytes, if the disk has room to spare."""
    # One merge of the search index can rewrite most of the database.
    wanted = min(MAX_BYTES, _LEAST_BYTES + size)
    missing = wanted - _size(database)
    if missing >= _PIECE_BYTES and has_room(database, 4 * missing):
        with suppress(OSError):
            _fill(database, wanted)


@contextmanager
def released_if_disk_is_low(database: Path) -> Iterator[None]:
    """If the disk is short of room, the reserve is free space in this block. What is left is taken back."""
    size = _size(database) if is_disk_low(database) else 0
    if size:
        with suppress(OSError):
            os.truncate(_file(database), 0)
    try:
        yield
    finally:
        if size:
            with suppress(OSError):
                _fill(database, size)


def is_disk_low(database: Path) -> bool:
    return not has_room(database, _SHORT_BYTES)


def has_room(database: Path, size: int) -> bool:
    try:
        return shutil.disk_usage(database.parent).free >= size + size // 20
    except OSError:
        return True


def _file(database: Path) -> Path:
    return database.with_name(f"{database.name}.reserve")


def _size(database: Path) -> int:
    try:
        return _file(database).stat().st_size
    except OSError:
        return 0


def _fill(database: Path, size: int) -> None:
    with open(_file(database), "ab", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        while (missing := size - file.tell()) > 0:
            # Random, as zeros take no room on a file system that compresses.
            file.write(os.urandom(min(missing, _PIECE_BYTES)))
