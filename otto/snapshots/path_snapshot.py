"""A snapshot of only the paths that a call names."""

import os
import stat
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from otto.snapshots.blob_database import BlobStoreError
from otto.snapshots.blob_store import BlobStore
from otto.snapshots.blob_writer import AfterStates, NotKept, save_version, status_of
from otto.snapshots.differences import Pairs
from otto.snapshots.scan.tree import MODE, File, stamp_of
from otto.snapshots.scope import TrackedScope


class PathSnapshot:
    """The constructor keeps what is at the paths, if `may_copy` says so of a path and its size.

    `missed` has the paths that can't be recorded.
    """

    def __init__(
        self,
        blob_store: BlobStore,
        bounds: TrackedScope,
        paths: Iterable[Path],
        may_copy: Callable[[str, int], bool] = lambda path, size: True,
    ) -> None:
        self.missed: set[str] = set()
        self._may_copy = may_copy
        self._blob_store, self._bounds = blob_store, bounds
        self._before: dict[str, File | None] = {}
        for given in paths:
            try:
                self._add(bounds.root / given)
            except (OSError, ValueError):
                self.missed.add(str(given))
        with suppress(BlobStoreError):
            blob_store.mark_needed(file[1] for file in self._before.values() if file and file[1])

    def unkept(self) -> list[str]:
        files = ((path, file) for path, file in self._before.items() if file and stat.S_ISREG(file[0][MODE]))
        return [path for path, (_, digest) in files if not digest]

    def compare(self) -> Pairs:
        """What is at each path, before and now."""
        pairs: Pairs = {}
        looks = AfterStates(self._blob_store)
        for path, before in self._before.items():
            try:
                pairs[path] = before, looks.look(path, status_of(path), before[1] if before else None)
            except OSError:
                self.missed.add(self._bounds.short(path))
        looks.writer.flush()
        return pairs

    def _add(self, given: Path) -> None:
        # A tool may replace a link, or write through it.
        ends = {Path(os.path.realpath(given.parent), given.name), Path(os.path.realpath(given))}
        for path in ends:
            if not self._bounds.split(path):
                self.missed.add(self._bounds.name(path))
                continue
            # Writing a file makes the folders above it.
            while path.as_posix() not in self._before and path not in self._bounds.tops:
                self._before[path.as_posix()] = self._keep(path.as_posix())
                if os.path.lexists(path := path.parent):
                    break

    def _keep(self, path: str) -> File | None:
        if not (status := status_of(path)):
            return None
        if not stat.S_ISREG(status.st_mode) or self._may_copy(path, status.st_size):
            with suppress(NotKept):
                return save_version(
                    self._blob_store, path, status, self._blob_store.bytes_available, leaving=False
                )
        return stamp_of(status), None
