"""A version of a file, which is what was at a path at one moment, and how to compare two versions.

A version is a *stamp* (the file's mode, size, times and inode) and a *digest* (a hash of its content).
"""

from __future__ import annotations

import stat
from typing import TYPE_CHECKING, NamedTuple

from otto.files.stamps import INODE, MODE, MODIFIED, SIZE, Stamp
from otto.snapshots.change_format import file_state

if TYPE_CHECKING:
    from otto.core.json_types import FileState


class FileVersion(NamedTuple):
    """A file, a link or a folder at one moment. `digest` is None for a folder, and for unknown content."""

    stamp: Stamp
    digest: str | None


# For each absolute path, its version before and after a call. None means that nothing was there.
VersionPairs = dict[str, tuple[FileVersion | None, FileVersion | None]]


def state_of(version: FileVersion | None) -> FileState | None:
    """The version in the form that the session log stores."""
    if version is None:
        return None
    return file_state(version.stamp[MODE], version.stamp[SIZE], version.digest)


def versions_differ(before: FileVersion | None, after: FileVersion | None) -> bool:
    """Whether the kind, the mode or the content changed. Without both digests, the stamps decide."""
    if before is None or after is None:
        return before is not after
    if stat.S_ISDIR(before.stamp[MODE]) or stat.S_ISDIR(after.stamp[MODE]):
        return before.stamp[MODE] != after.stamp[MODE]
    if before.digest is None or after.digest is None:
        # The change time is left out, because making a hard link to save the file updates it.
        return any(before.stamp[field] != after.stamp[field] for field in (MODE, SIZE, MODIFIED, INODE))
    return state_of(before) != state_of(after)


def has_left_path(before: FileVersion | None, after: FileVersion | None) -> bool:
    """Whether the file was moved or deleted. After `sed -i.bak`, an equal file may be in its place."""
    return before is not None and (after is None or after.stamp[INODE] != before.stamp[INODE])
