"""Removing the copies of files that undo saved for sessions which are being deleted.

`otto/snapshots/__init__.py` defines the terms used here, such as blob, digest and scan.
"""

import errno
import time
from contextlib import closing
from pathlib import Path

from otto.snapshots.blob_database import BlobStoreError
from otto.snapshots.blob_store import BlobStore
from otto.snapshots.other_sessions import is_any_scanned_call_running
from otto.snapshots.pending import digests_in, pending_digests

# A blob this new may belong to an entry that another Otto logged after the caller read `keep`.
_RECENT_NS = 600 * 10**9


def remove_blobs(folder: Path, digests: set[str], workspaces: set[str], keep: set[str]) -> None:
    """Erase the blobs in `digests`, the snapshots of `workspaces`, and older blobs that nothing refers to.

    `keep` has every digest in the remaining sessions. Those blobs stay, and so do the blobs of calls that
    aren't logged yet. It blocks, and raises `OSError`.
    """
    with closing(BlobStore(folder)) as blob_store:
        try:
            if blob_store.exists():
                _remove(blob_store, digests, workspaces, keep)
        except BlobStoreError as error:
            raise OSError(errno.EIO, str(error), str(folder)) from error


def _remove(blob_store: BlobStore, digests: set[str], workspaces: set[str], keep: set[str]) -> None:
    candidates = digests | blob_store.unneeded_since(time.time_ns() - _RECENT_NS)
    in_other_snapshots: set[str] = set()
    snapshots_to_erase = []
    for name, workspace in blob_store.snapshot_workspaces().items():
        in_snapshot = digests_in(
            (blob_store.read_snapshot(name) or b"") + blob_store.read_patch(name).encode()
        )
        # A snapshot with no workspace is in an old format that is no longer read.
        if not workspace or workspace in workspaces:
            candidates |= in_snapshot
            snapshots_to_erase.append(name)
        else:
            in_other_snapshots |= in_snapshot | {blob_store.snapshot_digest(name)}
    # The deleted sessions' blobs may go even if another workspace's snapshot has them, because the next scan
    # saves any that is missing. That isn't safe while a call is running, because its undo relies on the scan
    # that was made before it.
    if not is_any_scanned_call_running(blob_store.folder):
        in_other_snapshots -= digests
    unused = candidates - keep - in_other_snapshots - pending_digests(blob_store.folder)
    blob_store.erase(unused, snapshots_to_erase, workspaces)
