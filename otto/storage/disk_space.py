"""Saying what has taken the room, when Otto's home can't be written for lack of it."""

import errno
import os
import time
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from otto.core.text import byte_size

DISK_FULL_ERRNOS = (errno.ENOSPC, errno.EDQUOT)

_FULL_BYTES = 1024 * 1024
_WORTH_FREEING_BYTES = 100 * 1024 * 1024
_MOST_LISTED = 4
_MEASURING_SECONDS = 0.5
_REMEMBERED_SECONDS = 5
_GENERAL = "Free some space and try again."
_PRUNE = "`otto sessions --prune --older-than 30d`"
_WITH_SESSIONS = f"It goes with its sessions: {_PRUNE}."
# What it is called, its names in the home, and how to free it.
_PARTS = (
    ("Undo's copies of files", "snapshots", "With Otto closed, delete it. Past turns then can't be undone."),
    ("Saved output", "outputs", _WITH_SESSIONS),
    ("Sessions' temp folders", "temp", _WITH_SESSIONS),
    ("Downloaded models", "models", "Delete those that you don't use."),
    ("The session log", "otto.db", f"Delete old sessions: {_PRUNE}."),
    ("The log's backup", "otto.db.*.bak", "Delete it, unless you may go back to an older Otto."),
    ("Caches", "cache", "Delete it. Otto rebuilds what it needs."),
    ("Error logs", "logs", "Delete it."),
)


def is_full(folder: Path) -> bool:
    import shutil

    try:
        return shutil.disk_usage(folder).free < _FULL_BYTES
    except OSError:
        return False


def disk_space_advice(folder: Path) -> str:
    """The largest things in the Otto home that holds `folder` and how to free each, in whole sentences."""
    home = next((one for one in (folder, *folder.parents) if os.path.lexists(one / "otto.db")), None)
    if home is None:
        return _GENERAL
    # A full disk fails many writes in a row, and measuring takes time.
    return _advice(home, int(time.monotonic() / _REMEMBERED_SECONDS))


@lru_cache(maxsize=1)
def _advice(home: Path, _period: int) -> str:
    import shutil

    try:
        used = shutil.disk_usage(home).used
        parts = [(*_size_of(path), what, path, fix) for what, name, fix in _PARTS for path in home.glob(name)]
    except OSError:
        return _GENERAL
    parts.sort(key=lambda part: part[0], reverse=True)
    total, measured = sum(part[0] for part in parts), all(part[1] for part in parts)
    share = f"{byte_size(total)} of the {byte_size(used)} in use"
    elsewhere = "Free some space elsewhere on the disk, or set OTTO_HOME to a folder on another."
    if measured and total < min(used / 10, _WORTH_FREEING_BYTES):
        return f"It isn't Otto's home that is large: it holds {share}. {elsewhere}"
    lines = [f"{_GENERAL} Otto's home holds {'' if measured else 'at least '}{share}:"]
    for size, whole, what, path, fix in parts[:_MOST_LISTED]:
        if size >= total / 50 or not whole:
            lines.append(f"  {what}, {'' if whole else 'at least '}{byte_size(size)}, in {path}. {fix}")
    if measured and total < used / 2:
        lines.append("Most of the room went to files outside Otto's home.")
    return "\n".join(lines)


def _size_of(path: Path) -> tuple[int, bool]:
    """The bytes that a file or folder takes on the disk, and whether there was time to count them all."""
    if not path.is_dir():
        return _on_disk(path.lstat()), True
    size, folders, deadline = 0, [str(path)], time.monotonic() + _MEASURING_SECONDS
    while folders:
        with suppress(OSError), os.scandir(folders.pop()) as entries:
            for entry in entries:
                if time.monotonic() > deadline:
                    return size, False
                size += _on_disk(entry.stat(follow_symlinks=False))
                if entry.is_dir(follow_symlinks=False):
                    folders.append(entry.path)
    return size, True


def _on_disk(status: os.stat_result) -> int:
    blocks: int | None = getattr(status, "st_blocks", None)
    return status.st_size if blocks is None else blocks * 512
