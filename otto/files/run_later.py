"""Recognising "run-later" files: those that other programs run by themselves, outside the sandbox.

Examples are git hooks, shell start-up files and editor tasks. Changing one lets code run later without the
user's approval. The names are in `run_later.toml`, and are called *listed names* here.
"""

import os
import re
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache
from itertools import islice
from pathlib import Path

from otto.files.git_settings import git_folders, read_settings, user_settings
from otto.files.path_text import home_folder, real_path

# The workspace is searched for links and repositories on every tool call, so that search is bounded.
MAX_FOLDERS = 500
_MAX_ENTRIES = 10_000

_GIT_HOOK = "a git hook"
_NEVER_RUN_SUFFIXES = (".sample", ".md", ".gitignore")
# The default hooks folder of any repository or submodule.
_DEFAULT_HOOKS_FOLDER = re.compile(r"\.git/(modules/((?!refs/|logs/)[^/]+/)+)?hooks/")

# The parts of a path, or of a pattern for one, in lower case.
_Parts = tuple[str, ...]


@dataclass(frozen=True)
class _RunLaterLists:
    """The content of `run_later.toml`, which explains each field."""

    installed: list[str]
    settings_folders: list[str]
    git_hooks: list[str]
    names: dict[str, list[str]]
    moved: dict[str, str]


class RunLaterClassifier:
    """Tells which kind of run-later file a path is, if any.

    It reads the disk to find hook folders and links, and remembers them, so make a new classifier for each
    tool call.
    """

    def __init__(self, folders: Sequence[Path], environ: Mapping[str, str]) -> None:
        self._folders = folders
        self._environ = environ
        self._home = home_folder(environ)
        self._visited: set[Path] = set()
        self._hook_folders: set[_Parts] = set()
        self._git_config_files: set[_Parts] = set()
        self._user_hooks_paths: list[str] = []
        # For the target of a symlink, the listed names by which programs reach it.
        self._aliases: dict[_Parts, set[_Parts]] = {}
        # For the device and inode of a file with several hard links, its listed name.
        self._hard_links: dict[tuple[int, int], _Parts] = {}
        self._has_searched = False

    def kind_of(self, path: Path) -> str:
        """A short noun phrase such as "a git hook", or "" for an ordinary file.

        `path` is absolute, and need not exist.
        """
        if not self._has_searched:
            self._has_searched = True
            self._search_home()
            self._search_workspace()
        self._visit_with_parents(path.parent)
        parts = _parts(path)
        if kind := self._git_kind(parts):
            return kind
        if not self._is_in_installed_package(parts) and (kind := _listed_kind(parts)):
            return kind
        for name in self._other_names(path, parts):
            if kind := self._git_kind(name) or _listed_kind(name):
                return kind
        return ""

    def _other_names(self, path: Path, parts: _Parts) -> list[_Parts]:
        """The names by which programs may reach the file through a symlink or a hard link."""
        names = [
            alias + parts[length:]
            for length in range(1, len(parts) + 1)
            for alias in sorted(self._aliases.get(parts[:length], ()))
        ]
        if self._hard_links:
            with suppress(OSError, KeyError):
                status = path.stat()
                names.append(self._hard_links[status.st_dev, status.st_ino])
        return names

    def _is_in_installed_package(self, parts: _Parts) -> bool:
        """Whether a folder such as `node_modules` lies between the workspace and the file."""
        installed = _lists().installed
        if not any(name in parts for name in installed):
            return False
        depths = [len(root) for root in map(_parts, self._folders) if parts[: len(root)] == root]
        return any(name in parts[max(depths, default=0) :] for name in installed)

    def _git_kind(self, parts: _Parts) -> str:
        """The kind of a file that git runs or reads settings from, or ""."""
        if parts in self._git_config_files:
            return "git's settings"
        if parts[-1].endswith(_NEVER_RUN_SUFFIXES):
            return ""
        if "hooks" in parts and _DEFAULT_HOOKS_FOLDER.search("/".join(parts)):
            return _GIT_HOOK
        for folder in self._hook_folders:
            if parts[: len(folder)] != folder:
                continue
            # A hooks folder with a name such as `scripts` also holds files that git never runs.
            holds_only_hooks = "hook" in folder[-1] or folder[-1] == "_"
            below = parts[len(folder) :]
            if holds_only_hooks or (below and below[0].split(".")[0] in _lists().git_hooks):
                return _GIT_HOOK
        return ""

    def _search_home(self) -> None:
        """Find the user's global hooks, and the listed names that a link or environment variable moves."""
        settings = user_settings(self._home, self._environ)
        self._user_hooks_paths = settings.hooks_paths
        self._add_git_config_files(settings.included)
        for value in filter(os.path.isabs, settings.hooks_paths):
            self._add_hook_folder(Path(value))
        for variable, name in _lists().moved.items():
            value = self._environ.get(variable, "")
            if os.path.isabs(value):  # noqa: PTH117
                usual_place = _parts(self._home / name)
                self._add_alias(Path(value), usual_place)
                self._find_listed_links(_entries(Path(value)), usual_place, _parts(Path(name)))
        self._visit_with_parents(self._home)

    def _search_workspace(self) -> None:
        """Visit the workspace's folders, breadth first, and the folders above them."""
        unvisited = deque(self._folders)
        entries_left = _MAX_ENTRIES
        skipped_names = (".git", *_lists().installed)
        for _ in range(MAX_FOLDERS):
            if not unvisited or entries_left <= 0:
                break
            folder = unvisited.popleft()
            entries = _entries(folder)
            entries_left -= len(entries)
            self._visit(folder, entries)
            unvisited += [
                Path(entry.path)
                for entry in entries
                if entry.is_dir(follow_symlinks=False) and entry.name not in skipped_names
            ]
        for folder in self._folders:
            self._visit_with_parents(folder.parent)

    def _visit_with_parents(self, folder: Path) -> None:
        while folder not in self._visited:
            self._visit(folder, _entries(folder))
            folder = folder.parent

    def _visit(self, folder: Path, entries: list[os.DirEntry[str]]) -> None:
        """Record which listed names in a folder are links and, if it is a repository, where its hooks are."""
        if folder in self._visited:
            return
        self._visited.add(folder)
        self._find_listed_links(entries, _parts(folder), ())
        if os.path.lexists(folder / ".git"):
            git_dirs = git_folders(folder)
            files = [git_dir / name for git_dir in git_dirs for name in ("config", "config.worktree")]
            settings = read_settings(files, self._home)
            self._add_git_config_files(settings.included)
            self._add_hook_folder(git_dirs[-1] / "hooks")
            for value in filter(None, (*self._user_hooks_paths, *settings.hooks_paths)):
                self._add_hook_folder(folder / value)

    def _add_git_config_files(self, files: Iterable[Path]) -> None:
        self._git_config_files.update(_parts(real_path(file)) for file in files)

    def _add_hook_folder(self, folder: Path) -> None:
        folder = real_path(folder)
        parts = _parts(folder)
        if parts in self._hook_folders:
            return
        self._hook_folders.add(parts)
        for entry in _entries(folder):
            self._record_if_link(entry, (*parts, entry.name.lower()))
        # The hook manager Husky keeps its hooks in a folder named `_`. Each hook runs the script of the same
        # name in the folder above.
        if folder.name == "_":
            self._add_hook_folder(folder.parent)

    def _find_listed_links(self, entries: list[os.DirEntry[str]], known_as: _Parts, matched: _Parts) -> None:
        """Record the links among a folder's entries that are a listed name, or a part of one.

        `known_as` is the path by which programs reach the folder. `matched` is the start of a listed name
        that leads to the folder, such as (".config",).
        """
        for entry in entries:
            name = entry.name.lower()
            prefix = (*matched, name)
            patterns = [pattern for pattern, _ in _patterns_starting(prefix[0]) if _overlaps(prefix, pattern)]
            if not patterns:
                continue
            self._record_if_link(entry, (*known_as, name))
            if any(len(pattern) > len(prefix) for pattern in patterns):
                self._find_listed_links(_entries(Path(entry.path)), (*known_as, name), prefix)

    def _record_if_link(self, entry: os.DirEntry[str], known_as: _Parts) -> None:
        with suppress(OSError):
            if entry.is_symlink():
                self._add_alias(Path(entry.path), known_as)
            if entry.is_file():
                status = entry.stat()
                if status.st_nlink > 1:
                    self._hard_links[status.st_dev, status.st_ino] = known_as

    def _add_alias(self, path: Path, known_as: _Parts) -> None:
        self._aliases.setdefault(_parts(real_path(path)), set()).add(known_as)


