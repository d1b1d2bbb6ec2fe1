"""What a project needs from outside its own folder: its repository, and the code that it links to."""

# Paths are text here: this runs before commands, and `Path` is slower and raises on what it can't read.
# ruff: noqa: PTH110, PTH113, PTH114, PTH207

import glob
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from otto.execution.sandbox.program_needs import editable_sources, package_folders
from otto.execution.sandbox.repositories import MAX_FOLDERS, git_paths_of
from otto.files.git_settings import read_settings, read_small_text
from otto.files.path_text import real_path

_MAX_PACKAGES = 5000


@dataclass(frozen=True)
class ProjectLinks:
    """The real paths that a project's own files point to."""

    repository: tuple[str, ...]
    git_settings: tuple[str, ...]
    python_sources: tuple[str, ...]
    node_packages: tuple[str, ...]


def project_links(folder: Path, home: Path) -> ProjectLinks:
    tree = repository_of(folder, home)
    git_folders = _git_folders(tree) if tree else []
    included = read_settings([place / "config" for place in git_folders], home).included
    return ProjectLinks(
        tuple(map(str, [tree, *git_folders])) if tree else (),
        tuple(map(str, included)),
        tuple(linked_python_sources(folder)),
        tuple(_linked_node_packages(folder)),
    )


def repository_of(folder: Path, home: Path) -> Path | None:
    """The top of its work tree. A repository that takes in the whole home folder doesn't count."""
    for tree in (folder, *folder.parents):
        if home.is_relative_to(tree):
            return None
        if os.path.exists(tree / ".git"):
            return tree
    return None


def environments(folder: Path) -> list[str]:
    """The virtual environments at the top of a project, and in the folders just below."""
    try:
        with os.scandir(folder) as listing:
            children = [entry.path for entry in islice(listing, MAX_FOLDERS * 10) if entry.is_dir()]
    except OSError:
        return []
    places = [str(folder / ".venv")]
    places += [child + below for child in children[:MAX_FOLDERS] for below in ("", "/.venv", "/venv")]
    return [place for place in dict.fromkeys(places) if os.path.isfile(f"{place}/pyvenv.cfg")]


def linked_python_sources(folder: Path) -> Iterator[str]:
    for environment in environments(folder):
        for packages in package_folders(environment):
            yield from map(os.path.realpath, editable_sources(packages))


def _linked_node_packages(folder: Path) -> Iterator[str]:
    modules = glob.escape(str(folder / "node_modules"))
    for path in islice([*glob.glob(f"{modules}/*"), *glob.glob(f"{modules}/@*/*")], _MAX_PACKAGES):
        if os.path.islink(path) and os.path.isfile(f"{path}/package.json"):
            yield os.path.realpath(path)


def _git_folders(tree: Path) -> list[Path]:
    """A command can write a `.git` file, so the folder that one names must belong to this tree."""
    if (tree / ".git").is_dir() and not (tree / ".git").is_symlink():
        folders = [tree / ".git"]
    else:
        first, *named = git_paths_of(tree)
        folders = named or [first]
        if not (folders[0] / "HEAD").is_file() or not _belongs_to(folders[0], tree):
            return []
    lines = read_small_text(folders[-1] / "objects/info/alternates").splitlines()
    borrowed = (real_path(folders[-1] / "objects" / line.strip()) for line in lines)
    return [*folders, *(place for place in borrowed if (place.parent / "HEAD").is_file())]


def _belongs_to(git_folder: Path, tree: Path) -> bool:
    if back := read_small_text(git_folder / "gitdir").strip():
        return real_path(git_folder / back) == tree / ".git"
    if named := re.search(r'(?mi)^\s*worktree\s*=\s*"?(.+?)"?\s*$', read_small_text(git_folder / "config")):
        return real_path(git_folder / named[1]) == tree
    # `git init --separate-git-dir` leaves no pointer back.
    return git_folder.name != ".git"
