"""Finding a file's hard links, and writing the file so that its links keep the same content."""

import os
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from otto.files.special_names import temporary_name

MAX_WALK_SECONDS = 5.0
PACKAGE_FOLDERS = frozenset({"node_modules", "site-packages"})


class HardLinks(NamedTuple):
    """A file's other hard links `inside` the workspace, and whether it has any `outside` it."""

    inside: tuple[Path, ...] = ()
    outside: bool = False


def entries_under(folders: Sequence[Path]) -> Iterator[os.DirEntry[str]]:
    """Walk the folders breadth first, for up to `MAX_WALK_SECONDS`, with installed packages last.

    The walk enters no symlink and no `.git`.
    """
    deadline = time.monotonic() + MAX_WALK_SECONDS
    project_folders = deque(map(str, folders))
    package_folders: deque[str] = deque()
    while (project_folders or package_folders) and time.monotonic() < deadline:
        queue = project_folders or package_folders
        with suppress(OSError), os.scandir(queue.popleft()) as listing:
            for entry in listing:
                yield entry
                if entry.name == ".git" or not entry.is_dir(follow_symlinks=False):
                    continue
                if entry.name in PACKAGE_FOLDERS:
                    package_folders.append(entry.path)
                else:
                    queue.append(entry.path)


def find_links(status: os.stat_result, folders: Sequence[Path]) -> set[Path]:
    """The paths under `folders` that are hard links to the file with this status."""
    links: set[Path] = set()
    for entry in entries_under(folders):
        with suppress(OSError):
            if entry.inode() == status.st_ino and os.path.samestat(os.lstat(entry), status):
                links.add(Path(entry.path))
                if len(links) == status.st_nlink:
                    break
    return links


def overwrite_in_place(path: Path, data: bytes) -> None:
    """Write into the existing file, so that all its links change. An error restores the old content."""
    with path.open("r+b", buffering=0) as file:
        old = file.read()

        def write_from(offset: int, content: bytes) -> None:
            file.seek(offset)
            rest = memoryview(content)[offset:]
            while rest:
                rest = rest[file.write(rest) :]

        try:
            # The part beyond the old end is written first, so a full disk fails before any old byte changes.
            write_from(min(len(old), len(data)), data)
            write_from(0, data)
            file.truncate(len(data))
            os.fsync(file.fileno())
        except OSError:
            file.truncate(len(old))
            write_from(0, old)
            raise


def relink(path: Path, others: Sequence[Path]) -> None:
    """Replace each of `others` with a hard link to `path`."""
    for other in others:
        temporary = other.with_name(temporary_name())
        try:
            os.link(path, temporary)
            temporary.replace(other)
        finally:
            temporary.unlink(missing_ok=True)
