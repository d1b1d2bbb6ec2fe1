"""A file's other names: finding its hard links, and writing it so that they agree."""

import os
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

MAX_WALK_SECONDS = 5.0
PACKAGE_FOLDERS = frozenset({"node_modules", "site-packages"})


@dataclass(frozen=True)
class HardLinks:
    """A file's other links in the workspace, and whether it has any that are not there."""

    inside: tuple[Path, ...] = ()
    outside: bool = False


def entries_under(folders: Sequence[Path]) -> Iterator[os.DirEntry[str]]:
    """Shallow ones first, and dependencies last, for so long. It enters no symlink and no `.git`."""
    deadline = time.monotonic() + MAX_WALK_SECONDS
    soon, late = deque(map(str, folders)), deque[str]()
    while (queue := soon or late) and time.monotonic() < deadline:
        with suppress(OSError), os.scandir(queue.popleft()) as listing:
            for entry in listing:
                yield entry
                if entry.name != ".git" and entry.is_dir(follow_symlinks=False):
                    (late if entry.name in PACKAGE_FOLDERS else queue).append(entry.path)


def names_of(status: os.stat_result, folders: Sequence[Path]) -> set[Path]:
    """The paths under `folders` of the file that has this status."""
    found: set[Path] = set()
    for entry in entries_under(folders):
        with suppress(OSError):
            if entry.inode() == status.st_ino and os.path.samestat(os.lstat(entry), status):
                found.add(Path(entry.path))
                if len(found) == status.st_nlink:
                    break
    return found


def overwrite(path: Path, data: bytes) -> None:
    """Write into the file itself, which its links then share. A failure leaves the old content."""
    with path.open("r+b", buffering=0) as file:
        old = file.read()

        def put(content: bytes, start: int = 0) -> None:
            file.seek(start)
            rest = memoryview(content)[start:]
            while rest:
                rest = rest[file.write(rest) :]

        try:
            # The new end goes first, so that a full disk shows before any old byte is changed.
            put(data, min(len(old), len(data)))
            put(data)
            file.truncate(len(data))
            os.fsync(file.fileno())
        except OSError:
            file.truncate(len(old))
            put(old)
            raise


def relink(path: Path, others: Sequence[Path]) -> None:
    """Make each of `others` a hard link to `path`."""
    for other in others:
        draft = other.with_name(f".otto-{os.urandom(6).hex()}.tmp")
        try:
            os.link(path, draft)
            draft.replace(other)
        finally:
            draft.unlink(missing_ok=True)
