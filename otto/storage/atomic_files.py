"""Replacing a file atomically: a reader sees the old content or the new, and never a part of either."""

import os
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path


def write_private_text(target: Path, pieces: Iterable[str]) -> None:
    """Replace `target` atomically with UTF-8 text that only its owner can read. Raises `OSError`."""
    write_atomically(target, (piece.encode() for piece in pieces))


def write_atomically(
    target: Path,
    pieces: Iterable[bytes],
    *,
    mode: int = 0o600,
    sync: bool = True,
    temporary: Path | None = None,
    before_rename: Callable[[Path], None] | None = None,
) -> None:
    """Write a temporary file beside `target`, then rename it over `target`. Raises `OSError`.

    With `sync=False` the content isn't flushed to the disk, so it may not survive a power cut.
    `temporary` names the temporary file, and must not exist. Without it, on Linux the file has no name while
    it is being written, so a kill leaves nothing behind.
    `before_rename` is called with the finished temporary file.
    """
    unnamed = None
    if temporary is None:
        temporary = target.with_name(f".otto-{os.urandom(6).hex()}")
        unnamed = _open_unnamed(target.parent, mode)
    try:
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)
        descriptor = os.open(temporary, flags, mode) if unnamed is None else unnamed
        with os.fdopen(descriptor, "wb") as stream:
            stream.writelines(pieces)
            stream.flush()
            if sync:
                os.fsync(descriptor)
            if unnamed is not None:
                # Without a `src_dir_fd`, some versions of Python don't follow the link. Its value is unused.
                os.link(f"/proc/self/fd/{unnamed}", temporary, src_dir_fd=unnamed, follow_symlinks=True)
        if before_rename:
            before_rename(temporary)
        temporary.replace(target)
    except BaseException:
        with suppress(OSError):
            temporary.unlink()
        raise


def _open_unnamed(folder: Path, mode: int) -> int | None:
    """Open a new file that has no name yet, or return None if the system can't do that."""
    # Giving the file a name later needs a hard link, which Android forbids.
    if (
        sys.platform == "linux"
        and not hasattr(sys, "getandroidapilevel")
        and os.access("/proc/self", os.X_OK)
    ):
        with suppress(OSError):
            return os.open(folder, os.O_TMPFILE | os.O_WRONLY, mode)
    return None
