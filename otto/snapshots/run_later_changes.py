"""Finding a command's changes to files that other programs run later, such as git hooks.

Such a change needs the user's approval, unless it only checks out or moves a file that was already there.
Everything here blocks.
"""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from otto.files.run_later import RunLaterClassifier
from otto.snapshots.blob_database import BlobStoreError
from otto.snapshots.blob_store import BlobStore
from otto.snapshots.change_format import is_folder, net_changes, states_of, unescape_name
from otto.snapshots.git_queries import git_output
from otto.snapshots.repositories import split_repository

if TYPE_CHECKING:
    from otto.core.json_types import FileChange, FileState

# A line of git's settings that names a program for git to run, or another file of settings for it to read.
_PROGRAM_SETTING = re.compile(
    rb"(?im)^[ \t]*(?:hookspath|fsmonitor|\w*command|cmd|pager|editor|askpass|helper|program|external"
    rb"|textconv|driver|clean|smudge|process|path)[ \t]*=.*|^[^=\n]*=[ \t\"]*!.*"
)


class RunLaterChange(NamedTuple):
    """A change to a file that runs later. `kind` is a noun phrase, such as "a git hook"."""

    change: FileChange
    kind: str


def run_later_changes(
    blob_store: BlobStore, folders: Sequence[Path], environ: Mapping[str, str], changes: Sequence[FileChange]
) -> list[RunLaterChange]:
    """The changes that need the user's approval. The first of `folders` is the workspace."""
    classifier = RunLaterClassifier(folders, environ)
    changes = net_changes(changes)
    removed_folders = {
        change["path"] for change in changes if is_folder(change["before"]) and not change["after"]
    }
    candidates = []
    # The name and content hash of each run-later file that was removed with its whole project folder. The
    # project may only have been moved.
    removed_with_project = set()
    for change in changes:
        if all(map(is_folder, states_of(change))):
            continue
        path = folders[0] / unescape_name(change["path"])
        kind = "git's settings" if _adds_program_to_git(change, blob_store) else classifier.kind_of(path)
        if not kind:
            continue
        before, after = change["before"], change["after"]
        if before and not after and _project_folder(change["path"]) in removed_folders:
            removed_with_project.add((path.name, before["digest"]))
        elif not _is_from_checkout(blob_store, path, after, environ):
            candidates.append(RunLaterChange(change, kind))
    return [item for item in candidates if _new_file_key(item.change) not in removed_with_project]


def _new_file_key(change: FileChange) -> tuple[str, str | None] | None:
    """The name and digest of a file that the change adds, or None if it doesn't add one."""
    if change["before"] or not change["after"]:
        return None
    return Path(unescape_name(change["path"])).name, change["after"]["digest"]


def _project_folder(name: str) -> str:
    """The part of a path before the first name that starts with a dot, or "" if there is none.

    For example, it is `web` for `web/.vscode/tasks.json`.
    """
    if name.startswith(".") or "/." not in name:
        return ""
    return name.partition("/.")[0]


def _adds_program_to_git(change: FileChange, blob_store: BlobStore) -> bool:
    """Whether the change gives a repository's settings a new program to run."""
    if not change["path"].endswith(".git/config") or not change["after"]:
        return False

    def program_settings(state: FileState | None) -> set[bytes]:
        return set(_PROGRAM_SETTING.findall(_content_of(blob_store, state) or b""))

    return bool(program_settings(change["after"]) - program_settings(change["before"]))


def _is_from_checkout(
    blob_store: BlobStore, path: Path, after: FileState | None, environ: Mapping[str, str]
) -> bool:
    """Whether the file is now as the repository's `HEAD` has it, from a commit that Otto didn't make."""
    work_tree = next((folder for folder in path.parents if os.path.lexists(folder / ".git")), None)
    if not work_tree or split_repository(path.as_posix()):
        return False
    name = path.relative_to(work_tree).as_posix()
    git = partial(git_output, str(work_tree), environ, "--literal-pathspecs")
    committed = git("cat-file", "blob", f"HEAD:{name}")
    if after:
        written = _content_of(blob_store, after)
        if written is None or committed is None:
            return False
        # Git may convert line endings when it checks a file out.
        if written.replace(b"\r\n", b"\n") != committed.replace(b"\r\n", b"\n"):
            return False
    # A file that a checkout removed is not in the new `HEAD`, and was in the previous one.
    elif committed is not None or git("cat-file", "-e", f"HEAD@{{1}}:{name}") is None:
        return False
    last_commit = git("rev-list", "-1", "HEAD", "--", name)
    with suppress(BlobStoreError):
        return last_commit is not None and not blob_store.is_commit_by_otto(last_commit.decode().strip())
    return False


def _content_of(blob_store: BlobStore, state: FileState | None) -> bytes | None:
    return blob_store.read(state["digest"]) if state and state["digest"] else None