def _listed_kind(parts: _Parts) -> str:
    """The kind that `run_later.toml` gives to a path, or ""."""
    for start, part in enumerate(parts):
        for pattern, kind in _patterns_starting(part):
            rest = parts[start:]
            # A pattern whose last part is empty stands for everything in a folder.
            has_right_depth = len(rest) == len(pattern) if pattern[-1] else len(rest) >= len(pattern)
            if has_right_depth and _overlaps(rest, pattern) and not parts[-1].endswith(_NEVER_RUN_SUFFIXES):
                return kind
    return ""


def _overlaps(parts: _Parts, pattern: _Parts) -> bool:
    """Whether the parts match the pattern, up to the end of the shorter of the two."""
    return all(not wanted or fnmatchcase(part, wanted) for part, wanted in zip(parts, pattern, strict=False))


def _patterns_starting(name: str) -> list[tuple[_Parts, str]]:
    """The patterns whose first part may match `name`, each with its kind."""
    patterns = _patterns_by_first_part()
    extension = name.rpartition(".")[2]
    # A first part has a wildcard only at its start, or in its middle as in `mise.*.toml`.
    stem = name[: name.find(".", 1)]
    return patterns.get(name) or patterns.get(f"*.{extension}") or patterns.get(f"{stem}.*.{extension}", [])


@cache
def _patterns_by_first_part() -> dict[str, list[tuple[_Parts, str]]]:
    patterns: dict[str, list[tuple[_Parts, str]]] = {}
    for kind, names in _lists().names.items():
        for name in names:
            for spelling in {name.replace("$SETTINGS", folder) for folder in _lists().settings_folders}:
                parts = tuple(spelling.lower().split("/"))
                patterns.setdefault(parts[0], []).append((parts, kind))
    return patterns


@cache
def _lists() -> _RunLaterLists:
    import tomllib

    return _RunLaterLists(**tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8")))


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as listing:
            return list(islice(listing, _MAX_ENTRIES))
    except OSError:
        return []


def _parts(path: Path) -> _Parts:
    return tuple(map(str.lower, path.parts))
