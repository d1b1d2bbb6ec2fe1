"""Hard links that hold, for the length of a call, the files that there is no room to copy.

Such a link saves a file that the call moves or deletes, though not one that it writes to.
"""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from otto.snapshots.blob_database import BlobStoreError
from otto.snapshots.blob_store import BlobStore
from otto.snapshots.scan.tree import MODIFIED, SIZE, Stamp


class Loans:
    def __init__(self, blob_store: BlobStore, paths: Iterable[str]) -> None:
        self._blob_store = blob_store
        self._links: dict[str, Path] = {}
        for path in paths:
            link = blob_store.files.folder / f"loan-{os.urandom(8).hex()}"
            with suppress(OSError):
                link.parent.mkdir(0o700, exist_ok=True)
                os.link(path, link)
                self._links[path] = link

    def keep(self, path: str, stamp: Stamp) -> str | None:
        """Keep for good the file that was at a path, if it is still as `stamp` says. Returns its digest."""
        with suppress(KeyError, OSError, BlobStoreError):
            status = self._links[path].lstat()
            if (status.st_size, status.st_mtime_ns) == (stamp[SIZE], stamp[MODIFIED]):
                return self._blob_store.keep_file(str(self._links[path]), 0, leaving=True)
        return None

    def release(self) -> None:
        while self._links:
            with suppress(OSError):
                self._links.popitem()[1].unlink()
