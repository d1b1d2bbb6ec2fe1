"""Noticing that a program outside the sandbox has written to a file that a command touched.

Once the sandbox has finished with a file, the file is stamped, and a later change is someone else's.
While the sandbox keeps it open no call shows who writes, but another writer closes it.
"""

import os
import sys
import time
from collections import defaultdict
from functools import cache
from typing import NamedTuple

from otto.snapshots.observer.stamps import NOTHING, stamp_at, status_in_place
from otto.snapshots.observer.touched_path import Touch
from otto.snapshots.scan.tree import INODE, stamp_of

if sys.platform == "linux":
    from otto.snapshots.observer.close_events import Closings
    from otto.snapshots.observer.processes import SandboxProcesses, may_be_in_held_call

assert sys.platform == "linux"

# A call that was let through this long ago has done its work, even if its thread never rests.
SETTLE_SECONDS = 0.5


class _Call(NamedTuple):
    answered_at: float
    paths: list[str]


class OtherWriters:
    """`unsettled` has the paths that the sandbox may not have finished with."""

    def __init__(self) -> None:
        self.unsettled: dict[str, Touch] = {}
        self.closings = Closings()
        self._processes = SandboxProcesses()
        self._settled_by_inode: defaultdict[int, set[str]] = defaultdict(set)
        self._held_paths: list[str] = []
        # By thread, as a thread's next call shows that the one before has ended.
        self._latest_calls: dict[int, _Call] = {}

    def note_held(self, path: str, touch: Touch) -> None:
        """The call that is being held is about this path."""
        touch.settled, touch.carried, touch.open_as = None, False, 0
        self.unsettled[path] = touch
        self._held_paths.append(path)

    def note_answer(self, thread: int) -> None:
        """The call that was held is being answered."""
        if self._held_paths:
            self._latest_calls[thread] = _Call(time.monotonic(), self._held_paths)
            self._held_paths = []
        else:
            self._latest_calls.pop(thread, None)

    def note_open(self, path: str, touch: Touch, inode: int) -> None:
        """The sandbox has the file open for writing."""
        if not touch.open_as:
            touch.open_as = inode
            self.closings.watch(path)

    def settled_names(self, inode: int) -> set[str]:
        """The paths that had this inode when they were stamped."""
        return self._settled_by_inode.get(inode, set())

    def settle(self) -> dict[str, Touch]:
        """Stamp the files that the sandbox has finished with, and return them."""
        in_progress = self.calls_in_progress()
        ripe = [path for path, touch in self.unsettled.items() if touch.open_as or path not in in_progress]
        if not ripe:
            self.closings.take()
            return {}
        being_written = self.check_open_files()
        real_path, settled = cache(os.path.realpath), {}
        for path in ripe:
            touch = self.unsettled[path]
            try:
                status = status_in_place(path, real_path)
            except OSError:
                # The command has closed a folder above it.
                del self.unsettled[path]
                continue
            if status and status.st_ino in being_written:
                self.note_open(path, touch, status.st_ino)
                continue
            touch.settled, touch.open_as = stamp_of(status) if status else NOTHING, 0
            settled[path] = self.unsettled.pop(path)
            if status:
                self._settled_by_inode[status.st_ino].add(path)
        return settled

    def calls_in_progress(self) -> set[str]:
        """The paths whose calls were let through so lately that they may not have done their work."""
        since = time.monotonic() - SETTLE_SECONDS
        self._latest_calls = {
            thread: call
            for thread, call in self._latest_calls.items()
            if call.answered_at > since and may_be_in_held_call(thread)
        }
        return {path for call in self._latest_calls.values() for path in call.paths}

    def check_open_files(self) -> set[int]:
        """Mark the open files that another writer has used. Returns the inodes that the sandbox has open."""
        # In this order, or a job that ends in between would seem to have its file both closed and open.
        closed = self.closings.take()
        being_written = self._processes.inodes_being_written()
        for path, touch in self.unsettled.items():
            if touch.open_as:
                was_closed = path in closed and touch.open_as in being_written
                touch.unsure |= was_closed or stamp_at(path)[INODE] != touch.open_as
        return being_written

    def forget(self) -> None:
        self.unsettled.clear()
        self._settled_by_inode.clear()
        self.closings.forget()
