"""Finding out whether a command in a copy used the workspace's version of a file, and not the tree's."""

import os
from collections.abc import Iterable
from pathlib import Path

from otto.files.no_follow import read_file
from otto.snapshots.blob_store import digest_of
from otto.verification.evidence.file_tree import FileTree
from otto.verification.evidence.tree_scanner import MAX_HASHED_BYTES
from otto.verification.evidence.views.base import ViewRequest


def edited_files(request: ViewRequest) -> list[str]:
    """The files that the tree and the workspace both have, with different content."""
    tree, on_disk = request.tree, request.on_disk
    return [
        path
        for path in tree.paths_that_differ(on_disk)
        if tree.has_file(path)
        and on_disk.has_file(path)
        and tree.states[path]["digest"] != on_disk.states[path]["digest"]
    ]


def leaked_files(used: Iterable[str], request: ViewRequest, copy_root: Path) -> list[str]:
    """The workspace's files that are among the `used` absolute paths, in a version that the tree lacks.

    That includes an installed copy of an edited file, as `pip install .` leaves. It blocks.
    """
    tree = request.tree
    edited_by_version = {
        (path.rpartition("/")[2], request.on_disk.states[path]["digest"]): path
        for path in edited_files(request)
        if request.on_disk.states[path]["size"]
    }
    differing = set(tree.paths_that_differ(request.on_disk))
    leaked = set()
    for absolute in used:
        path = Path(os.path.realpath(absolute))
        if _path_in(tree, path, copy_root):
            continue
        digest = _digest_on_disk(path)
        relative = _path_in(tree, path, tree.root) or _path_in(request.on_disk, path, tree.root)
        if not relative:
            if original := edited_by_version.get((path.name, digest)):
                leaked.add(original)
        elif relative in differing or (digest and digest != tree.states[relative]["digest"]):
            leaked.add(relative)
    return sorted(leaked)


def _path_in(tree: FileTree, path: Path, root: Path) -> str:
    """The path relative to `root` if the tree has such a file, or else ""."""
    relative = path.relative_to(root).as_posix() if path.is_relative_to(root) else ""
    return relative if tree.has_file(relative) else ""


def _digest_on_disk(path: Path) -> str | None:
    content = read_file(str(path), MAX_HASHED_BYTES)
    return None if content is None else digest_of(content)
