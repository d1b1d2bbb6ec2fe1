"""Deleting a folder and everything in it."""

import os
import sys
from contextlib import suppress
from pathlib import Path


def remove_tree(root: Path) -> None:
    """Delete a folder, even if parts of it are read-only. Links are not followed. Raises `OSError`."""
    if root.is_symlink():
        root.unlink()
        return
    # This doesn't recurse, because a program can nest folders more deeply than Python can nest calls.
    folders = [root] if root.exists() else []
    for folder in folders:
        with suppress(OSError):
            folder.chmod(0o700)
        for entry in list(os.scandir(folder)):
            if _is_real_folder(entry):
                folders.append(Path(entry.path))
            else:
                _remove_file(Path(entry.path))
    for folder in reversed(folders):
        folder.rmdir()


def _is_real_folder(entry: os.DirEntry[str]) -> bool:
    # Windows reports a junction as a folder, but it is a link to another place.
    if sys.platform == "win32" and entry.stat(follow_symlinks=False).st_reparse_tag:
        return False
    return entry.is_dir(follow_symlinks=False)


def _remove_file(file: Path) -> None:
    try:
        file.unlink(missing_ok=True)
    except PermissionError:
        # Windows refuses to delete a read-only file.
        if sys.platform != "win32":
            raise
        file.chmod(0o600)
        file.unlink()
