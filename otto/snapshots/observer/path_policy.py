"""How the observer treats each path: kept, rebuilt, read-only, or none of its business."""

import os
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Literal, NamedTuple

from otto.snapshots import limits
from otto.snapshots.rebuilt import RebuiltPlaces
from otto.snapshots.scope import is_git_name

Treatment = Literal["keep", "rebuilt", "refuse", "ignore"]

# These are the sandbox's own, even where the workspace is the whole disk.
_SYSTEM = ("/dev", "/proc", "/newroot", "/oldroot")


class Place(NamedTuple):
    """`root` is the rebuilt path that holds it, if there is one."""

    treatment: Treatment
    root: str = ""


_KEEP, _REFUSE, _IGNORE = Place("keep"), Place("refuse"), Place("ignore")


class Places:
    """`tops` are recorded, except for the `hidden` and `free` places in them. The deepest decides."""

    def __init__(self, tops: Sequence[str], hidden: Sequence[str], free: Sequence[str]) -> None:
        self._tops = tops
        self._rules = {
            **dict.fromkeys(hidden, _REFUSE),
            **dict.fromkeys((*_SYSTEM, *free), _IGNORE),
            **{top.rstrip("/"): _KEEP for top in tops},
        }
        self.rebuilt = RebuiltPlaces()
        self._folders: dict[str, tuple[Place, str]] = {}
        self._names: dict[int, list[str]] | None = None

    def of(self, path: str, is_folder: bool = False) -> Place:
        place, top = self._deciding(path.rpartition("/")[0])
        own = self._rule(path)
        if own is _KEEP:
            # A top itself is never restored.
            return _IGNORE
        if place is not _KEEP or own:
            return own if own and place is _KEEP else place
        root = self.rebuilt.of_folder(top, path) if is_folder else self.rebuilt.root(top, path)
        return Place("rebuilt", root) if root else _KEEP

    def names_of(self, inode: int) -> list[str]:
        """The kept paths that had this inode when it was first asked, as far as a bounded search finds."""
        if self._names is None:
            self._names = defaultdict(list)
            for top in self._tops:
                for _, entry in zip(range(limits.MAX_ENTRIES), self.below(top), strict=False):
                    self._names[entry.inode()].append(entry.path)
        return self._names.get(inode, [])

    def below(self, folder: str) -> Iterator[os.DirEntry[str]]:
        """Everything under a folder, nearest first, without going into what isn't kept."""
        inside_kept = self.of(folder, True) is _KEEP or folder in self._tops
        waiting = deque([folder])
        while waiting:
            with suppress(OSError):
                for entry in list(os.scandir(waiting.popleft())):
                    yield entry
                    is_folder = entry.is_dir(follow_symlinks=False)
                    if is_folder and (not inside_kept or self.of(entry.path, True) is _KEEP):
                        waiting.append(entry.path)

    def _rule(self, path: str) -> Place | None:
        """A name that another system takes for `.git` is never restored."""
        name = path.rpartition("/")[2]
        return self._rules.get(path) or (_REFUSE if name != ".git" and is_git_name(name) else None)

    def _deciding(self, folder: str) -> tuple[Place, str]:
        """The treatment of a folder's entries, and the top that holds it."""
        if folder not in self._folders:
            place, top = self._deciding(folder.rpartition("/")[0]) if folder else (_IGNORE, "")
            own = self._rule(folder)
            if own is _KEEP:
                place, top = _KEEP, folder
            elif own and (place is not _IGNORE or own is _IGNORE):
                place = own
            self._folders[folder] = place, top
        return self._folders[folder]
