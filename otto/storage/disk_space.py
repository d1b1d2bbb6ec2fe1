"""Advice for a full disk: what in Otto's home takes the most space, and how to free it."""

import errno
import os
import time
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from otto.core.text import byte_size

DISK_FULL_ERRNOS = (errno.ENOSPC, errno.EDQUOT)

# A disk with less free space than this counts as full.
_MIN_FREE_BYTES = 1024 * 1024
# If Otto's home is smaller than this, and under a tenth of the used space, the advice is to look elsewhere.
_WORTH_FREEING_BYTES = 100 * 1024 * 1024
_MAX_PARTS_LISTED = 4
_MAX_MEASURING_SECONDS = 0.5
# The advice is reused for up to this long.
_CACHE_SECONDS = 5
_GENERAL_ADVICE = "Free some space and try again."
_PRUNE_COMMAND = "`otto sessions --prune --older-than 30d` in a terminal"
_DELETED_WITH_SESSIONS = f"Deleting old sessions frees it: {_PRUNE_COMMAND}."


class _HomePart(NamedTuple):
    """A kind of data in Otto's home. `pattern` is a glob that finds it there."""

    title: str
    pattern: str
    how_to_free: str


class _PartSize(NamedTuple):
    """The space that one path takes. If `is_exact` is false, time ran out and the real size is larger."""

    part: _HomePart
    path: Path
    size: int
    is_exact: bool


_HOME_PARTS = (
    _HomePart(
        "Undo's copies of files", "snapshots", "With Otto closed, delete it. Past turns then can't be undone."
    ),
    _HomePart("Saved output", "outputs", _DELETED_WITH_SESSIONS),
    _HomePart("Sessions' temp folders", "temp", _DELETED_WITH_SESSIONS),
    _HomePart("Downloaded models", "models", "Delete those that you don't use."),
    _HomePart("The session log", "otto.db", f"Delete old sessions: {_PRUNE_COMMAND}."),
    _HomePart("The log's backup", "otto.db.*.bak", "Delete it, unless you may go back to an older Otto."),
    _HomePart("Caches", "cache", "Delete it. Otto rebuilds what it needs."),
    _HomePart("Error logs", "logs", "Delete it."),
)


def is_full(folder: Path) -> bool:
    """Whether the disk that holds `folder` has almost no free space."""
    import shutil

    try:
        return shutil.disk_usage(folder).free < _MIN_FREE_BYTES
    except OSError:
        return False


def disk_space_advice(folder: Path) -> str:
    """Sentences that name the largest things in the Otto home that holds `folder`, and how to free each."""
    for candidate in (folder, *folder.parents):
        if os.path.lexists(candidate / "otto.db"):
            return _cached_advice(candidate, int(time.monotonic() / _CACHE_SECONDS))
    return _GENERAL_ADVICE


@lru_cache(maxsize=1)
def _cached_advice(home: Path, _period: int) -> str:
    """The advice for a home. It is cached, because many writes fail on a full disk and measuring is slow."""
    import shutil

    try:
        disk_used = shutil.disk_usage(home).used
        sizes = [_measure(part, path) for part in _HOME_PARTS for path in home.glob(part.pattern)]
    except OSError:
        return _GENERAL_ADVICE
    sizes.sort(key=lambda entry: entry.size, reverse=True)
    total = sum(entry.size for entry in sizes)
    is_exact = all(entry.is_exact for entry in sizes)
    share = f"{_size_text(total, is_exact)} of the {byte_size(disk_used)} in use"
    if is_exact and total < min(disk_used / 10, _WORTH_FREEING_BYTES):
        return (
            f"It isn't Otto's home that is large: it holds {share}. "
            "Free some space elsewhere on the disk, or set OTTO_HOME to a folder on another."
        )
    lines = [f"{_GENERAL_ADVICE} Otto's home holds {share}:"]
    for entry in sizes[:_MAX_PARTS_LISTED]:
        if entry.size >= total / 50 or not entry.is_exact:
            size = _size_text(entry.size, entry.is_exact)
            lines.append(f"  {entry.part.title}, {size}, in {entry.path}. {entry.part.how_to_free}")
    if is_exact and total < disk_used / 2:
        lines.append("Most of the room went to files outside Otto's home.")
    return "\n".join(lines)


def _size_text(size: int, is_exact: bool) -> str:
    return byte_size(size) if is_exact else f"at least {byte_size(size)}"


def _measure(part: _HomePart, path: Path) -> _PartSize:
    if not path.is_dir():
        return _PartSize(part, path, _bytes_on_disk(path.lstat()), is_exact=True)
    size = 0
    folders = [str(path)]
    deadline = time.monotonic() + _MAX_MEASURING_SECONDS
    while folders:
        with suppress(OSError), os.scandir(folders.pop()) as entries:
            for entry in entries:
                if time.monotonic() > deadline:
                    return _PartSize(part, path, size, is_exact=False)
                size += _bytes_on_disk(entry.stat(follow_symlinks=False))
                if entry.is_dir(follow_symlinks=False):
                    folders.append(entry.path)
    return _PartSize(part, path, size, is_exact=True)


def _bytes_on_disk(status: os.stat_result) -> int:
    blocks: int | None = getattr(status, "st_blocks", None)
    return status.st_size if blocks is None else blocks * 512
