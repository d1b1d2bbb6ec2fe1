"""Using Linux's inotify to learn when any program closes a file that it had open for writing."""

import ctypes
import os
import struct
import sys
from contextlib import suppress

assert sys.platform == "linux"

_IN_CLOSE_WRITE = 0x8
# A `struct inotify_event`. An event for a watched file has no name after it, so all events have this size.
_EVENT = struct.Struct("iIII")


class CloseEvents:
    """An inotify instance that watches single files.

    `descriptor` is readable when there are events. It is negative if the user has no inotify instance left,
    and no event is then ever reported.
    """

    def __init__(self) -> None:
        self._libc = ctypes.CDLL(None)
        self.descriptor: int = self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        self._path_by_watch: dict[int, str] = {}

    def watch(self, path: str) -> None:
        watch = self._libc.inotify_add_watch(self.descriptor, os.fsencode(path), _IN_CLOSE_WRITE)
        self._path_by_watch[watch] = path

    def take_closed_paths(self) -> set[str]:
        """The watched paths that have been closed since this was last called."""
        closed = set()
        # Reading raises an error once there are no more events.
        with suppress(OSError):
            while True:
                for watch, mask, _, _ in _EVENT.iter_unpack(os.read(self.descriptor, 256 * _EVENT.size)):
                    if mask & _IN_CLOSE_WRITE and watch in self._path_by_watch:
                        closed.add(self._path_by_watch[watch])
        return closed

    def unwatch_all(self) -> None:
        for watch in self._path_by_watch:
            self._libc.inotify_rm_watch(self.descriptor, watch)
        self._path_by_watch.clear()
