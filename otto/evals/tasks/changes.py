"""What became of a workspace, by content, however it was changed."""

import hashlib
import os
import stat
from collections.abc import Iterator, Mapping
from pathlib import Path

# Kind, size, and a digest or a link's target.
Mark = tuple[int, int, str]

# Merely running the code leaves these.
_CACHES = ("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache")


def snapshot_workspace(root: Path) -> dict[str, Mark]:
    return {name: _mark(root / name) for name in _names(root)}


def changed_paths(root: Path, before: Mapping[str, Mark]) -> list[str]:
    """A line for each path that was added (A), modified (M) or deleted (D)."""
    now = set(_names(root))
    found = dict.fromkeys(now - before.keys(), "A") | dict.fromkeys(before.keys() - now, "D")
    found |= {name: "M" for name in now & before.keys() if _mark(root / name, before[name]) != before[name]}
    return [f"{letter} {name}".replace("\n", "?") for name, letter in sorted(found.items())]


def _names(root: Path) -> Iterator[str]:
    for place, folders, files in os.walk(root):
        folders[:] = [name for name in folders if name not in _CACHES]
        yield from (Path(place, name).relative_to(root).as_posix() for name in (*folders, *files))


def _mark(path: Path, before: Mark | None = None) -> Mark:
    """A file that has grown is not read, as it may be of any size."""
    try:
        info = path.lstat()
        kind = stat.S_IFMT(info.st_mode) | info.st_mode & stat.S_IXUSR
        if not stat.S_ISREG(kind):
            return kind, 0, str(path.readlink()) if stat.S_ISLNK(kind) else ""
        if before and before[1] != info.st_size:
            return kind, info.st_size, ""
        with path.open("rb") as file:
            return kind, info.st_size, hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return 0, 0, ""
