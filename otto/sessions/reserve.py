"""The reserve: a spare file beside otto.db, whose space Otto gives back when the disk is full.

SQLite needs free space even to open a database, and more to delete from it. With the reserve, the user can
still delete sessions on a full disk.
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

# The largest size of the reserve.
MAX_BYTES = 32 * 1024 * 1024

_MIN_BYTES = 512 * 1024
# A disk with less free space than this counts as nearly full.
_LOW_DISK_BYTES = 64 * 1024 * 1024
# The reserve is written in pieces of this size.
_WRITE_BYTES = 64 * 1024


def grow_reserve(database: Path, database_bytes: int) -> None:
    """Grow the reserve to suit a database of this size, if the disk has room to spare."""
    # One merge of the search index can rewrite most of the database.
    wanted = min(MAX_BYTES, _MIN_BYTES + database_bytes)
    missing = wanted - _reserve_bytes(database)
    if missing >= _WRITE_BYTES and has_room(database, 4 * missing):
        with suppress(OSError):
            _fill_reserve(database, wanted)


@contextmanager
def released_if_disk_is_low(database: Path) -> Iterator[None]:
    """On a nearly full disk, empty the reserve while the `with` block runs.

    Afterwards refill it as far as possible.
    """
    size = _reserve_bytes(database) if is_disk_low(database) else 0
    if size:
        with suppress(OSError):
            os.truncate(_reserve_file(database), 0)
    try:
        yield
    finally:
        if size:
            with suppress(OSError):
                _fill_reserve(database, size)


def is_disk_low(database: Path) -> bool:
    return not has_room(database, _LOW_DISK_BYTES)


def has_room(database: Path, size: int) -> bool:
    """Whether the database's disk has `size` bytes free, and 5% more. It is True if Otto can't tell."""
    try:
        return shutil.disk_usage(database.parent).free >= size + size // 20
    except OSError:
        return True


def _reserve_file(database: Path) -> Path:
    return database.with_name(f"{database.name}.reserve")


def _reserve_bytes(database: Path) -> int:
    try:
        return _reserve_file(database).stat().st_size
    except OSError:
        return 0


def _fill_reserve(database: Path, size: int) -> None:
    with open(_reserve_file(database), "ab", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        while (missing := size - file.tell()) > 0:
            # The bytes are random, because zeros take no room on a file system that compresses.
            file.write(os.urandom(min(missing, _WRITE_BYTES)))
