"""Removing from the store what was kept for sessions that are being deleted."""

import errno
import time
from contextlib import closing
from pathlib import Path

from otto.snapshots.blob_database import BlobStoreError
from otto.snapshots.blob_store import BlobStore
from otto.snapshots.other_sessions import is_any_call_running
from otto.snapshots.pending import digests_in, pending_digests

# Content this new may be for an entry that another Otto logged after `keep` was read.
_RECENT_NS = 600 * 10**9


def remove_blobs(folder: Path, digests: set[str], workspaces: set[str], keep: set[str]) -> None:
    """Remove `digests`, the snapshots of `workspaces`, and older content that nothing names. It blocks.

    `keep` is all that the remaining sessions name. What a call that isn't logged yet needs stays too.
    Raises `OSError`.
    """
    with closing(BlobStore(folder)) as blob_store:
        try:
            if blob_store.exists():
                _forget(blob_store, digests, workspaces, keep)
        except BlobStoreError as error:
            raise OSError(errno.EIO, str(error), str(folder)) from error


def _forget(blob_store: BlobStore, digests: set[str], workspaces: set[str], keep: set[str]) -> None:
    doomed = digests | blob_store.unneeded_since(time.time_ns() - _RECENT_NS)
    in_snapshots, indexes = set[str](), []
    for name, workspace in blob_store.indexes().items():
        named = digests_in((blob_store.index(name) or b"") + blob_store.patch(name).encode())
        # A snapshot that names no workspace is of a kind that is no longer read.
        if not workspace or workspace in workspaces:
            doomed |= named
            indexes.append(name)
        else:
            in_snapshots |= named | {blob_store.index_digest(name)}
    # The next scan reads again whatever is missing, but a call under way has had its scan.
    if not is_any_call_running(blob_store.folder):
        in_snapshots -= digests
    blob_store.erase(doomed - keep - in_snapshots - pending_digests(blob_store.folder), indexes, workspaces)
