"""Finding the paths of the Unix sockets that programs serve, from Linux's /proc."""

import os
import re
import stat
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

# The last two columns of /proc/net/unix: the inode and the name. A name that starts with `@` is not a file's.
_NAMED_ROW = re.compile(rb"(?m)^\w+:(?: +\w+){5} +(\d+) ([^@\n].*)$")


def socket_paths(pid: int) -> set[str]:
    """The paths of the sockets in the network of process `pid`, as their servers see them.

    The file at a path may have been removed since.
    """
    table = Path(f"/proc/{pid}/net/unix").read_bytes()
    rows = {(int(inode), os.fsdecode(name)) for inode, name in _NAMED_ROW.findall(table)}
    absolute = {name for _, name in rows if name.startswith("/")}
    relative = frozenset((inode, name) for inode, name in rows if name not in absolute)
    return absolute | _paths_of_relative_names(relative) if relative else absolute


def is_socket(path: str) -> bool:
    try:
        return stat.S_ISSOCK(os.lstat(path).st_mode)
    except OSError:
        return False


@lru_cache(maxsize=8)
def _paths_of_relative_names(rows: frozenset[tuple[int, str]]) -> frozenset[str]:
    """The paths of these sockets. A relative name starts at the working folder of the process that has it.

    The table doesn't say which process that is. Searching them all is too slow to repeat for each command.
    """
    name_by_link = {f"socket:[{inode}]": name for inode, name in rows}
    paths = set()
    for process in Path("/proc").iterdir():
        with suppress(OSError):
            for link in name_by_link.keys() & _open_files(process):
                paths.add(str((process / "cwd").readlink() / name_by_link[link]))
    return frozenset(paths)


def _open_files(process: Path) -> Iterator[str]:
    """What each descriptor of a process leads to. `process` is its folder in /proc."""
    for descriptor in (process / "fd").iterdir():
        with suppress(OSError):
            yield str(descriptor.readlink())
