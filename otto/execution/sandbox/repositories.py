"""Finding the `.git` paths in a workspace, which the sandbox keeps read-only."""

import os
import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from otto.files.git_settings import git_folders, read_small_text
from otto.files.path_text import real_path

# The search runs before every command, so these limits hold it to about two milliseconds.
MAX_FOLDERS = 200
_MAX_ENTRIES = 3000
_SKIPPED_FOLDERS = frozenset({"node_modules", "__pycache__", "site-packages", "venv"})


def find_git_paths(folder: Path) -> list[Path]:
    """The `.git` paths of the folder's own repository, its submodules, and repositories near its top."""
    work_trees = dict.fromkeys([*_work_trees_near_top(str(folder)), *_submodules(folder)])
    return [path for work_tree in work_trees for path in git_paths_of(work_tree)]


def git_paths_of(work_tree: Path) -> list[Path]:
    """The real path of the work tree's `.git`.

    If `.git` is a file, the list goes on with the folders that it points to.
    """
    return list(dict.fromkeys(map(real_path, (work_tree / ".git", *git_folders(work_tree)))))


def _work_trees_near_top(root: str) -> Iterator[Path]:
    """The folders that hold a `.git`, in a breadth-first search that stops at the limits."""
    queue = deque([root])
    folders_left = MAX_FOLDERS
    entries_left = _MAX_ENTRIES
    while queue and folders_left:
        folder = queue.popleft()
        folders_left -= 1
        if os.access(f"{folder}/.git", os.F_OK):
            yield Path(folder)
        if entries_left and len(queue) < folders_left:
            with suppress(OSError), os.scandir(folder) as entries:
                for entry in islice(entries, entries_left):
                    entries_left -= 1
                    is_skipped = entry.name[0] == "." or entry.name in _SKIPPED_FOLDERS
                    if not is_skipped and entry.is_dir(follow_symlinks=False):
                        queue.append(entry.path)


def _submodules(root: Path) -> list[Path]:
    """The work trees that `.gitmodules` files name, at any depth."""
    work_trees = [root]
    # The list grows during the loop, so the loop also reaches the submodules of submodules.
    for work_tree in islice(work_trees, MAX_FOLDERS):
        names = re.findall(r'(?m)^\s*path\s*=\s*"?(.+?)"?\s*$', read_small_text(work_tree / ".gitmodules"))
        work_trees += [work_tree / name for name in names]
    return work_trees[1:MAX_FOLDERS]
