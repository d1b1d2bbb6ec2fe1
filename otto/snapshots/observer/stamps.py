"""Taking and comparing the stamps by which the observer tells whether a path has changed.

A *stamp* is a file's mode, size, times and inode. The observer is the process that watches a sandbox's
writes.
"""

import errno
import os
import stat
from collections.abc import Callable
from contextlib import suppress

from otto.files.no_follow import status_of
from otto.files.stamps import CHANGED, INODE, MODE, Stamp, stamp_of

# The stamp of a path at which there is nothing.
ABSENT: Stamp = (0, 0, 0, 0, 0)


def stamp_at(path: str) -> Stamp:
    with suppress(OSError):
        if status := status_of(path):
            return stamp_of(status)
    return ABSENT


def status_without_links(path: str, real_path: Callable[[str], str]) -> os.stat_result | None:
    """Like `status_of`, but None if a folder above the path has been replaced by a symlink.

    `real_path` is `os.path.realpath`, which the caller may have cached. Raises `OSError`.
    """
    folder = path.rpartition("/")[0] or "/"
    try:
        return status_of(path) if real_path(folder) == folder else None
    except OSError as error:
        if error.errno == errno.ELOOP:
            return None
        raise


def is_unchanged(first: Stamp, second: Stamp) -> bool:
    """Whether two stamps of a path show no change.

    A folder's times are ignored, because they change with its entries. A file's change time is ignored too,
    because making a hard link updates it.
    """
    if stat.S_ISDIR(first[MODE]):
        return first[MODE] == second[MODE]
    return first[:CHANGED] == second[:CHANGED] and first[INODE] == second[INODE]
