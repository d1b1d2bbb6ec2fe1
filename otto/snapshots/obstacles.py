"""Checks, made before a call, for reasons why undo couldn't restore what the call changes.

Each function returns a clause that can end a sentence, or "" if there is no such reason.
"""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from otto.snapshots import limits
from otto.snapshots.blob_store import BlobStore


def why_not_savable(blob_store: BlobStore, paths: Sequence[Path]) -> str:
    """Why undo couldn't save a copy of one of these files."""
    for path in paths:
        with suppress(OSError):
            size = path.stat().st_size if path.is_file() else 0
            if size and size > blob_store.bytes_available():
                return blob_store.no_room_reason(size)
    return ""


def why_not_scannable(folder: Path, *, count: bool) -> str:
    """Why the workspace or an extra folder can't be scanned for changes.

    With `count`, the folder's entries are counted, which blocks.
    """
    # Copying a home folder would also copy the user's keys.
    if folder == folder.parent or str(folder) == os.path.realpath(os.path.expanduser("~")):  # noqa: PTH111
        return "it is a home folder or a whole disk"
    if count and _has_too_many_entries(folder.as_posix()):
        return too_many_entries_reason()
    return ""


def too_many_entries_reason() -> str:
    return f"it holds over {limits.MAX_ENTRIES:,} files"


def _has_too_many_entries(tracked_folder: str) -> bool:
    from otto.snapshots.rebuilt import RebuiltRoots

    rebuilt = RebuiltRoots()
    entries = 0
    for parent, subfolders, files in os.walk(tracked_folder):
        entries += len(subfolders) + len(files)
        if entries > limits.MAX_ENTRIES:
            return True
        subfolders[:] = [
            name
            for name in subfolders
            if not rebuilt.root_of_folder(tracked_folder, Path(parent, name).as_posix())
        ]
    return False
