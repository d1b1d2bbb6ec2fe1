"""A tree: the content of all the workspace's files at one moment, with a hash that identifies it."""

from __future__ import annotations

import hashlib
import os
import posixpath
import stat
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from otto.code.file_types import MAX_BYTES
from otto.core.errors import OttoError
from otto.snapshots.blob_store import BlobStore, digest_of
from otto.snapshots.change_format import file_state, is_folder

if TYPE_CHECKING:
    from otto.core.json_types import FileState


class ContentUnavailable(OttoError):
    """A file of a tree is no longer on disk, and Otto has no copy of it."""


@dataclass(frozen=True, kw_only=True)
class FileTree:
    """The files, links and folders of a workspace, apart from `.git` and rebuilt paths.

    A rebuilt path is one that a tool can make again, such as `node_modules`. A tree holds only digests. The
    content is read from the workspace if it is still there, and otherwise from undo's copies.
    """

    root: Path
    # Each path's state. A path is relative to `root`, and has forward slashes.
    states: Mapping[str, FileState]
    # The outermost rebuilt paths, including caches.
    rebuilt: tuple[str, ...]
    # A value that changes when a dependency is installed or removed in a rebuilt path.
    dependencies: str
    blob_store: BlobStore
    # When each file that is newer than its modification time says really got there. See `arrival_times.py`.
    arrival_times: Mapping[str, int] = field(default_factory=dict)
    # Content that Otto put together itself, by digest.
    made_contents: Mapping[str, bytes] = field(default_factory=dict)

    @cached_property
    def hash(self) -> str:
        """A SHA-256 of each file's path, content and permission to run. Times and folders don't count."""
        digest = hashlib.sha256()
        for path in sorted(self.states):
            if not is_folder(self.states[path]):
                digest.update(os.fsencode(f"{path}\0{_identity(self.states[path])}\0"))
        return digest.hexdigest()

    def has_file(self, path: str) -> bool:
        return path in self.states and not is_folder(self.states[path])

    def has_folder_for(self, path: str) -> bool:
        """Whether the tree has the folder that would hold this path."""
        folder = path.rpartition("/")[0]
        return not folder or is_folder(self.states.get(folder))

    def has_copy_of(self, path: str) -> bool:
        """Whether the path can be put in this tree's state without the workspace's own file. It blocks."""
        if not self.has_file(path):
            return True
        digest = self.states[path]["digest"]
        return digest is not None and (digest in self.made_contents or self.blob_store.has(digest))

    def read(self, path: str) -> bytes:
        """The content of a file, or the target of a link. Raises `ContentUnavailable`. It blocks."""
        state = self.states[path]
        digest = state["digest"] or ""
        if digest in self.made_contents:
            return self.made_contents[digest]
        with suppress(OSError):
            on_disk = read_file_or_link(self.root / path, is_link=state["kind"] == "link")
            status = (self.root / path).lstat()
            if digest in (digest_of(on_disk), digest_of(size_and_time(status.st_size, status.st_mtime_ns))):
                return on_disk
        saved = self.blob_store.read(digest) if digest else None
        if saved is None:
            raise ContentUnavailable(f"Otto has no copy of {path} as it was.")
        return saved

    def text(self, path: str) -> str:
        """A file's text. It is "" if the tree has no such file, or its content is unavailable. It blocks."""
        try:
            return self.read(path).decode("utf-8-sig", "replace") if self.has_file(path) else ""
        except ContentUnavailable:
            return ""

    def small_text(self, path: str) -> str:
        """Like `text`, but "" for a file that is too large to be source that someone wrote."""
        return self.text(path) if self.has_file(path) and self.states[path]["size"] <= MAX_BYTES else ""

    def first_text(self, folder: str, names: Iterable[str]) -> str:
        """The text of the first of these files in `folder` that has any."""
        return next(filter(None, (self.text(posixpath.join(folder, name)) for name in names)), "")

    def paths_that_differ(self, other: FileTree) -> list[str]:
        """The files, links and folders that only one tree has, or that the two have in different states."""
        paths = self.states.keys() | other.states.keys()
        return sorted(
            path for path in paths if _identity(self.states.get(path)) != _identity(other.states.get(path))
        )

    def with_states(self, changed: Mapping[str, FileState | None]) -> FileTree:
        """A copy in which these paths have these states. None removes a path."""
        states = dict(self.states)
        for path, state in changed.items():
            if state:
                states[path] = state
            else:
                states.pop(path, None)
        # A folder stays as long as anything is in it, whatever `changed` says.
        for folder in _folders_above(states):
            if not is_folder(states.get(folder)):
                states[folder] = file_state(stat.S_IFDIR | 0o755)
        return replace(self, states=states)

    def with_contents(self, contents: Mapping[str, bytes]) -> FileTree:
        """A copy in which these files have this content."""
        changed = {}
        made_contents = dict(self.made_contents)
        for path, content in contents.items():
            mode = self.states[path]["mode"] if self.has_file(path) else 0o644
            changed[path] = file_state(stat.S_IFREG | mode, len(content), digest_of(content))
            made_contents[digest_of(content)] = content
        return replace(self.with_states(changed), made_contents=made_contents)


def read_file_or_link(path: Path, *, is_link: bool) -> bytes:
    """A file's content, or a link's target. Undo takes digests of the same bytes."""
    return os.readlink(os.fsencode(path)) if is_link else path.read_bytes()  # noqa: PTH115


def size_and_time(size: int, modified_ns: int) -> bytes:
    """What is hashed in place of the content of a file that is too costly to read."""
    return f"{size} bytes, modified at {modified_ns}".encode()


def _identity(state: FileState | None) -> str:
    """The parts of a state that can change a check's result."""
    if not state:
        return ""
    is_executable = state["kind"] == "file" and bool(state["mode"] & stat.S_IXUSR)
    return f"{state['kind']} {state['digest']} {is_executable}"


def _folders_above(paths: Iterable[str]) -> set[str]:
    folders: set[str] = set()
    for path in paths:
        folder = path.rpartition("/")[0]
        while folder and folder not in folders:
            folders.add(folder)
            folder = folder.rpartition("/")[0]
    return folders
