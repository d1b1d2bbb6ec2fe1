"""Small path helpers that the sandbox's modules share."""

import os
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

from otto.files.path_text import home_folder


def is_within(path: str, folder: str) -> bool:
    """Whether `path` is `folder` or lies inside it."""
    return path == folder or path.startswith(folder.rstrip(os.sep) + os.sep)


def parents(path: str) -> Iterator[str]:
    """The folders above an absolute path, from the nearest up to "/"."""
    while len(path) > 1:
        path = path.rpartition("/")[0] or "/"
        yield path


def change_stamp(path: str | Path) -> tuple[int, ...]:
    """A value that changes when a file's content or a folder's entries change. The inode comes first.

    It is empty for a path that doesn't exist.
    """
    try:
        status = os.stat(path)  # noqa: PTH116 (it runs for many paths before each command)
    except (OSError, ValueError):
        return ()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def cache_home(environ: Mapping[str, str]) -> Path:
    """The folder in which the user's programs keep their caches, such as ~/.cache."""
    folder = Path(environ.get("XDG_CACHE_HOME", ""))
    if folder.is_absolute():
        return folder
    return home_folder(environ) / ("Library/Caches" if sys.platform == "darwin" else ".cache")
