"""Finding the files that the user's deny rules cover, so that the sandbox can hide them.

The search runs before every command, so it remembers each folder and reads only those that have changed.
"""

# Paths are strings here: this runs before commands, and `Path` is slower and raises on what it can't read.
# ruff: noqa: PTH110, PTH112, PTH116, PTH118, PTH208

import os
import re
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from otto.config.permission_rules import PermissionRules
from otto.core.file_names import lookalike_key
from otto.execution.sandbox.paths import is_within
from otto.files.denied import MAX_ENTRIES, DeniedFiles, shared_inode
from otto.files.hard_links import PACKAGE_FOLDERS, entries_under

# Each denied path needs a mount, and bubblewrap's time grows with the square of the number of mounts.
MAX_DENIED_PATHS = 500
# A folder that changed this recently can change again without getting a new timestamp.
_SETTLED_NANOSECONDS = 2_000_000_000
# These folders are not searched. Installed packages are public, and they break without their certificates and
# test keys.
_SKIPPED_FOLDERS = PACKAGE_FOLDERS | {".git"}


@dataclass
class _FolderScan:
    """What was found directly in one folder. The lists hold full paths."""

    # The folder's change time when it was read, or 0 if that was too recent to rely on.
    changed_at: int
    denied: list[str] = field(default_factory=list)
    subfolders: list[str] = field(default_factory=list)
    symlinks_to_folders: list[str] = field(default_factory=list)
    # Files that have the same inode number as a denied file.
    possible_hard_links: list[str] = field(default_factory=list)


class DeniedFileSearch:
    """A search, made again and again, for the files that deny rules cover."""

    def __init__(self, rules: PermissionRules, root: Path, folders: Sequence[Path]) -> None:
        """Relative rules start from `root`.

        `folders` are searched for rules that start with `*`, and for other links to a denied file.
        """
        self._denied = DeniedFiles(rules, root)
        self._root = root
        self._folders = [str(folder) for folder in folders]
        patterns = self._denied.patterns
        self.patterns = sorted({*patterns, *(pattern.replace("**/", "") for pattern in patterns)})
        self._might_match = _quick_name_test(self.patterns)
        # The inode numbers of the denied files that have other hard links.
        self._linked_inodes: frozenset[int] = frozenset()
        self._scans: dict[str, _FolderScan] = {}
        self._lock = threading.Lock()

    def covers(self, path: Path) -> bool:
        """Whether a deny rule covers the path, which need not exist."""
        return self._is_denied(str(path))

    def find(self, more_folders: Sequence[Path] = ()) -> list[str]:
        """The real path of each denied file and folder that exists now. It blocks."""
        folders = [*self._folders, *map(str, more_folders)]
        found: set[str] = set()
        tops: set[str] = set()
        for pattern in self.patterns:
            before_star, star, _ = pattern.partition("*")
            if not star:
                found.update(filter(self._is_denied, self._existing_spellings(pattern)))
            elif not before_star:
                tops.update(folders)
            else:
                fixed_folder = before_star[: before_star.rfind("/") + 1]
                for top in self._existing_spellings(fixed_folder):
                    tops.update(self._folders_to_search(top, folders))
        with self._lock:
            symlinks_to_folders: list[str] = []
            for top in tops:
                if self._denied.covers_all_in(top):
                    found.add(top)
                    continue
                for scan in self._walk(top):
                    found.update(scan.denied)
                    symlinks_to_folders += scan.symlinks_to_folders
            found.update(self._denied_through_links(found, symlinks_to_folders, folders))
        return sorted({os.path.realpath(path) for path in found if os.path.exists(path)})

    def _denied_through_links(
        self, found: set[str], symlinks_to_folders: list[str], folders: Sequence[str]
    ) -> list[str]:
        """The further paths that are denied because a symlink or a hard link gives them a denied name."""
        denied_folders = [
            Path(path) for path in found if os.path.isdir(path) and Path(path).name not in _SKIPPED_FOLDERS
        ]
        entries = list(islice(entries_under(denied_folders), MAX_ENTRIES))
        symlinks = [*symlinks_to_folders, *(entry.path for entry in entries if entry.is_symlink())]
        through_symlinks = []
        for target, link in self._denied.symlinks_among(symlinks):
            # Targets outside the workspace stay visible. Commands need the Python that a denied `.venv` uses.
            if any(is_within(target, folder) for folder in folders):
                through_symlinks += [link] if self._is_denied(link) else self._denied_under(link)
        all_denied = [*found, *through_symlinks, *(entry.path for entry in entries)]
        return through_symlinks + self._hard_links_to(all_denied, folders)

    def _hard_links_to(self, paths: Sequence[str], folders: Sequence[str]) -> list[str]:
        """The hard links in `folders` to any of `paths`. Most files have none, and need no search."""
        linked = self._denied.hard_links_among(paths)
        inodes = frozenset(inode for _, inode in linked)
        if inodes != self._linked_inodes:
            self._linked_inodes = inodes
            self._scans = {}
        if not linked:
            return []
        scans = (scan for top in folders for scan in self._walk(top))
        return [path for scan in scans for path in scan.possible_hard_links if shared_inode(path) in linked]

    def _folders_to_search(self, top: str, folders: Sequence[str]) -> list[str]:
        """Where to search for a rule under `top`. A rule such as `/*.pem` must not search the whole disk."""
        is_above_root = top != str(self._root) and is_within(str(self._root), top)
        if is_above_root and not self._denied.covers_all_in(top):
            return [folder for folder in folders if is_within(folder, top)]
        return [top]

    def _existing_spellings(self, path: str) -> list[str]:
        """The existing paths that a rule with no wildcard may mean, given that rules ignore letter case."""
        whole = self._root / path
        start = self._root if whole.is_relative_to(self._root) else Path(whole.anchor)
        paths = [str(start)]
        for part in whole.relative_to(start).parts:
            paths = [os.path.join(folder, name) for folder in paths for name in _names_like(folder, part)]
        return [os.path.normpath(spelling) for spelling in paths]

    def _denied_under(self, top: str) -> list[str]:
        return [path for scan in self._walk(top) for path in scan.denied]

    def _walk(self, top: str) -> Iterator[_FolderScan]:
        """A scan of each folder under `top`. The earlier scan is used for a folder that hasn't changed."""
        pending = [top]
        while pending:
            folder = pending.pop()
            with suppress(OSError):
                changed_at = os.stat(folder).st_ctime_ns
                scan = self._scans.get(folder)
                if not scan or scan.changed_at != changed_at:
                    scan = self._scans[folder] = self._scan_folder(folder, changed_at)
                yield scan
                pending += scan.subfolders

    def _scan_folder(self, folder: str, changed_at: int) -> _FolderScan:
        is_settled = time.time_ns() - changed_at > _SETTLED_NANOSECONDS
        scan = _FolderScan(changed_at if is_settled else 0)
        with os.scandir(folder) as entries:
            for entry in entries:
                is_skipped = entry.name in _SKIPPED_FOLDERS
                if self._might_match.search(lookalike_key(entry.name)) and self._is_denied_whole(entry):
                    scan.denied.append(entry.path)
                elif not is_skipped and entry.is_dir(follow_symlinks=False):
                    scan.subfolders.append(entry.path)
                elif not is_skipped and entry.is_symlink() and os.path.isdir(entry.path):
                    scan.symlinks_to_folders.append(entry.path)
                elif self._linked_inodes and entry.inode() in self._linked_inodes:
                    scan.possible_hard_links.append(entry.path)
        return scan

    def _is_denied_whole(self, entry: os.DirEntry[str]) -> bool:
        return self._is_denied(entry.path) or (entry.is_dir() and self._denied.covers_all_in(entry.path))

    def _is_denied(self, path: str) -> bool:
        return bool(self._denied.rule_for_name(path))


