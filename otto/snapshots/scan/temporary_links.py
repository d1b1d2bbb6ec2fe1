"""Hard links that last for one tool call, so that undo can restore files that there is no room to copy.

Such a link preserves a file that the call moves or deletes. It doesn't preserve one that the call writes to.
"""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from otto.files.stamps import MODIFIED, SIZE, Stamp
from otto.snapshots.blob_database import BlobStoreError
from otto.snapshots.blob_store import BlobStore


class TemporaryLinks:
    """Hard links in the blob store's folder to the given files. A file that can't be linked is skipped."""

    def __init__(self, blob_store: BlobStore, paths: Iterable[str] = ()) -> None:
        self._blob_store = blob_store
        self._links: dict[str, Path] = {}
        for path in paths:
            link = blob_store.files.folder / f"loan-{os.urandom(8).hex()}"
            with suppress(OSError):
                link.parent.mkdir(0o700, exist_ok=True)
                os.link(path, link)
                self._links[path] = link

    def save(self, path: str, stamp: Stamp) -> str | None:
        """Put the file that was at `path` in the blob store, and return the hash of its content.

        It returns None if the file can't be saved, or if its size or modification time no longer matches
        `stamp`.
        """
        with suppress(KeyError, OSError, BlobStoreError):
            status = self._links[path].lstat()
            if (status.st_size, status.st_mtime_ns) == (stamp[SIZE], stamp[MODIFIED]):
                return self._blob_store.save_file(str(self._links[path]), 0, may_link=True)
        return None

    def release(self) -> None:
        """Delete the links."""
        while self._links:
            _, link = self._links.popitem()
            with suppress(OSError):
                link.unlink()
