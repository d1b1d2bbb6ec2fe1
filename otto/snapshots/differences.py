"""Comparing files before and after a tool call to list its changes, including moves and hard links.

`otto/snapshots/__init__.py` defines the terms used here, such as version and tracked folder.
"""

from __future__ import annotations

import os
import stat
from collections.abc import Collection
from contextlib import suppress
from typing import TYPE_CHECKING

from otto.files.stamps import INODE, MODE, MODIFIED
from otto.snapshots.derived_names import DerivedNames
from otto.snapshots.file_versions import VersionPairs, has_left_path, state_of, versions_differ
from otto.snapshots.system_calls import created_ns

if TYPE_CHECKING:
    from otto.core.json_types import FileChange


def changes_of(pairs: VersionPairs, turn_began: int, moved_in: Collection[str] = ()) -> list[FileChange]:
    """A change for each path whose versions before and after differ.

    Where they apply, a change gets the fields that a restore needs: `from` for a renamed folder, `moved` for
    a moved file, and `inode` for a file that was changed in place and has other hard links.

    `moved_in` are the paths that are known to have been moved in from an untracked place. A file that is new
    at its path, but was created before `turn_began`, is taken to have been moved in too.
    """
    old_path_by_inode = {
        before.stamp[INODE]: path
        for path, (before, after) in pairs.items()
        if before and has_left_path(before, after)
    }
    gone = {path for path in moved_in if not os.path.lexists(path)}
    from_outside = DerivedNames(present=set(moved_in) - gone, gone=gone)
    changes: list[FileChange] = []
    for path, (before, after) in pairs.items():
        if not versions_differ(before, after):
            continue
        change: FileChange = {"path": path, "before": state_of(before), "after": state_of(after)}
        changes.append(change)
        if not after:
            continue
        inode = after.stamp[INODE]
        if stat.S_ISDIR(after.stamp[MODE]):
            # The creation time is checked because a new folder may reuse the inode of a deleted one.
            if not before and inode in old_path_by_inode and (created_ns(path) or 0) < turn_began:
                change["from"] = old_path_by_inode[inode]
        elif path in from_outside:
            change["moved"] = "outside"
        elif before and before.stamp[INODE] == inode:
            if _link_count(path) > 1:
                change["inode"] = inode
        elif inode in old_path_by_inode:
            change["moved"] = "inside"
        elif _is_old_file_with_one_name(path, after.stamp[MODIFIED], turn_began):
            change["moved"] = "outside"
    return changes


def existed_before(path: str, modified_ns: int, time_ns: int) -> bool:
    """Whether the file at `path` existed before this time. `modified_ns` is 0 if nothing is there.

    The creation time is used where the disk has one, because unpacking gives a new file an old
    modification time.
    """
    return bool(modified_ns) and (created_ns(path) or modified_ns) < time_ns


def _is_old_file_with_one_name(path: str, modified_ns: int, turn_began: int) -> bool:
    if modified_ns >= turn_began or _link_count(path) != 1:
        return False
    return (created_ns(path) or turn_began) < turn_began


def _link_count(path: str) -> int:
    with suppress(OSError):
        return os.lstat(path).st_nlink
    return 1
