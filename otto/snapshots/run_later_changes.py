"""Finding a command's changes to files that run later by themselves. Everything here blocks."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from otto.core.messages import Json
from otto.files.run_later import RunLaterClassifier
from otto.snapshots.blob_database import BlobStoreError
from otto.snapshots.blob_store import BlobStore
from otto.snapshots.change_format import is_folder, net_changes, unescape_name
from otto.snapshots.git_queries import git_output
from otto.snapshots.repositories import runs_a_program, split_repository


class RunLaterChange(NamedTuple):
    """`kind` is a noun phrase, such as "a git hook"."""

    change: Json
    kind: str


def run_later_changes(
    blob_store: BlobStore, folders: Sequence[Path], environ: Mapping[str, str], changes: Sequence[Json]
) -> list[RunLaterChange]:
    """Those that need the person's consent. The first of `folders` is the workspace."""
    root, kinds, merged = folders[0], RunLaterClassifier(folders, environ), net_changes(changes)
    removed_folders = {item["path"] for item in merged if is_folder(item["before"]) and not item["after"]}
    found, moved_with_a_folder = [], set()
    for item in merged:
        sides = [side for side in (item["before"], item["after"]) if side and not is_folder(side)]
        if not sides:
            continue
        path = root / unescape_name(item["path"])
        if not (kind := "git's settings" if runs_a_program(item, blob_store) else kinds.kind_of(path)):
            continue
        if not item["after"] and _went_with_its_project(item["path"], removed_folders):
            moved_with_a_folder.add((path.name, item["before"]["digest"]))
        elif not _is_checked_out(blob_store, path, item["after"], environ):
            found.append(RunLaterChange(item, kind))
    return [each for each in found if _name_and_content(each.change) not in moved_with_a_folder]


def _name_and_content(item: Json) -> tuple[str, str | None] | None:
    is_new = item["after"] and not item["before"]
    return (Path(unescape_name(item["path"])).name, item["after"]["digest"]) if is_new else None


def _went_with_its_project(name: str, removed_folders: set[str]) -> bool:
    """Whether the whole folder that the file was for is gone, and not only one such as `.vscode`."""
    project = name.partition("/.")[0] if "/." in name and not name.startswith(".") else ""
    return project in removed_folders


def _is_checked_out(
    blob_store: BlobStore, path: Path, after: Json | None, environ: Mapping[str, str]
) -> bool:
    """Whether the file is as the repository's `HEAD` has it, from a commit that Otto didn't make."""
    tree = next((folder for folder in path.parents if os.path.lexists(folder / ".git")), None)
    if not tree or split_repository(path.as_posix()):
        return False
    name = path.relative_to(tree).as_posix()
    git = partial(git_output, str(tree), environ, "--literal-pathspecs")
    committed = git("cat-file", "blob", f"HEAD:{name}")
    if after:
        written = blob_store.read(after["digest"]) if after["digest"] else None
        if written is None or committed is None or _lines(written) != _lines(committed):
            return False
    # A file that a checkout removed was in the commit that it left.
    elif committed is not None or git("cat-file", "-e", f"HEAD@{{1}}:{name}") is None:
        return False
    commit = git("rev-list", "-1", "HEAD", "--", name)
    with suppress(BlobStoreError):
        return commit is not None and not blob_store.has_committed(commit.decode().strip())
    return False


def _lines(data: bytes) -> bytes:
    """Git may convert line endings as it checks a file out."""
    return data.replace(b"\r\n", b"\n")
