"""Finding which paths in a trial's workspace changed, by comparing their contents before and after."""

import hashlib
import os
import stat
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

# Just running the code creates these folders, so they don't count as changes.
_CACHE_FOLDERS = ("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache")


@dataclass(frozen=True)
class _PathSummary:
    """What is compared to tell whether a path changed. All fields are empty if it can't be read."""

    # The type of file, and whether its owner may execute it.
    mode: int = 0
    size: int = 0
    # A file's SHA-256, or a link's target.
    content: str = ""


@dataclass(frozen=True)
class WorkspaceListing:
    """The state of every path in a workspace at one moment, by relative path."""

    paths: Mapping[str, _PathSummary]


def snapshot_workspace(root: Path) -> WorkspaceListing:
    return WorkspaceListing({name: _summarize(root / name) for name in _relative_paths(root)})


def changed_paths(root: Path, before: WorkspaceListing) -> list[str]:
    """A line such as `M src/a.py` for each path that was added (A), modified (M) or deleted (D)."""
    current = set(_relative_paths(root))
    lines = []
    for name in sorted(current | before.paths.keys()):
        if name not in before.paths:
            lines.append(f"A {name}")
        elif name not in current:
            lines.append(f"D {name}")
        elif _summarize(root / name, before.paths[name].size) != before.paths[name]:
            lines.append(f"M {name}")
    return [line.replace("\n", "?") for line in lines]


def _relative_paths(root: Path) -> Iterator[str]:
    for parent, folders, files in os.walk(root):
        folders[:] = [name for name in folders if name not in _CACHE_FOLDERS]
        yield from (Path(parent, name).relative_to(root).as_posix() for name in (*folders, *files))


def _summarize(path: Path, earlier_size: int | None = None) -> _PathSummary:
    """Summarize a path. A file whose size is no longer `earlier_size` is not read, as it could be huge."""
    try:
        info = path.lstat()
        mode = stat.S_IFMT(info.st_mode) | (info.st_mode & stat.S_IXUSR)
        if stat.S_ISLNK(mode):
            return _PathSummary(mode, content=str(path.readlink()))
        if not stat.S_ISREG(mode):
            return _PathSummary(mode)
        if earlier_size is not None and earlier_size != info.st_size:
            return _PathSummary(mode, info.st_size)
        with path.open("rb") as file:
            return _PathSummary(mode, info.st_size, hashlib.file_digest(file, "sha256").hexdigest())
    except OSError:
        return _PathSummary()
