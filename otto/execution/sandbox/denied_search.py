"""Listing the denied files for the sandbox to hide, without reading the whole tree each time."""

# Paths are text here: this runs before commands, and `Path` is slower and raises on what it can't read.
# ruff: noqa: PTH110, PTH112, PTH116, PTH118, PTH208

import os
import re
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from otto.config.permission_rules import PermissionRules
from otto.core.file_names import lookalike_key
from otto.execution.sandbox.paths import is_within
from otto.files.denied import MAX_ENTRIES, DeniedFiles, shared_inode
from otto.files.hard_links import PACKAGE_FOLDERS, entries_under

# bubblewrap's time grows with the square of the number of mounts.
MAX_DENIED_PATHS = 500
# A folder that changed this recently can change again without getting a new time.
_SETTLED_NANOSECONDS = 2_000_000_000
# Installed packages are public, and break without their certificates and test keys.
_NOT_SEARCHED = PACKAGE_FOLDERS | {".git"}


@dataclass(frozen=True)
class _Listing:
    modified: int
    matches: tuple[str, ...]
    folders: tuple[str, ...]
    folder_symlinks: tuple[str, ...]
    hard_links: tuple[str, ...]


class DeniedFileSearch:
    """A repeated search for what the rules from `file_rules` cover.

    A rule that starts with `*`, and the other names of a denied file, are sought in `folders`.
    """

    def __init__(self, rules: PermissionRules, root: Path, folders: Sequence[Path]) -> None:
        self._denied, self._root = DeniedFiles(rules, root), root
        self._folders = [str(folder) for folder in folders]
        paths = self._denied.patterns
        self.patterns = sorted({*paths, *(path.replace("**/", "") for path in paths)})
        # The denied files that have other hard links.
        self._inodes: frozenset[int] = frozenset()
        # A quick test that spares most names the real one.
        names = (lookalike_key(pattern).removesuffix("/*").rpartition("/")[2] for pattern in self.patterns)
        endings = (re.split(r"\[\*\]|\*", name.rstrip("* "))[-1] for name in names)
        self._likely = re.compile("|".join(map(re.escape, endings)), re.IGNORECASE)
        self._listings: dict[str, _Listing] = {}
        self._lock = threading.Lock()

    def find(self, more_folders: Sequence[Path] = ()) -> list[str]:
        """The real path of each denied file and folder that exists now. It blocks."""
        folders = [*self._folders, *map(str, more_folders)]
        found: set[str] = set()
        tops: set[str] = set()
        for pattern in self.patterns:
            start, star, _ = pattern.partition("*")
            if not star:
                found.update(filter(self._covers, self._spelled(pattern)))
            elif not start:
                tops.update(folders)
            else:
                for top in self._spelled(start[: start.rfind("/") + 1]):
                    tops.update(self._to_search(top, folders))
        with self._lock:
            symlinks: list[str] = []
            for top in tops:
                if self._denied.covers_all_in(top):
                    found.add(top)
                    continue
                for listing in self._walk(top):
                    found.update(listing.matches)
                    symlinks += listing.folder_symlinks
            found.update(self._other_names(found, symlinks, folders))
        return sorted({os.path.realpath(path) for path in found if os.path.exists(path)})

    def _other_names(self, found: set[str], symlinks: list[str], folders: Sequence[str]) -> list[str]:
        """What links make denied, besides `found`. `symlinks` lead to folders."""
        hidden = [
            Path(path) for path in found if os.path.isdir(path) and Path(path).name not in _NOT_SEARCHED
        ]
        entries = list(islice(entries_under(hidden), MAX_ENTRIES))
        names = []
        for target, link in self._denied.symlinks_among(
            [*symlinks, *(e.path for e in entries if e.is_symlink())]
        ):
            # Commands need the Python that a denied `.venv` links to.
            if any(is_within(target, folder) for folder in folders):
                names += [link] if self._covers(link) else self._search(link)
        return names + self._hard_links([*found, *names, *(entry.path for entry in entries)], folders)

    def _hard_links(self, paths: Sequence[str], folders: Sequence[str]) -> list[str]:
        """The other names that denied files have in `folders`. Few have any, so few searches are made."""
        linked = self._denied.hard_links_among(paths)
        if (inodes := frozenset(inode for _, inode in linked)) != self._inodes:
            self._inodes, self._listings = inodes, {}
        listings = (listing for top in folders if linked for listing in self._walk(top))
        return [path for listing in listings for path in listing.hard_links if shared_inode(path) in linked]

    def _to_search(self, top: str, folders: Sequence[str]) -> list[str]:
        """A rule such as `/*.pem` doesn't send the search through the whole machine."""
        if top != str(self._root) and is_within(str(self._root), top) and not self._denied.covers_all_in(top):
            return [folder for folder in folders if is_within(folder, top)]
        return [top]

    def _spelled(self, path: str) -> list[str]:
        """What a path without wildcards names. Rules ignore letter case."""
        whole = self._root / path
        start = self._root if whole.is_relative_to(self._root) else Path(whole.anchor)
        found = [str(start)]
        for part in whole.relative_to(start).parts:
            found = [os.path.join(folder, name) for folder in found for name in _names_like(folder, part)]
        return [os.path.normpath(place) for place in found]

    def _search(self, top: str) -> list[str]:
        return [path for listing in self._walk(top) for path in listing.matches]

    def _walk(self, top: str) -> Iterator[_Listing]:
        waiting = [top]
        while waiting:
            folder = waiting.pop()
            with suppress(OSError):
                modified = os.stat(folder).st_ctime_ns
                listing = self._listings.get(folder)
                if not listing or listing.modified != modified:
                    listing = self._listings[folder] = self._list(folder, modified)
                yield listing
                waiting += listing.folders

    def _list(self, folder: str, modified: int) -> _Listing:
        settled = time.time_ns() - modified > _SETTLED_NANOSECONDS
        matches, folders, symlinks, hard_links = [], [], [], []
        with os.scandir(folder) as entries:
            for entry in entries:
                likely = self._likely.search(lookalike_key(entry.name))
                if likely and (
                    self._covers(entry.path) or (entry.is_dir() and self._denied.covers_all_in(entry.path))
                ):
                    matches.append(entry.path)
                elif entry.name not in _NOT_SEARCHED and entry.is_dir(follow_symlinks=False):
                    folders.append(entry.path)
                elif entry.is_symlink() and entry.name not in _NOT_SEARCHED and os.path.isdir(entry.path):
                    symlinks.append(entry.path)
                elif self._inodes and entry.inode() in self._inodes:
                    hard_links.append(entry.path)
        return _Listing(
            modified if settled else 0, tuple(matches), tuple(folders), tuple(symlinks), tuple(hard_links)
        )

    def _covers(self, path: str) -> bool:
        return bool(self._denied.rule_for_name(path))


def _names_like(folder: str, name: str) -> set[str]:
    names = {name}
    with suppress(OSError, ValueError):
        # A rule also covers what follows it after a space, as in ".env copy".
        start = f"{lookalike_key(name).lower()} "
        names.update(
            each for each in os.listdir(folder) if f"{lookalike_key(each).lower()} ".startswith(start)
        )
    return {each for each in names if os.path.lexists(os.path.join(folder, each))}
