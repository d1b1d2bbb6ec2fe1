"""Following the working folder and the paths of a command line."""

import os
import posixpath
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from otto.verification.evidence.runners.words import unquoted

# No system has longer paths, so a longer word is something else.
_MAX_PATH_CHARS = 4096


@dataclass(frozen=True)
class WorkingFolder:
    """The folder in which a command runs."""

    # The last known folder in the workspace, relative to it.
    inside: str = ""
    # The `cd` commands that have led from there to another place, or to one that depends on a variable.
    moves_away: tuple[str, ...] = ()


def path_of_word(word: str, folder: WorkingFolder, root: Path) -> str | None:
    """The path that a word names, relative to the workspace. None if it is outside or can't be known."""
    text = unquoted(word).replace("\\", "/") if os.sep == "/" else word.strip("'\"").replace("\\", "/")
    text = re.sub(r"^(\$PWD|\$\{PWD\}|\$\(pwd\))(?=/|$)", ".", text)
    text = re.sub(r"^(~|\$HOME)(?=/|$)", lambda _: os.path.expanduser("~"), text)  # noqa: PTH111
    if not text or len(text) > _MAX_PATH_CHARS or any(char in text for char in "$`\n\0"):
        return None
    if not Path(text).is_absolute():
        if folder.moves_away:
            return None
        text = posixpath.join(root.as_posix(), folder.inside, text)
    path = Path(os.path.normpath(text))
    for top in (root, Path(os.path.realpath(root))):
        if path.is_relative_to(top):
            return "/".join(path.relative_to(top).parts)
    return None


def folder_after_cd(words: Sequence[str], folder: WorkingFolder, root: Path) -> WorkingFolder:
    """The working folder after a `cd` or `pushd` with these words."""
    target = next((word for word in words[1:] if not word.startswith("-")), "~")
    if unquoted(target) == "$(git rev-parse --show-toplevel)" and (root / ".git").exists():
        return WorkingFolder()
    inside = path_of_word(target, folder, root)
    if inside is None:
        return WorkingFolder(folder.inside, (*folder.moves_away, f"cd {target}"))
    return WorkingFolder(inside)


def moves_between(old: WorkingFolder, new: WorkingFolder, root: Path) -> list[str]:
    """The `cd` commands that lead from one working folder to another."""
    if old.inside == new.inside and new.moves_away[: len(old.moves_away)] == old.moves_away:
        return list(new.moves_away[len(old.moves_away) :])
    path = (root / new.inside).as_posix() if old.moves_away else _relative_path(new.inside, old.inside)
    return [f"cd {shlex.quote(path)}", *new.moves_away]


def _relative_path(path: str, folder: str) -> str:
    """A path in the workspace, as it is written in `folder`."""
    return posixpath.relpath(f"/{path}", f"/{folder}")


def with_relative_path(word: str, folder: WorkingFolder, root: Path) -> str:
    """The word, made relative if it is an absolute path in the workspace, so that it works in a copy."""
    text = unquoted(word)
    path = path_of_word(word, folder, root) if Path(text).is_absolute() else None
    if path is None or folder.moves_away:
        return word
    relative = _relative_path(path, folder.inside)
    return relative if text == word else shlex.quote(relative)
