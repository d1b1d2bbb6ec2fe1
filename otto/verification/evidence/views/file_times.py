"""The times that a view gives to restored files."""

import time
from contextlib import suppress

from otto.verification.evidence.file_tree import FileTree

_SECOND_NS = 10**9
# The gap between the times of two restored files.
_STEP_NS = 1000


def fresh_times(times_on_disk: dict[str, int]) -> dict[str, int]:
    """New times for restored paths, by which build tools notice that they differ from the disk's.

    `times_on_disk` has each path's `time_on_disk`.
    """
    now = time.time_ns()
    times = {}
    # A restored build product may not match its restored source. On disk it is the newer of the two, so the
    # order is reversed here, and make builds it again.
    for rank, path in enumerate(sorted(times_on_disk, key=lambda path: -times_on_disk[path])):
        times[path] = now + rank * _STEP_NS
        # Python and mypy trust their caches if the source has the same size, and a time in the same second.
        if path.endswith(".py") and times[path] // _SECOND_NS == times_on_disk[path] // _SECOND_NS:
            times[path] += _SECOND_NS
    return times


def time_on_disk(on_disk: FileTree, path: str) -> int:
    """When the path got its content in the workspace, in nanoseconds. It is 0 if nothing is there."""
    with suppress(OSError):
        return on_disk.arrival_times.get(path) or (on_disk.root / path).lstat().st_mtime_ns
    return 0
