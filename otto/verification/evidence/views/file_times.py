"""The times that a view gives to restored files."""

import time
from contextlib import suppress
from pathlib import Path

_SECOND_NS = 10**9
# The gap between the times of two restored files.
_STEP_NS = 1000


def fresh_times(times_on_disk: dict[str, int]) -> dict[str, int]:
    """New times for restored paths, by which build tools notice that they differ from the disk's."""
    now = time.time_ns()
    times = {}
    # A restored build product may not match its restored source. On disk it is the newer of the two, so the
    # order is reversed here, and make builds it again.
    for rank, path in enumerate(sorted(times_on_disk, key=lambda path: -times_on_disk[path])):
        times[path] = now + rank * _STEP_NS
        # Python trusts its compiled file if the source has the same size, and a time in the same second.
        if path.endswith(".py") and times[path] // _SECOND_NS == times_on_disk[path] // _SECOND_NS:
            times[path] += _SECOND_NS
    return times


def modified_at(path: Path) -> int:
    """The path's modification time in nanoseconds, or 0 if nothing is there."""
    with suppress(OSError):
        return path.lstat().st_mtime_ns
    return 0
