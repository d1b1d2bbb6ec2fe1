"""Hearing, through inotify, when some program closes a file that it had open for writing."""

import ctypes
import os
import struct
import sys
from contextlib import suppress

assert sys.platform == "linux"

_CLOSE_WRITE = 0x8
_EVENT = struct.Struct("iIII")


class Closings:
    """`descriptor` is readable when there is news. It is negative if the person has used up inotify."""

    def __init__(self) -> None:
        self._libc = ctypes.CDLL(None)
        self.descriptor: int = self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        self._paths: dict[int, str] = {}

    def watch(self, path: str) -> None:
        self._paths[self._libc.inotify_add_watch(self.descriptor, os.fsencode(path), _CLOSE_WRITE)] = path

    def take(self) -> set[str]:
        """The watched paths that were closed since this was last asked."""
        closed = set()
        with suppress(OSError):
            while True:
                # An event for a file has no name after it.
                for watch, mask, _, _ in _EVENT.iter_unpack(os.read(self.descriptor, 256 * _EVENT.size)):
                    if mask & _CLOSE_WRITE and watch in self._paths:
                        closed.add(self._paths[watch])
        return closed

    def forget(self) -> None:
        while self._paths:
            self._libc.inotify_rm_watch(self.descriptor, self._paths.popitem()[0])
