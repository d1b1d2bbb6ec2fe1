"""Noticing files that a command moves into the workspace from a place that undo doesn't save.

Such a place is called *untracked* here. It may be outside the workspace, or a folder such as `node_modules`.
A file from there may have no other copy, so undo must not delete it as it would a new file.
"""

import filecmp
import stat
from collections import defaultdict
from contextlib import suppress

from otto.files.stamps import MODE, MODIFIED, SIZE
from otto.snapshots import limits
from otto.snapshots.differences import existed_before
from otto.snapshots.observer.stamps import stamp_at


class MovedInFiles:
    """Collects in `paths` the tracked paths that may hold the only copy of a file from before the turn."""

    def __init__(self, turn_began: int) -> None:
        self.paths: set[str] = set()
        self._turn_began = turn_began
        # The files that commands have written. They are grouped by size only when that is first needed.
        self._newly_written: list[str] = []
        self._written_by_size: defaultdict[int, set[str]] = defaultdict(set)

    def note_write(self, path: str) -> None:
        self._newly_written.append(path)

    def note_rename(self, source: str, target: str) -> None:
        """Note that an untracked `source` is about to be renamed to a tracked `target`."""
        if existed_before(source, stamp_at(source)[MODIFIED], self._turn_began):
            self.paths.add(target)

    def note_untracked_removal(self, path: str) -> None:
        """Look for copies of an untracked file that is about to be removed.

        Between two mounts, `mv` can't rename a file, so it copies the file and then removes it.
        """
        if not (self._newly_written or self._written_by_size):
            return
        stamp = stamp_at(path)
        if not (stat.S_ISREG(stamp[MODE]) and existed_before(path, stamp[MODIFIED], self._turn_began)):
            return
        while self._newly_written:
            written = self._newly_written.pop()
            self._written_by_size[stamp_at(written)[SIZE]].add(written)
        for candidate in self._written_by_size.get(stamp[SIZE], set()) - self.paths:
            with suppress(OSError):
                if stamp[SIZE] > limits.MAX_HASHED_BYTES or filecmp.cmp(path, candidate, shallow=False):
                    self.paths.add(candidate)
