"""Saving and removing files of Otto's own."""

import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path


def write_private_text(target: Path, pieces: Iterable[str]) -> None:
    """The file appears whole or not at all, readable by its owner alone. Raises `OSError`."""
    draft = target.with_name(f".otto-{os.urandom(6).hex()}")
    unnamed = _open_unnamed(target.parent)
    try:
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)
        descriptor = os.open(draft, flags, 0o600) if unnamed is None else unnamed
        with os.fdopen(descriptor, "w", encoding="utf-8", newline="") as stream:
            stream.writelines(pieces)
            stream.flush()
            os.fsync(descriptor)
            if unnamed is not None:
                # Without a `src_dir_fd`, some versions of Python don't follow the link. Its value is unused.
                os.link(f"/proc/self/fd/{unnamed}", draft, src_dir_fd=unnamed, follow_symlinks=True)
        draft.replace(target)
    finally:
        with suppress(OSError):
            draft.unlink()


def _open_unnamed(folder: Path) -> int | None:
    """A new file with no name, of which a kill leaves nothing. None where the system has no such thing."""
    # Naming it later takes a hard link, which Android forbids.
    if (
        sys.platform == "linux"
        and not hasattr(sys, "getandroidapilevel")
        and os.access("/proc/self", os.X_OK)
    ):
        with suppress(OSError):
            return os.open(folder, os.O_TMPFILE | os.O_WRONLY, 0o600)
    return None


def remove_tree(folder: Path) -> None:
    """Remove a folder, with any read-only ones inside it. No link is followed. Raises `OSError`."""
    if folder.is_symlink():
        folder.unlink()
        return
    # A list and no recursion, as a program can nest folders more deeply than Python nests calls.
    folders = [folder] if folder.exists() else []
    for one in folders:
        with suppress(OSError):
            one.chmod(0o700)
        for entry in list(os.scandir(one)):
            if _is_real_folder(entry):
                folders.append(Path(entry.path))
            else:
                _remove_file(Path(entry.path))
    for one in reversed(folders):
        one.rmdir()


def _is_real_folder(entry: os.DirEntry[str]) -> bool:
    # A junction on Windows says that it is a folder, and leads elsewhere.
    if sys.platform == "win32" and entry.stat(follow_symlinks=False).st_reparse_tag:
        return False
    return entry.is_dir(follow_symlinks=False)


def _remove_file(file: Path) -> None:
    try:
        file.unlink(missing_ok=True)
    except PermissionError:
        if sys.platform != "win32":
            raise
        file.chmod(0o600)
        file.unlink()
