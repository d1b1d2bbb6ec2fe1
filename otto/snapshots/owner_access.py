"""Getting at files and folders whose modes shut out their own owner, for a moment."""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress


@contextmanager
def opened(paths: Iterable[str], bits: int, folder: int | None = None) -> Iterator[dict[str, int]]:
    """Give each path the owner's `bits` that it lacks, in order. Yields the modes that are put back after."""
    modes: dict[str, int] = {}
    with ExitStack() as undo:
        for path in paths:
            with suppress(OSError):
                mode = os.lstat(path, dir_fd=folder).st_mode
                if mode & bits != bits and not stat.S_ISLNK(mode):
                    os.chmod(path, stat.S_IMODE(mode) | bits, dir_fd=folder)
                    modes[path] = mode
                    undo.callback(_put_back, path, mode, folder)
        yield modes


def _put_back(path: str, mode: int, folder: int | None) -> None:
    with suppress(OSError):
        os.chmod(path, stat.S_IMODE(mode), dir_fd=folder)
