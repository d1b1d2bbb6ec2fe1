"""What the record does with changes inside `.git`, where git's own work is not undone file by file."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from otto.core.messages import Json
from otto.files.git_settings import git_folders, read_settings
from otto.snapshots.blob_store import BlobStore
from otto.snapshots.blob_writer import read_file
from otto.snapshots.change_format import is_folder
from otto.snapshots.rebuilt import RebuiltPlaces
from otto.snapshots.system_calls import created_ns

# Settings that name a program for git to run, or more settings for it to read.
_RUNS_A_PROGRAM = re.compile(
    rb"(?im)^[ \t]*(?:hookspath|fsmonitor|\w*command|cmd|pager|editor|askpass|helper|program|external"
    rb"|textconv|driver|clean|smudge|process|path)[ \t]*=.*|^[^=\n]*=[ \t\"]*!.*"
)
_NEW_COMMIT = re.compile(
    rb"(?m)^\w+ (\w+) [^\t]* (\d+) [-+]\d+\t(?!checkout|reset|clone|branch)(?![^\n]*[Ff]ast-forward)"
)
# What git never deletes in its everyday work.
_PARTS = re.compile(
    r"HEAD|objects|objects/pack|refs|refs/heads|logs|lfs|modules(/(?!objects/|refs/|logs/|rebase-)[^/]+)*"
)
_RECORDS = re.compile(r"(^|/)(HEAD|packed-refs|refs/.*|lfs/objects/.*)$")
_REFLOG_BYTES = 64 * 1024**2


def split_repository(path: str) -> tuple[str, str] | None:
    """The `.git` that is or holds a path, and the rest of the path."""
    outside, found, inside = f"/{path}/".partition("/.git/")
    return (f"{outside}/.git"[1:], inside.rstrip("/")) if found else None


def without_gits_own_work(changes: Sequence[Json], began: int) -> tuple[list[Json], list[str]]:
    """The changes that undo takes back, and the repositories that changed in other ways too.

    A repository is recorded when it is made, moved, deleted or replaced. Of one that stays, only the hooks,
    the settings and the parts that were deleted outright are. Paths are absolute.
    """
    kept, inside = [], defaultdict(list)
    for item in changes:
        if found := split_repository(item["path"]):
            inside[found[0]].append((found[1], item))
        else:
            kept.append(item)
    changed = []
    for repository, items in inside.items():
        if any(
            not name and not (is_folder(item["before"]) and is_folder(item["after"])) for name, item in items
        ):
            kept += [item for _, item in items]
        elif _was_replaced(repository, items, began):
            # Objects are only ever put back: a later commit may rest on those that came since.
            kept += [item for name, item in items if item["before"] or not name.startswith("objects/")]
        else:
            deleted = tuple(
                f"{name}/" for name, item in items if not item["after"] and _PARTS.fullmatch(name)
            )
            covered = ("hooks/", "config/", "info/exclude/", "info/attributes/", *deleted)
            kept += [item for name, item in items if f"{name}/".startswith(covered)]
            if any(_RECORDS.search(name) and not f"{name}/".startswith(covered) for name, _ in items):
                changed.append(repository)
    return kept, changed


def runs_a_program(item: Json, blob_store: BlobStore) -> bool:
    """Whether a change gives a repository's settings a new program to run."""
    if not item["path"].endswith(".git/config") or not item["after"]:
        return False
    before, after = (
        set(_RUNS_A_PROGRAM.findall(blob_store.read(side["digest"]) or b""))
        if side and side["digest"]
        else set()
        for side in (item["before"], item["after"])
    )
    return bool(after - before)


def new_commits(changes: Sequence[Json], began: int) -> Iterator[str]:
    """The commits that were made, from the lines that each `HEAD`'s log gained. Paths are absolute."""
    for item in changes:
        if item["path"].endswith("/logs/HEAD") and split_repository(item["path"]) and item["after"]:
            known = item["before"]["size"] if item["before"] else 0
            added = (read_file(item["path"], _REFLOG_BYTES) or b"")[known:]
            for commit, seconds in _NEW_COMMIT.findall(added):
                # A log that is new at this path may have been moved or copied there.
                if item["before"] or ("moved" not in item and int(seconds) >= began // 10**9):
                    yield commit.decode()


def hooks_in_rebuilt_folders(top: Path) -> list[str]:
    """Where the folder's repository has its hooks, if that is in a place that would not be kept."""
    if not os.path.lexists(top / ".git"):
        return []
    settings = read_settings([folder / "config" for folder in git_folders(top)], Path.home())
    folders = (Path(os.path.realpath(top / value)) for value in settings.hooks_paths)
    inside = (folder.as_posix() for folder in folders if folder.is_relative_to(top))
    return [folder for folder in inside if RebuiltPlaces().of_folder(top.as_posix(), folder)]


def _was_replaced(repository: str, items: Sequence[tuple[str, Json]], began: int) -> bool:
    if (created := created_ns(repository)) is not None:
        return created >= began
    # Packing deletes objects too, but adds a pack.
    objects = [item for name, item in items if name.startswith("objects/")]
    packed = any(item["path"].endswith(".pack") and not item["before"] for item in objects)
    return not packed and any(not item["after"] for item in objects)
