"""Finding what a project needs from outside its own folder: its repository, and the code it links to."""

# Paths are strings here: this runs before commands, and `Path` is slower and raises on what it can't read.
# ruff: noqa: PTH110, PTH113, PTH114, PTH207

import glob
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from otto.execution.sandbox.program_needs import editable_sources, site_packages_folders
from otto.execution.sandbox.repositories import MAX_FOLDERS, git_paths_of
from otto.files.git_settings import read_settings, read_small_text
from otto.files.path_text import real_path

_MAX_NODE_PACKAGES = 5000


@dataclass(frozen=True)
class ProjectLinks:
    """The real paths that a project's own files point to."""

    # The top of the repository that holds the project, if there is one.
    work_tree: Path | None
    # The folders that hold that repository's history.
    git_folders: tuple[str, ...]
    # The files that the repository's settings include.
    git_settings: tuple[str, ...]
    # The sources of packages that were installed with `pip install -e`.
    python_sources: tuple[str, ...]
    # The targets of symlinks in node_modules, such as `npm link` makes.
    node_packages: tuple[str, ...]


def find_project_links(folder: Path, home: Path) -> ProjectLinks:
    work_tree = _work_tree_of(folder, home)
    git_folders = _git_folders(work_tree) if work_tree else []
    included = read_settings([git_folder / "config" for git_folder in git_folders], home).included
    return ProjectLinks(
        work_tree=work_tree,
        git_folders=tuple(map(str, git_folders)),
        git_settings=tuple(map(str, included)),
        python_sources=tuple(linked_python_sources(folder)),
        node_packages=tuple(_linked_node_packages(folder)),
    )


def virtual_environments(folder: Path) -> list[str]:
    """The virtual environments at the top of a project, and in the folders just below."""
    try:
        with os.scandir(folder) as entries:
            children = [entry.path for entry in islice(entries, MAX_FOLDERS * 10) if entry.is_dir()]
    except OSError:
        return []
    candidates = [str(folder / ".venv")]
    candidates += [child + below for child in children[:MAX_FOLDERS] for below in ("", "/.venv", "/venv")]
    return [path for path in dict.fromkeys(candidates) if os.path.isfile(f"{path}/pyvenv.cfg")]


def linked_python_sources(folder: Path) -> Iterator[str]:
    """The sources of the editable packages in the project's virtual environments."""
    for environment in virtual_environments(folder):
        for site_packages in site_packages_folders(environment):
            yield from map(os.path.realpath, editable_sources(site_packages))


def _work_tree_of(folder: Path, home: Path) -> Path | None:
    """The top of the repository that holds `folder`.

    A repository that holds the whole home folder doesn't count.
    """
    for candidate in (folder, *folder.parents):
        if home.is_relative_to(candidate):
            return None
        if os.path.exists(candidate / ".git"):
            return candidate
    return None


def _linked_node_packages(folder: Path) -> Iterator[str]:
    modules = glob.escape(str(folder / "node_modules"))
    for path in islice([*glob.glob(f"{modules}/*"), *glob.glob(f"{modules}/@*/*")], _MAX_NODE_PACKAGES):
        if os.path.islink(path) and os.path.isfile(f"{path}/package.json"):
            yield os.path.realpath(path)


def _git_folders(work_tree: Path) -> list[Path]:
    """The folders that hold the work tree's history, and those that it borrows objects from."""
    if (work_tree / ".git").is_dir() and not (work_tree / ".git").is_symlink():
        folders = [work_tree / ".git"]
    else:
        dot_git, *linked_folders = git_paths_of(work_tree)
        folders = linked_folders or [dot_git]
        # A command can write a `.git` file, so the folder that such a file names must really belong to this
        # work tree.
        if not (folders[0] / "HEAD").is_file() or not _belongs_to(folders[0], work_tree):
            return []
    alternates = read_small_text(folders[-1] / "objects/info/alternates").splitlines()
    object_folders = (real_path(folders[-1] / "objects" / line.strip()) for line in alternates)
    return [*folders, *(objects for objects in object_folders if (objects.parent / "HEAD").is_file())]


def _belongs_to(git_folder: Path, work_tree: Path) -> bool:
    """Whether `git_folder` points back to `work_tree`, as a linked work tree's or a submodule's does."""
    if back_pointer := read_small_text(git_folder / "gitdir").strip():
        return real_path(git_folder / back_pointer) == work_tree / ".git"
    if setting := re.search(r'(?mi)^\s*worktree\s*=\s*"?(.+?)"?\s*$', read_small_text(git_folder / "config")):
        return real_path(git_folder / setting[1]) == work_tree
    # `git init --separate-git-dir` leaves no pointer back. A folder named `.git` is another work tree's.
    return git_folder.name != ".git"
