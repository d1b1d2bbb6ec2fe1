"""Small helpers that check a path's text, resolve its symlinks and format it."""

import os
import sys
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path

from otto.core.errors import ToolError
from otto.core.text import one_line, well_formed

_MAX_PATH_CHARS = 4000
_MAX_NAME_CHARS = 255
_MAX_SYMLINK_ROUNDS = 40


def check_path_text(name: str) -> None:
    """Raise `ToolError` if the text that a model gave as a path can't be one."""
    if not name.strip():
        raise ToolError("The path is empty. Give one such as src/main.py.")
    if (
        len(name) > _MAX_PATH_CHARS
        or well_formed(name) != name
        or any(char < " " for char in name)
        or any(len(part) > _MAX_NAME_CHARS for part in Path(name).parts)
    ):
        raise ToolError(f'"{one_line(name, 60)}" is not a path. Give only the path, such as src/main.py.')


def folder_prefix(folder: Path) -> str:
    """The folder's path with forward slashes and one slash at the end, ready for a name to be added."""
    return folder.as_posix().rstrip("/") + "/"


def home_folder(environ: Mapping[str, str]) -> Path:
    """The user's home folder, as `environ` names it, with symlinks left in place."""
    return Path(environ.get("USERPROFILE" if sys.platform == "win32" else "HOME") or Path.home())


def real_path(path: str | Path) -> Path:
    """The path with every symlink resolved. Unlike `Path.resolve`, it doesn't raise on a loop."""
    return Path(os.path.realpath(path))


def expand_and_resolve(path: Path) -> Path:
    """The path with `~` expanded and every symlink resolved. Raises `ToolError` for a loop of symlinks."""
    name = os.path.expanduser(path)  # noqa: PTH111
    # realpath stops at a symlink loop, and what it returns then may hold more links.
    for _ in range(_MAX_SYMLINK_ROUNDS):
        resolved = os.path.realpath(name)
        if resolved == name:
            return Path(name)
        name = resolved
    raise ToolError(f"{one_line(str(path))} is a loop of symlinks. Use the file's real path.")


def real_paths(paths: Iterable[Path]) -> tuple[Path, ...]:
    """`expand_and_resolve` for many paths, but faster: a folder that they share is resolved once."""
    real_folder = cache(lambda folder: str(expand_and_resolve(Path(folder))))

    def resolve(path: Path) -> Path:
        # This works on strings, which are several times quicker than `Path` objects.
        folder, name = os.path.split(path)
        # On Windows, resolving also corrects the letter case of the last part, so there is no shortcut.
        has_plain_name = folder.startswith("/") and name not in ("", "..") and os.name != "nt"
        if not has_plain_name or os.path.islink(path):  # noqa: PTH114
            return expand_and_resolve(path)
        return path if real_folder(folder) == folder else Path(real_folder(folder), name)

    return tuple(map(resolve, paths))
