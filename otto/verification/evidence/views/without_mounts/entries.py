"""The plan of a copy, which says what belongs at each of its paths."""

# Paths are strings here, because a plan can have 250,000 of them and `Path` is slow.
# ruff: noqa: PTH115, PTH118, PTH120

import os
import stat
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from otto.files.stamps import stamp_of
from otto.verification.evidence.views.without_mounts.paths import CopyPaths


class PlannedEntry(NamedTuple):
    """What belongs at one path of a copy. An entry that equals the last one there isn't written again."""

    kind: Literal[
        "folder",
        "link",
        # A link to a real file that is too large to copy.
        "shared_file",
        # A copy of a file that is in no tree, such as a dependency's.
        "file",
        # A file of the tree that is the same on disk.
        "tree_file",
        # A file of the tree that needs a fresh time, mostly because the disk has another version.
        "restored_file",
        # A file whose content Otto makes.
        "text",
    ]
    # A link's target, the path of a file on disk or in the tree, or the text itself.
    source: str = ""
    mode: int = 0o755
    # A value that changes whenever the content does. For a restored file it is the time to give it.
    version: object = None


class CopyPlan:
    """The entries of a copy, by their absolute paths. The folders above an entry are implied."""

    def __init__(self, paths: CopyPaths, hidden: Collection[Path], is_cancelled: Callable[[], bool]) -> None:
        """Nothing in the `hidden` paths is copied."""
        self.paths = paths
        self.entries: dict[str, PlannedEntry] = {}
        self._hidden = set(map(str, hidden))
        self._is_cancelled = is_cancelled

    def listing(self, folder: str) -> list[os.DirEntry[str]]:
        """A real folder's entries. Raises `InterruptedError` once the plan is no longer wanted."""
        if self._is_cancelled():
            raise InterruptedError
        with suppress(OSError), os.scandir(folder) as entries:
            return [entry for entry in entries if entry.path not in self._hidden]
        return []

    def add_from_disk(self, real: str, copy: str, share_over_bytes: int | None = None) -> None:
        """Add one file, link or empty folder. A file over `share_over_bytes` is linked to, not copied."""
        with suppress(OSError):
            status = os.lstat(real)
            if stat.S_ISLNK(status.st_mode):
                self.add_link(real, copy, os.readlink(real))
            elif stat.S_ISDIR(status.st_mode):
                self.entries[copy] = PlannedEntry("folder")
            elif stat.S_ISREG(status.st_mode):
                is_shared = share_over_bytes is not None and status.st_size > share_over_bytes
                mode = stat.S_IMODE(status.st_mode)
                self.entries[copy] = PlannedEntry(
                    "shared_file" if is_shared else "file", real, mode, stamp_of(status)
                )

    def add_whole(self, real: str, copy: str) -> None:
        """Add a file, or a folder with all that is in it."""
        pending = [(real, copy)]
        while pending:
            real, copy = pending.pop()
            self.add_from_disk(real, copy)
            if self.entries.get(copy) == PlannedEntry("folder"):
                pending += [(entry.path, os.path.join(copy, entry.name)) for entry in self.listing(real)]

    def add_link(self, real: str, copy: str, target: str) -> None:
        """Add the link at `real`, so that it leads to the copy of its target, or else to the same place."""
        absolute = os.path.normpath(os.path.join(os.path.dirname(real), target))
        wanted = self.paths.copy_of(absolute) or absolute
        if wanted == os.path.normpath(os.path.join(os.path.dirname(copy), target)):
            wanted = target
        self.entries[copy] = PlannedEntry("link", wanted)
