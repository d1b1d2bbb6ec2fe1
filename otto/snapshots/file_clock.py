"""Reading the clock that gives files their timestamps. It runs a few milliseconds behind `time.time_ns`."""

import sys
import time

from otto.files.stamps import TICK_NS

# From Linux's `linux/time.h`.
_CLOCK_REALTIME_COARSE = 5
# If a time is further ahead than this, the clock has been set back, and waiting for it would take too long.
_MAX_WAIT_NS = 10**9


def file_time_now() -> int:
    """A time in nanoseconds that is no later than the time of any file that is created from now on."""
    if sys.platform == "linux":
        return time.clock_gettime_ns(_CLOCK_REALTIME_COARSE)
    return time.time_ns() - TICK_NS


def wait_for_file_clock(time_ns: int) -> None:
    """Block until no new file can get a time before `time_ns`, which is a value of `time.time_ns`."""
    while 0 < time_ns - file_time_now() < _MAX_WAIT_NS:
        time.sleep(0.001)
