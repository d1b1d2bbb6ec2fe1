"""Which files run later by themselves, outside the sandbox: hooks, start-up files, tasks and the like."""

import os
import re
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

from otto.execution.sandbox.paths import home_folder, real_path
from otto.files.git_settings import git_folders, read_settings, user_settings

# The search for links and repositories away from a path's own folders is made for every call of a tool.
MAX_FOLDERS = 500
_MAX_ENTRIES = 10_000

_HOOK = "a git hook"
_NOT_RUN = (".sample", ".md", ".gitignore")
_OTHER_GIT_HOOKS = re.compile(r"\.git/(modules/((?!refs/|logs/)[^/]+/)+)?hooks/")

# A path's parts in lower case.
Parts = tuple[str, ...]


class RunLaterClassifier:
    """Says what kind of self-running file a path is. It blocks, and remembers what it has looked at."""

    def __init__(self, folders: Sequence[Path], environ: Mapping[str, str]) -> None:
        self._folders = folders
        self._environ = environ
        self._home = home_folder(environ)
        self._visited: set[Path] = set()
        self._hook_folders: set[Parts] = set()
        self._git_settings: set[Parts] = set()
        self._personal_hooks: list[str] = []
        # For the target of a link, the names by which programs reach it.
        self._aliases: dict[Parts, set[Parts]] = {}
        self._hard_links: dict[tuple[int, int], Parts] = {}
        self._started = False

    def kind_of(self, path: Path) -> str:
        """A short noun phrase such as "a git hook", or "". `path` is absolute, and need not exist."""
        if not self._started:
            self._start()
        self._visit_upwards(path.parent)
        parts = _parts(path)
        if found := self._by_place(parts) or ("" if self._is_installed(parts) else _by_name(parts)):
            return found
        names = [
            alias + parts[length:]
            for length in range(1, len(parts) + 1)
            for alias in sorted(self._aliases.get(parts[:length], ()))
        ]
        if self._hard_links:
            with suppress(OSError, KeyError):
                status = path.stat()
                names.append(self._hard_links[status.st_dev, status.st_ino])
        return next(filter(None, (self._by_place(name) or _by_name(name) for name in names)), "")

    def _is_installed(self, parts: Parts) -> bool:
        installed = _data()["installed"]
        if not any(name in parts for name in installed):
            return False
        depths = [len(top) for top in map(_parts, self._folders) if parts[: len(top)] == top]
        return any(name in parts[max(depths, default=0) :] for name in installed)

    def _by_place(self, parts: Parts) -> str:
        if parts in self._git_settings:
            return "git's settings"
        if parts[-1].endswith(_NOT_RUN):
            return ""
        if "hooks" in parts and _OTHER_GIT_HOOKS.search("/".join(parts)):
            return _HOOK
        for folder in self._hook_folders:
            if parts[: len(folder)] != folder:
                continue
            # A folder such as `scripts` also holds files that git never runs.
            only_hooks = "hook" in folder[-1] or folder[-1] == "_"
            below = parts[len(folder) :]
            if only_hooks or (below and below[0].split(".")[0] in _data()["git_hooks"]):
                return _HOOK
        return ""

    def _start(self) -> None:
        self._started = True
        settings = user_settings(self._home, self._environ)
        self._personal_hooks = settings.hooks_paths
        self._add_settings(settings.included)
        for value in filter(os.path.isabs, settings.hooks_paths):
            self._add_hooks(Path(value))
        for variable, name in _data()["moved"].items():
            if os.path.isabs(value := self._environ.get(variable, "")):  # noqa: PTH117
                self._alias(Path(value), _parts(self._home / name))
                self._follow(_entries(Path(value)), _parts(self._home / name), _parts(Path(name)))
        self._visit_upwards(self._home)
        waiting, room = deque(self._folders), _MAX_ENTRIES
        for _ in range(MAX_FOLDERS):
            if not waiting or room <= 0:
                break
            folder = waiting.popleft()
            entries = _entries(folder)
            room -= len(entries)
            self._visit(folder, entries)
            waiting += [
                Path(entry.path)
                for entry in entries
                if entry.is_dir(follow_symlinks=False) and entry.name not in (".git", *_data()["installed"])
            ]
        for folder in self._folders:
            self._visit_upwards(folder.parent)

    def _visit_upwards(self, folder: Path) -> None:
        while folder not in self._visited:
            self._visit(folder, _entries(folder))
            folder = folder.parent

    def _visit(self, folder: Path, entries: list[os.DirEntry[str]]) -> None:
        """Learn of the links among a folder's listed names, and of its repository's hooks."""
        if folder in self._visited:
            return
        self._visited.add(folder)
        self._follow(entries, _parts(folder), ())
        if os.path.lexists(folder / ".git"):
            places = git_folders(folder)
            files = [place / name for place in places for name in ("config", "config.worktree")]
            settings = read_settings(files, self._home)
            self._add_settings(settings.included)
            self._add_hooks(places[-1] / "hooks")
            for value in filter(None, (*self._personal_hooks, *settings.hooks_paths)):
                self._add_hooks(folder / value)

    def _add_settings(self, files: Iterable[Path]) -> None:
        self._git_settings.update(_parts(real_path(file)) for file in files)

    def _add_hooks(self, folder: Path) -> None:
        folder = real_path(folder)
        if (parts := _parts(folder)) in self._hook_folders:
            return
        self._hook_folders.add(parts)
        for entry in _entries(folder):
            self._note_link(entry, (*parts, entry.name.lower()))
        # Husky's hooks are in a folder named `_`, and each runs the script of its own name beside that.
        if folder.name == "_":
            self._add_hooks(folder.parent)

    def _follow(self, entries: list[os.DirEntry[str]], known_as: Parts, matched: Parts) -> None:
        """Note the links among entries that go on from `matched`, the start of a listed name."""
        for entry in entries:
            name = entry.name.lower()
            so_far = (*matched, name)
            patterns = [pattern for pattern, _ in _starting_with(so_far[0]) if _agree(so_far, pattern)]
            if not patterns:
                continue
            self._note_link(entry, (*known_as, name))
            if any(len(pattern) > len(so_far) for pattern in patterns):
                self._follow(_entries(Path(entry.path)), (*known_as, name), so_far)

    def _note_link(self, entry: os.DirEntry[str], known_as: Parts) -> None:
        with suppress(OSError):
            if entry.is_symlink():
                self._alias(Path(entry.path), known_as)
            if entry.is_file() and (status := entry.stat()).st_nlink > 1:
                self._hard_links[status.st_dev, status.st_ino] = known_as

    def _alias(self, path: Path, known_as: Parts) -> None:
        self._aliases.setdefault(_parts(real_path(path)), set()).add(known_as)


