"""The record of the files that calls change. `plan` and `restoring` are its inverse."""

from otto.snapshots.blob_store import Shelf
from otto.snapshots.call_changes import Watch
from otto.snapshots.change_format import is_gap, net, real_name
from otto.snapshots.report import changed_files, diff, file_diff, kind_of, summary
from otto.snapshots.tracker import Tracker

__all__ = [
    "Shelf",
    "Tracker",
    "Watch",
    "changed_files",
    "diff",
    "file_diff",
    "is_gap",
    "kind_of",
    "net",
    "real_name",
    "summary",
]
