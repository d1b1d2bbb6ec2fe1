"""The clock that gives files their times. It runs a few milliseconds behind `time.time_ns`."""

import sys
import time

from otto.snapshots.scan.tree import TICK_NS

# From Linux's `linux/time.h`.
_CLOCK_REALTIME_COARSE = 5
# A moment that is further ahead than this means that the clock has been set back.
_LONGEST_WAIT_NS = 10**9


def file_time_now() -> int:
    """A time that is no later than that of any file made from now on."""
    if sys.platform == "linux":
        return time.clock_gettime_ns(_CLOCK_REALTIME_COARSE)
    return time.time_ns() - TICK_NS


def wait_for_file_clock(moment: int) -> None:
    """Block until no file that is made can seem older than `moment`, which is from `time.time_ns`."""
    while 0 < moment - file_time_now() < _LONGEST_WAIT_NS:
        time.sleep(0.001)
