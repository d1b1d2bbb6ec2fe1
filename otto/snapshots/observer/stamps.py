"""Stamps by which the observer tells whether a path has changed."""

import errno
import os
import stat
from collections.abc import Callable
from contextlib import suppress

from otto.snapshots.blob_writer import status_of
from otto.snapshots.scan.tree import CHANGED, INODE, MODE, Stamp, stamp_of

# The stamp of a path with nothing at it.
NOTHING: Stamp = (0, 0, 0, 0, 0)


def stamp_at(path: str) -> Stamp:
    with suppress(OSError):
        if status := status_of(path):
            return stamp_of(status)
    return NOTHING


def status_in_place(path: str, real_path: Callable[[str], str]) -> os.stat_result | None:
    """As `status_of`, but None if a link has taken the place of a folder above. Raises `OSError`."""
    folder = path.rpartition("/")[0] or "/"
    try:
        return status_of(path) if real_path(folder) == folder else None
    except OSError as error:
        if error.errno == errno.ELOOP:
            return None
        raise


def is_untouched(one: Stamp, other: Stamp) -> bool:
    """It ignores a folder's times, which move with its entries, and the time that a new link moves."""
    if stat.S_ISDIR(one[MODE]):
        return one[MODE] == other[MODE]
    return one[:CHANGED] == other[:CHANGED] and one[INODE] == other[INODE]
