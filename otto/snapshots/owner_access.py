"""Using a file or a folder whose mode denies access to its own owner, by changing the mode for a moment."""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from io import FileIO

from otto.files.no_follow import open_file


@contextmanager
def with_mode_bits(paths: Iterable[str], bits: int, dir_fd: int | None = None) -> Iterator[dict[str, int]]:
    """Add permission `bits` to each path that lacks them, in order, and put the modes back at the end.

    Yields the original `st_mode` of each path that was changed. Errors are ignored.
    """
    original_modes: dict[str, int] = {}
    with ExitStack() as cleanup:
        for path in paths:
            with suppress(OSError):
                mode = os.lstat(path, dir_fd=dir_fd).st_mode
                if mode & bits != bits and not stat.S_ISLNK(mode):
                    os.chmod(path, stat.S_IMODE(mode) | bits, dir_fd=dir_fd)
                    original_modes[path] = mode
                    cleanup.callback(_restore_mode, path, mode, dir_fd)
        yield original_modes


def open_as_owner(path: str, dir_fd: int | None = None) -> FileIO:
    """Open a file for reading, without following a link, even if its mode forbids the owner to read it."""
    try:
        return open_file(path, dir_fd)
    except PermissionError:
        with with_mode_bits([path], stat.S_IRUSR, dir_fd):
            return open_file(path, dir_fd)


def _restore_mode(path: str, mode: int, dir_fd: int | None) -> None:
    with suppress(OSError):
        os.chmod(path, stat.S_IMODE(mode), dir_fd=dir_fd)
