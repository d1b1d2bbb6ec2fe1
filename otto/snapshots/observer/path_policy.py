"""What the observer does about a write to each path: save the file first, refuse it, or let it pass.

The observer is the process that sees each write in the sandbox before it happens.
`otto/snapshots/__init__.py` defines the other terms used here, such as tracked folder and rebuilt path.
"""

import os
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Literal, NamedTuple

from otto.files.special_names import is_git_name
from otto.snapshots import limits
from otto.snapshots.rebuilt import RebuiltRoots

# These belong to the sandbox itself, even if the workspace is the whole disk.
_SYSTEM_FOLDERS = ("/dev", "/proc", "/newroot", "/oldroot")


class PathTreatment(NamedTuple):
    """What to do about a write to a path.

    "save" saves the file and records the change. "rebuilt" records only that something under `rebuilt_root`
    changed. "refuse" makes the write fail. "ignore" allows it and records nothing.
    """

    action: Literal["save", "rebuilt", "refuse", "ignore"]
    rebuilt_root: str = ""


_SAVE = PathTreatment("save")
_REFUSE = PathTreatment("refuse")
_IGNORE = PathTreatment("ignore")


class PathPolicy:
    """Saves the files in the `tracked` folders, refuses `hidden` paths in them, and ignores all else.

    Where these folders are nested, the innermost decides. The policy remembers its answer for each folder.
    """

    def __init__(self, tracked: Sequence[str], hidden: Sequence[str], untracked: Sequence[str]) -> None:
        self._tracked = tracked
        self._rules = {
            **dict.fromkeys(hidden, _REFUSE),
            **dict.fromkeys((*_SYSTEM_FOLDERS, *untracked), _IGNORE),
            **{folder.rstrip("/"): _SAVE for folder in tracked},
        }
        self.rebuilt_roots = RebuiltRoots()
        self._by_folder: dict[str, tuple[PathTreatment, str]] = {}
        self._paths_by_inode: dict[int, list[str]] | None = None

    def treatment_of(self, path: str, is_folder: bool = False) -> PathTreatment:
        inherited, tracked_folder = self._treatment_inside(path.rpartition("/")[0])
        rule = self._rule_for(path)
        if rule is _SAVE:
            # The path is a tracked folder itself, which is never restored.
            return _IGNORE
        if inherited is not _SAVE:
            return inherited
        if rule:
            return rule
        find_root = self.rebuilt_roots.root_of_folder if is_folder else self.rebuilt_roots.root_of
        root = find_root(tracked_folder, path)
        return PathTreatment("rebuilt", root) if root else _SAVE

    def is_saved(self, path: str, is_folder: bool = False) -> bool:
        return self.treatment_of(path, is_folder) is _SAVE

    def paths_with_inode(self, inode: int) -> list[str]:
        """The paths in the tracked folders that had this inode when this was first called.

        The search of each tracked folder stops after `MAX_ENTRIES`.
        """
        if self._paths_by_inode is None:
            self._paths_by_inode = defaultdict(list)
            for folder in self._tracked:
                for entry in islice(self.entries_under(folder), limits.MAX_ENTRIES):
                    self._paths_by_inode[entry.inode()].append(entry.path)
        return self._paths_by_inode.get(inode, [])

    def entries_under(self, folder: str) -> Iterator[os.DirEntry[str]]:
        """Walk a folder breadth first. Inside a tracked folder, rebuilt and hidden folders are skipped."""
        only_saved = self.is_saved(folder, is_folder=True) or folder in self._tracked
        pending = deque([folder])
        while pending:
            with suppress(OSError):
                for entry in list(os.scandir(pending.popleft())):
                    yield entry
                    if not entry.is_dir(follow_symlinks=False):
                        continue
                    if not only_saved or self.is_saved(entry.path, is_folder=True):
                        pending.append(entry.path)

    def _rule_for(self, path: str) -> PathTreatment | None:
        """The rule for exactly this path, if it has one."""
        if rule := self._rules.get(path):
            return rule
        # A name that Windows or macOS treats as `.git` is refused, because undo never restores such a name.
        name = path.rpartition("/")[2]
        return _REFUSE if name != ".git" and is_git_name(name) else None

    def _treatment_inside(self, folder: str) -> tuple[PathTreatment, str]:
        """The treatment that a folder's entries inherit, and the tracked folder that holds them."""
        if folder not in self._by_folder:
            parent = folder.rpartition("/")[0]
            treatment, tracked_folder = self._treatment_inside(parent) if folder else (_IGNORE, "")
            rule = self._rule_for(folder)
            if rule is _SAVE:
                treatment = _SAVE
                tracked_folder = folder
            # A hidden folder outside the tracked folders isn't refused here. The sandbox guards those.
            elif rule and treatment is not _IGNORE:
                treatment = rule
            self._by_folder[folder] = treatment, tracked_folder
        return self._by_folder[folder]
