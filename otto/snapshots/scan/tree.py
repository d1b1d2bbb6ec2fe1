"""The result of scanning the workspace or an extra folder for changes, and the form in which it is saved.

A *stamp* is a file's mode, size, times and inode. A *digest* is a hash of its content. A *rebuilt* path is
one that a tool can make again, such as `node_modules`.
"""

import json
from typing import NamedTuple

from otto.files.stamps import Stamp


class FolderRecord(NamedTuple):
    """One folder in a `Tree`.

    Trees share the records of folders that didn't change, so a record must not be altered after its scan.
    The fields are saved in this order.
    """

    stamp: Stamp
    # Whether everything in the folder is rebuilt.
    is_rebuilt: bool
    # Whether a later scan may reuse this record if the stamps are the same.
    is_reusable: bool
    # A hash of the names of all its entries. None if the folder can't be read.
    names_hash: str | None
    subfolders: list[str]
    # For each rebuilt entry, the modification times of the entry and of the first paths inside it.
    rebuilt_entries: dict[str, dict[str, int]]
    # The files and links, as three lists of the same length. A digest is None if the content wasn't saved.
    names: list[str]
    stamps: list[Stamp]
    digests: list[str | None]
    # The files that the next scan must read, even if their stamps are the same.
    must_reread: set[str]

    def stamps_and_digests(self) -> dict[str, tuple[Stamp, str | None]]:
        """The stamp and the digest of each file, by name."""
        return dict(zip(self.names, zip(self.stamps, self.digests, strict=True), strict=True))


# Folders by their path relative to the scanned folder: "" for that folder itself, and "a/b/" for one in it.
Tree = dict[str, FolderRecord]


def empty_record(stamp: Stamp, names_hash: str | None, *, is_rebuilt: bool = False) -> FolderRecord:
    """A record whose lists are yet to be filled. Without `names_hash`, it stands for an unreadable folder."""
    return FolderRecord(
        stamp=stamp,
        is_rebuilt=is_rebuilt,
        is_reusable=names_hash is not None,
        names_hash=names_hash,
        subfolders=[],
        rebuilt_entries={},
        names=[],
        stamps=[],
        digests=[],
        must_reread=set(),
    )


def dump_tree(tree: Tree) -> bytes:
    """The tree as JSON, with a line for each folder."""
    # Each line is encoded alone, because one long call to `json.dumps` would block every other thread.
    rows = ([path, *record[:-1], sorted(record.must_reread)] for path, record in tree.items())
    return b"\n".join(json.dumps(row, separators=(",", ":")).encode() for row in rows)


def load_tree(data: bytes) -> Tree:
    tree: Tree = {}
    for line in data.splitlines():
        path, stamp, *unconverted, stamps, digests, must_reread = json.loads(line)
        tree[path] = FolderRecord._make(
            [tuple(stamp), *unconverted, list(map(tuple, stamps)), digests, set(must_reread)]
        )
    return tree


def make_patch(old: Tree, new: Tree) -> str:
    """The difference between two trees: a line with the removed folders, then the changed ones."""
    removed = [path for path in old if path not in new]
    changed = {path: record for path, record in new.items() if old.get(path) != record}
    return f"{json.dumps(removed)}\n{dump_tree(changed).decode()}"


def apply_patch(old: Tree, patch: str) -> Tree:
    first_line, _, changed = patch.partition("\n")
    removed = set(json.loads(first_line or "[]"))
    return {path: record for path, record in old.items() if path not in removed} | load_tree(changed.encode())
