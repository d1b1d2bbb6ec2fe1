"""Noticing files that are newer than their modification times say.

`mv`, `cp -p` and `tar` put a file in place with an old time. make and cargo then keep what they built from
the content that it replaced. A file's *arrival time* is when it really got there.
"""

import stat
from collections.abc import Mapping
from pathlib import Path

from otto.files.no_follow import read_file
from otto.files.stamps import CHANGED, MODE, MODIFIED, SIZE, TICK_NS, Stamp

_MAX_SOURCE_BYTES = 8 * 1024**2


class ArrivalTimes:
    """Follows one workspace from scan to scan. It ignores what happened before `since_ns`."""

    def __init__(self, root: Path, since_ns: int) -> None:
        self._root = root
        self._since_ns = since_ns
        self._last_scan_ns = 0
        self._stamps: Mapping[str, Stamp] = {}
        self._times: dict[str, int] = {}

    def update(self, stamps: Mapping[str, Stamp], scan_began_ns: int) -> dict[str, int]:
        """The arrival time of each text file that is newer than it seems. It blocks.

        `stamps` must have each folder before what is in it.
        """
        times = {}
        moved_folders: dict[str, int] = {}
        for path, stamp in stamps.items():
            arrived = moved_folders.get(path.rpartition("/")[0], 0)
            # A program can't set the change time back. Moving a folder changes only the folder's own.
            if stamp[CHANGED] > max(self._since_ns, stamp[MODIFIED] + TICK_NS):
                arrived = max(arrived, stamp[CHANGED])
            if stat.S_ISDIR(stamp[MODE]):
                if arrived:
                    moved_folders[path] = arrived
                continue
            is_same = self._stamps.get(path) == stamp
            if is_same and path in self._times:
                times[path] = max(arrived, self._times[path])
                continue
            if not is_same and not arrived and stamp[CHANGED] < self._last_scan_ns - TICK_NS:
                # It wasn't there at the last scan, although its times say that it was.
                arrived = scan_began_ns
            if arrived > stamp[MODIFIED] and self._is_text(path, stamp):
                times[path] = arrived
        self._stamps, self._times, self._last_scan_ns = stamps, times, scan_began_ns
        return times

    def _is_text(self, path: str, stamp: Stamp) -> bool:
        """A binary file may be a build product, which a later time would make look up to date."""
        content = read_file(str(self._root / path), min(stamp[SIZE], _MAX_SOURCE_BYTES))
        return content is not None and b"\0" not in content
