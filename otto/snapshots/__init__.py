"""The record of the files that calls change. `plan` and `restoring` are its inverse."""

from otto.snapshots.blob_store import BlobStore
from otto.snapshots.call_changes import CallChanges
from otto.snapshots.change_format import is_gap, net, real_name
from otto.snapshots.report import changed_files, diff, file_diff, kind_of, summary
from otto.snapshots.tracker import ChangeTracker

__all__ = [
    "BlobStore",
    "CallChanges",
    "ChangeTracker",
    "changed_files",
    "diff",
    "file_diff",
    "is_gap",
    "kind_of",
    "net",
    "real_name",
    "summary",
]