class SearchWithCopies(DeniedFileSearch):
    """A search that finds what another one does, and the copy of each of those paths too."""

    def __init__(self, search: DeniedFileSearch, copy_of: Callable[[str], str | None]) -> None:
        vars(self).update(vars(search))
        self._search = search
        self._copy_of = copy_of

    def find(self, more_folders: Sequence[Path] = ()) -> list[str]:
        found = self._search.find(more_folders)
        copies = filter(None, map(self._copy_of, found))
        return sorted(
            {*found, *(copy for copy in copies if os.path.exists(copy) and os.path.realpath(copy) == copy)}
        )


def _quick_name_test(patterns: Sequence[str]) -> re.Pattern[str]:
    """A cheap test that rules out most names. It looks for the last fixed text in each pattern."""
    names = (lookalike_key(pattern).removesuffix("/*").rpartition("/")[2] for pattern in patterns)
    endings = (re.split(r"\[\*\]|\*", name.rstrip("* "))[-1] for name in names)
    return re.compile("|".join(map(re.escape, endings)), re.IGNORECASE)


def _names_like(folder: str, name: str) -> set[str]:
    """The names in `folder` that a rule for `name` may cover."""
    candidates = {name}
    with suppress(OSError, ValueError):
        # A rule also covers its name followed by a space and more text, as in ".env copy".
        prefix = f"{lookalike_key(name).lower()} "
        candidates.update(
            entry for entry in os.listdir(folder) if f"{lookalike_key(entry).lower()} ".startswith(prefix)
        )
    return {entry for entry in candidates if os.path.lexists(os.path.join(folder, entry))}
