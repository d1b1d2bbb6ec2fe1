"""Recording a few known paths before and after a call, without scanning the workspace.

`otto/snapshots/__init__.py` defines the terms used here, such as blob, version and tracked folder.
"""

import os
import stat
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from otto.files.no_follow import status_of
from otto.files.stamps import MODE, stamp_of
from otto.snapshots.blob_database import BlobStoreError
from otto.snapshots.blob_store import BlobStore
from otto.snapshots.blob_writer import AfterCallReader, SaveFailed, save_version
from otto.snapshots.file_versions import FileVersion, VersionPairs
from otto.snapshots.scope import TrackedScope


class PathSnapshot:
    """A snapshot of the given paths. The constructor records their state before the call.

    A file's content is saved if `may_copy(path, size)` is true. `unrecorded` has the paths that aren't
    tracked or couldn't be examined.
    """

    def __init__(
        self,
        blob_store: BlobStore,
        scope: TrackedScope,
        paths: Iterable[Path],
        may_copy: Callable[[str, int], bool] = lambda path, size: True,
    ) -> None:
        self.unrecorded: set[str] = set()
        self._may_copy = may_copy
        self._blob_store = blob_store
        self._scope = scope
        self._before: dict[str, FileVersion | None] = {}
        for path in paths:
            try:
                self._add(scope.root / path)
            except (OSError, ValueError):
                self.unrecorded.add(str(path))
        with suppress(BlobStoreError):
            blob_store.mark_needed(
                version.digest for version in self._before.values() if version and version.digest
            )

    def unsaved_files(self) -> list[str]:
        """The regular files whose content wasn't saved."""
        return [
            path
            for path, version in self._before.items()
            if version and stat.S_ISREG(version.stamp[MODE]) and not version.digest
        ]

    def compare(self) -> VersionPairs:
        """The version at each path when the snapshot was made, and now."""
        pairs: VersionPairs = {}
        reader = AfterCallReader(self._blob_store)
        for path, before in self._before.items():
            try:
                pairs[path] = before, reader.read(path, status_of(path), before.digest if before else None)
            except OSError:
                self.unrecorded.add(self._scope.relative(path))
        reader.flush()
        return pairs

    def _add(self, given: Path) -> None:
        # If the path is a symlink, a tool may replace the link or write to its target, so both are recorded.
        for path in {Path(os.path.realpath(given.parent), given.name), Path(os.path.realpath(given))}:
            if not self._scope.split(path):
                self.unrecorded.add(self._scope.name_of(path))
                continue
            # Writing a file creates the missing folders above it, so those are recorded too.
            while path.as_posix() not in self._before and path not in self._scope.folders:
                self._before[path.as_posix()] = self._save(path.as_posix())
                path = path.parent
                if os.path.lexists(path):
                    break

    def _save(self, path: str) -> FileVersion | None:
        status = status_of(path)
        if not status:
            return None
        if not stat.S_ISREG(status.st_mode) or self._may_copy(path, status.st_size):
            with suppress(SaveFailed):
                return save_version(
                    self._blob_store, path, status, self._blob_store.bytes_available, may_link=False
                )
        return FileVersion(stamp_of(status), None)