def _by_name(parts: Parts) -> str:
    for start, part in enumerate(parts):
        for pattern, kind in _starting_with(part):
            rest = parts[start:]
            # An empty last part stands for all that a folder holds.
            fits = len(rest) == len(pattern) if pattern[-1] else len(rest) >= len(pattern)
            if fits and _agree(rest, pattern) and not parts[-1].endswith(_NOT_RUN):
                return kind
    return ""


def _agree(parts: Parts, pattern: Parts) -> bool:
    """Whether they match as far as both go."""
    return all(not wanted or fnmatchcase(part, wanted) for part, wanted in zip(parts, pattern, strict=False))


def _starting_with(name: str) -> list[tuple[Parts, str]]:
    patterns = _patterns()
    ending = name.rpartition(".")[2]
    # A wildcard in a first part stands for the start, or for the middle as in `mise.*.toml`.
    start = name[: name.find(".", 1)]
    return patterns.get(name) or patterns.get(f"*.{ending}") or patterns.get(f"{start}.*.{ending}", [])


@cache
def _patterns() -> dict[str, list[tuple[Parts, str]]]:
    """Each listed name with its kind, by its first part."""
    patterns: dict[str, list[tuple[Parts, str]]] = {}
    for kind, names in _data()["names"].items():
        for name in names:
            for spelling in {name.replace("$SETTINGS", folder) for folder in _data()["settings_folders"]}:
                parts = tuple(spelling.lower().split("/"))
                patterns.setdefault(parts[0], []).append((parts, kind))
    return patterns


@cache
def _data() -> dict[str, Any]:
    import tomllib

    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as listing:
            return list(islice(listing, _MAX_ENTRIES))
    except OSError:
        return []


def _parts(path: Path) -> Parts:
    return tuple(map(str.lower, path.parts))
