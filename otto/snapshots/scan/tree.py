"""A snapshot of one folder tree, and its stored form."""

import json
import os
import sys
from collections.abc import Callable
from operator import attrgetter
from typing import NamedTuple

Stamp = tuple[int, int, int, int, int]
MODE, SIZE, MODIFIED, CHANGED, INODE = range(5)
# What is at a path: its stamp, and the digest of its content if that is known.
File = tuple[Stamp, str | None]

# No program can put the change time back, as it can the modification time.
stamp_of: Callable[[os.stat_result], Stamp] = attrgetter(
    "st_mode", "st_size", "st_mtime_ns", "st_ctime_ns", "st_ino"
)

# A file's clock advances in steps of up to 16 ms, or of two seconds where it has no fractions.
TICK_NS = 20_000_000
_COARSE_TICK_NS = 3_000_000_000


def is_fresh(stamp: Stamp, now: int) -> bool:
    """Whether another write, at `now` or later, could leave the stamp as it is."""
    # On Windows the other time is the file's creation.
    changed = stamp[MODIFIED if sys.platform == "win32" else CHANGED]
    tick = TICK_NS if changed % 10_000_000 else _COARSE_TICK_NS
    return changed > now - tick


class Folder(NamedTuple):
    """Snapshots share the folders that didn't change, so none is altered once its scan has ended."""

    stamp: Stamp
    # Whether tools rebuild all that it holds.
    rebuilt: bool
    # False if its entries must be sorted again, whatever its stamp says.
    settled: bool
    # A hash of the names listed. None if the folder can't be read.
    listing: str | None
    folders: list[str]
    # What tools rebuild, with the times of its first entries.
    skipped: dict[str, dict[str, int]]
    # The files and links, in three lists that run in step.
    names: list[str]
    stamps: list[Stamp]
    digests: list[str | None]
    # The names whose stamps don't vouch for their digests.
    doubts: set[str]

    def files(self) -> dict[str, File]:
        return dict(zip(self.names, zip(self.stamps, self.digests, strict=True), strict=True))


# Folders by their path from the top: "" for the top itself, and the rest end in a slash.
Tree = dict[str, Folder]


def dump(tree: Tree) -> bytes:
    # A line at a time, as one long call would keep every other thread waiting.
    rows = ([at, *folder[:-1], sorted(folder.doubts)] for at, folder in tree.items())
    return b"\n".join(json.dumps(row, separators=(",", ":")).encode() for row in rows)


def patch(old: Tree, new: Tree) -> str:
    changed = {at: folder for at, folder in new.items() if old.get(at) != folder}
    return f"{json.dumps([at for at in old if at not in new])}\n{dump(changed).decode()}"


def patched(old: Tree, text: str) -> Tree:
    first, _, changed = text.partition("\n")
    gone = set(json.loads(first or "[]"))
    return {at: folder for at, folder in old.items() if at not in gone} | load(changed.encode())


def load(data: bytes) -> Tree:
    tree: Tree = {}
    for line in data.splitlines():
        at, stamp, rebuilt, settled, listing, folders, skipped, names, stamps, digests, doubts = json.loads(
            line
        )
        stamps = list(map(tuple, stamps))
        tree[at] = Folder(
            tuple(stamp), rebuilt, settled, listing, folders, skipped, names, stamps, digests, set(doubts)
        )
    return tree
