"""Why undo couldn't put back what a call is about to change. Each answer ends a sentence, or is empty."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from otto.core.text import byte_size, one_line
from otto.files.path_text import folder_prefix
from otto.snapshots import limits
from otto.snapshots.blob_store import BlobStore
from otto.snapshots.change_format import some
from otto.snapshots.rebuilt import RebuiltPlaces
from otto.snapshots.repositories import split_repository
from otto.snapshots.scan.listing import too_many_files
from otto.snapshots.scan.recorder import Before
from otto.snapshots.scan.scanner import HOME_OR_DISK, is_home_or_disk
from otto.snapshots.scope import TrackedScope


def named_obstacle(blob_store: BlobStore, paths: Sequence[Path]) -> str:
    for path in paths:
        with suppress(OSError):
            if path.is_file() and (size := path.stat().st_size) > blob_store.bytes_available():
                return f"there is no room for a copy of {byte_size(size)} {blob_store.limited_by()}"
    return ""


def scan_obstacle(before: Before, bounds: TrackedScope) -> str:
    for folder, reason in before.skipped.items():
        return f"{one_line(str(folder))} has no snapshot, as {reason}"
    for _, snapshot in before.snapshots:
        if snapshot.trouble:
            return f"the undo store can't be written ({one_line(snapshot.trouble)})"
    paths = (
        folder_prefix(scanner.top) + name for scanner, found in before.snapshots for name, _ in found.unkept()
    )
    # The sandbox lets nothing write to a repository.
    if unkept := [bounds.short(path) for path in paths if not split_repository(path)]:
        return f"no copy of {some(unkept)} could be kept"
    return ""


def why_not_scannable(folder: Path, *, count: bool) -> str:
    """With `count` it lists the folder, which takes far less time than a scan."""
    if is_home_or_disk(folder):
        return HOME_OR_DISK
    entries, rebuilt, top = 0, RebuiltPlaces(), folder.as_posix()
    for parent, folders, names in os.walk(top) if count else ():
        entries += len(folders) + len(names)
        if entries > limits.MAX_ENTRIES:
            return too_many_files()
        folders[:] = [name for name in folders if not rebuilt.of_folder(top, Path(parent, name).as_posix())]
    return ""
