"""File stamps: the parts of `stat` that show whether a file has changed, without reading it."""

import os
import sys
from collections.abc import Callable
from operator import attrgetter

# A stamp is a plain tuple, because a scan makes one for every file. Index it with the constants below.
Stamp = tuple[int, int, int, int, int]
# `MODIFIED` is the modification time (mtime), and `CHANGED` is the change time (ctime).
MODE, SIZE, MODIFIED, CHANGED, INODE = range(5)

# The change time is included because a program can reset the modification time, but not the change time.
stamp_of: Callable[[os.stat_result], Stamp] = attrgetter(
    "st_mode", "st_size", "st_mtime_ns", "st_ctime_ns", "st_ino"
)

# File times advance in ticks of up to 16 ms, or of two seconds on a disk that stores no fractions of a
# second. These two values are a little longer than those ticks.
TICK_NS = 20_000_000
_COARSE_TICK_NS = 3_000_000_000


def is_fresh(stamp: Stamp, now: int) -> bool:
    """Whether the file changed so recently that another write, at `now`, could leave the same stamp."""
    # On Windows, `st_ctime` is the time when the file was created.
    changed = stamp[MODIFIED if sys.platform == "win32" else CHANGED]
    tick = TICK_NS if changed % 10_000_000 else _COARSE_TICK_NS
    return changed > now - tick


def with_size(stamp: Stamp, size: int) -> Stamp:
    return stamp[MODE], size, stamp[MODIFIED], stamp[CHANGED], stamp[INODE]


def with_mode(stamp: Stamp, mode: int) -> Stamp:
    return mode, stamp[SIZE], stamp[MODIFIED], stamp[CHANGED], stamp[INODE]
