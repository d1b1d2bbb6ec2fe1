"""Noticing when a program outside the sandbox writes to a file that a command has touched.

When the sandbox has finished with a path, the path is *settled*: its stamp (mode, size, times and inode) is
recorded, and any later change must be someone else's. While the sandbox keeps a file open, the observer, the
process that watches the sandbox, is not told of writes to that file. Another writer is then noticed when it
closes the file. A *held call* is a system call that waits for the observer's answer.
"""

import os
import sys
import time
from collections import defaultdict
from functools import cache
from typing import NamedTuple

from otto.files.stamps import INODE, stamp_of
from otto.snapshots.observer.stamps import ABSENT, stamp_at, status_without_links
from otto.snapshots.observer.touched_path import TouchedPath

if sys.platform == "linux":
    from otto.snapshots.observer.close_events import CloseEvents
    from otto.snapshots.observer.processes import SandboxProcesses, may_be_in_held_call

assert sys.platform == "linux"

# A held call that was answered this long ago is taken to have finished, even if its thread is still busy.
SETTLE_SECONDS = 0.5


class _AllowedCall(NamedTuple):
    """A held call that was allowed to go on, with the paths that it is about."""

    answered_at: float
    paths: list[str]


class OtherWriters:
    """Tracks when the sandbox has finished with each path, and whether another program wrote to it too.

    `unsettled` has the paths that the sandbox may not have finished with.
    """

    def __init__(self) -> None:
        self.unsettled: dict[str, TouchedPath] = {}
        self.close_events = CloseEvents()
        self._processes = SandboxProcesses()
        self._settled_by_inode: defaultdict[int, set[str]] = defaultdict(set)
        self._paths_of_held_call: list[str] = []
        # Only each thread's latest call matters, because a new call shows that the one before has ended.
        self._latest_call_by_thread: dict[int, _AllowedCall] = {}

    def note_held(self, path: str, touched: TouchedPath) -> None:
        """Note that the call which is now being held is about this path."""
        touched.settled_stamp = None
        touched.is_carried_over = False
        touched.open_inode = 0
        self.unsettled[path] = touched
        self._paths_of_held_call.append(path)

    def note_answer(self, thread: int) -> None:
        """Note that the held call, which this thread made, is about to be answered."""
        if self._paths_of_held_call:
            self._latest_call_by_thread[thread] = _AllowedCall(time.monotonic(), self._paths_of_held_call)
            self._paths_of_held_call = []
        else:
            self._latest_call_by_thread.pop(thread, None)

    def note_open(self, path: str, touched: TouchedPath, inode: int) -> None:
        """Note that the sandbox has the file open for writing."""
        if not touched.open_inode:
            touched.open_inode = inode
            self.close_events.watch(path)

    def settled_paths_of(self, inode: int) -> set[str]:
        """The paths that had this inode when they were settled."""
        return self._settled_by_inode.get(inode, set())

    def settle(self) -> dict[str, TouchedPath]:
        """Settle the paths that the sandbox has finished with, and return them."""
        in_progress = self.paths_of_running_calls()
        candidates = [
            path for path, touched in self.unsettled.items() if touched.open_inode or path not in in_progress
        ]
        if not candidates:
            # The events are discarded, or `poll` would report them again at once.
            self.close_events.take_closed_paths()
            return {}
        open_inodes = self.check_open_files()
        real_path = cache(os.path.realpath)
        settled = {}
        for path in candidates:
            touched = self.unsettled[path]
            try:
                status = status_without_links(path, real_path)
            except OSError:
                # The command has made a folder above the path unreadable.
                del self.unsettled[path]
                continue
            if status and status.st_ino in open_inodes:
                self.note_open(path, touched, status.st_ino)
                continue
            touched.settled_stamp = stamp_of(status) if status else ABSENT
            touched.open_inode = 0
            settled[path] = self.unsettled.pop(path)
            if status:
                self._settled_by_inode[status.st_ino].add(path)
        return settled

    def paths_of_running_calls(self) -> set[str]:
        """The paths of the held calls that were answered so recently that they may not have finished."""
        oldest = time.monotonic() - SETTLE_SECONDS
        self._latest_call_by_thread = {
            thread: call
            for thread, call in self._latest_call_by_thread.items()
            if call.answered_at > oldest and may_be_in_held_call(thread)
        }
        return {path for call in self._latest_call_by_thread.values() for path in call.paths}

    def check_open_files(self) -> set[int]:
        """Note which of the files that the sandbox opened may have been written by another program too.

        Returns the inodes that the sandbox has open for writing.
        """
        # The order matters. A job that ends between these two lines must not seem to have closed its
        # file and also to have it open.
        closed = self.close_events.take_closed_paths()
        open_inodes = self._processes.inodes_being_written()
        for path, touched in self.unsettled.items():
            if touched.open_inode:
                was_closed_by_another = path in closed and touched.open_inode in open_inodes
                if was_closed_by_another or stamp_at(path)[INODE] != touched.open_inode:
                    touched.is_unsure = True
        return open_inodes

    def reset(self) -> None:
        """Forget every path, after Otto has collected the changes."""
        self.unsettled.clear()
        self._settled_by_inode.clear()
        self.close_events.unwatch_all()
