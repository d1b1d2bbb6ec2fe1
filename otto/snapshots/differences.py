"""Turning what was at each path before and after a call into the record's changes."""

import os
import stat
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any

from otto.core.messages import Json
from otto.snapshots.change_format import state
from otto.snapshots.scan.tree import INODE, MODE, MODIFIED, SIZE, File
from otto.snapshots.system_calls import created_ns

# By absolute path.
Pairs = dict[str, tuple[File | None, File | None]]


def state_of(file: File | None) -> Json | None:
    return state(file[0][MODE], file[0][SIZE], file[1]) if file else None


def differ(before: File | None, after: File | None) -> bool:
    if before is None or after is None:
        return before is not after
    if stat.S_ISDIR(before[0][MODE]) or stat.S_ISDIR(after[0][MODE]):
        return before[0][MODE] != after[0][MODE]
    if before[1] is None or after[1] is None:
        # The change time is left out, as making a hard link to keep the file moves it.
        return any(before[0][part] != after[0][part] for part in (MODE, SIZE, MODIFIED, INODE))
    return state_of(before) != state_of(after)


def is_replaced(before: File | None, after: File | None) -> bool:
    """Whether the file has left its path. After `sed -i.bak`, an equal one may have taken its place."""
    return before is not None and (after is None or after[0][INODE] != before[0][INODE])


def changes_of(
    pairs: Mapping[str, tuple[File | None, File | None]],
    turn_began: int,
    arrivals: Collection[str] = (),
) -> list[Json]:
    """The changes, with absolute paths, and marked with what a restore must know. See `records.py`.

    `arrivals` are paths that are known to have been moved in from outside the record.
    """
    left = {
        before[0][INODE]: path
        for path, (before, after) in pairs.items()
        if before and is_replaced(before, after)
    }
    # What is in such a path, or has been made from it, as `a.csv.gz` is.
    arrived = tuple(f"{path}{end}" for path in arrivals for end in "/.")
    changes: list[Json] = []
    for path, (before, after) in pairs.items():
        if not differ(before, after):
            continue
        item: dict[str, Any] = {"path": path, "before": state_of(before), "after": state_of(after)}
        changes.append(item)
        if not after:
            continue
        stamp = after[0]
        if stat.S_ISDIR(stamp[MODE]):
            # A new folder may be given the inode of one that was just deleted.
            if not before and stamp[INODE] in left and (created_ns(path) or 0) < turn_began:
                item["from"] = left[stamp[INODE]]
        elif f"{path}/".startswith(arrived):
            item["moved"] = "outside"
        elif before and before[0][INODE] == stamp[INODE]:
            if _links(path) > 1:
                item["inode"] = stamp[INODE]
        elif stamp[INODE] in left:
            item["moved"] = "inside"
        elif (
            stamp[MODIFIED] < turn_began
            and _links(path) == 1
            and (created_ns(path) or turn_began) < turn_began
        ):
            item["moved"] = "outside"
    return changes


def is_older(path: str, modified: int, moment: int) -> bool:
    """Whether a file was there before `moment`. Unpacking gives a new file an old modification time."""
    return bool(modified) and (created_ns(path) or modified) < moment


def _links(path: str) -> int:
    with suppress(OSError):
        return os.lstat(path).st_nlink
    return 1
