"""Finding the places where git keeps a folder's history."""

import os
import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from otto.files.git_settings import git_folders, read_small_text
from otto.files.path_text import real_path

# The search is made before every command, so it has about two milliseconds.
MAX_FOLDERS = 200
_MAX_ENTRIES = 3000
_SKIPPED = frozenset({"node_modules", "__pycache__", "site-packages", "venv"})


def find_git_paths(folder: Path) -> list[Path]:
    """Of the folder's own repository, its submodules, and those nested near its top."""
    trees = dict.fromkeys([*_nested(str(folder)), *_submodules(folder)])
    return [place for tree in trees for place in git_paths_of(tree)]


def git_paths_of(tree: Path) -> list[Path]:
    """`.git` and, where it is a file, the folders that it leads to."""
    return list(dict.fromkeys(map(real_path, (tree / ".git", *git_folders(tree)))))


def _nested(root: str) -> Iterator[Path]:
    waiting, folders, entries = deque([root]), MAX_FOLDERS, _MAX_ENTRIES
    while waiting and folders:
        folder, folders = waiting.popleft(), folders - 1
        if os.access(f"{folder}/.git", os.F_OK):
            yield Path(folder)
        if entries and len(waiting) < folders:
            with suppress(OSError), os.scandir(folder) as listing:
                for entry in islice(listing, entries):
                    entries -= 1
                    if (
                        entry.name[0] != "."
                        and entry.name not in _SKIPPED
                        and entry.is_dir(follow_symlinks=False)
                    ):
                        waiting.append(entry.path)


def _submodules(root: Path) -> list[Path]:
    trees = [root]
    for tree in islice(trees, MAX_FOLDERS):
        names = re.findall(r'(?m)^\s*path\s*=\s*"?(.+?)"?\s*$', read_small_text(tree / ".gitmodules"))
        trees += [tree / name for name in names]
    return trees[1:MAX_FOLDERS]
