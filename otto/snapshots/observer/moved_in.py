"""Noticing files that come into the workspace from a place that undo doesn't cover."""

import filecmp
import stat
from collections import defaultdict
from contextlib import suppress

from otto.snapshots import limits
from otto.snapshots.differences import is_older
from otto.snapshots.observer.stamps import stamp_at
from otto.snapshots.scan.tree import MODE, MODIFIED, SIZE


class Arrivals:
    """`paths` are those that may now hold the last copy of a file from before the turn."""

    def __init__(self, turn_began: int) -> None:
        self.paths: set[str] = set()
        self._turn_began = turn_began
        self._unsorted: list[str] = []
        self._by_size: defaultdict[int, set[str]] = defaultdict(set)

    def written(self, path: str) -> None:
        self._unsorted.append(path)

    def renamed(self, source: str, target: str) -> None:
        if is_older(source, stamp_at(source)[MODIFIED], self._turn_began):
            self.paths.add(target)

    def removed_outside(self, path: str) -> None:
        """Between two mounts, `mv` copies and then removes."""
        if not (self._unsorted or self._by_size):
            return
        stamp = stamp_at(path)
        if not (stat.S_ISREG(stamp[MODE]) and is_older(path, stamp[MODIFIED], self._turn_began)):
            return
        while self._unsorted:
            copy = self._unsorted.pop()
            self._by_size[stamp_at(copy)[SIZE]].add(copy)
        for copy in self._by_size.get(stamp[SIZE], set()) - self.paths:
            with suppress(OSError):
                if stamp[SIZE] > limits.MAX_HASHED_BYTES or filecmp.cmp(path, copy, shallow=False):
                    self.paths.add(copy)
