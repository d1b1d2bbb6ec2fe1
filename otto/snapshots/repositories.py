"""Deciding which changes inside `.git` undo takes back, and finding the commits that a command made.

Git's history isn't undone file by file, because that could break the repository.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from otto.files.no_follow import read_file
from otto.snapshots.change_format import is_folder
from otto.snapshots.system_calls import created_ns

if TYPE_CHECKING:
    from otto.core.json_types import FileChange

# A reflog line for a newly made commit, as opposed to a move to an existing one. It captures the commit and
# its time in seconds.
_NEW_COMMIT_LINE = re.compile(
    rb"(?m)^\w+ (\w+) [^\t]* (\d+) [-+]\d+\t(?!checkout|reset|clone|branch)(?![^\n]*[Ff]ast-forward)"
)
# The parts of a repository that git never deletes in its everyday work.
_ESSENTIAL_PART = re.compile(
    r"HEAD|objects|objects/pack|refs|refs/heads|logs|lfs|modules(/(?!objects/|refs/|logs/|rebase-)[^/]+)*"
)
# The files whose change means that commits, branches or tags have changed.
_HISTORY_FILE = re.compile(r"(^|/)(HEAD|packed-refs|refs/.*|lfs/objects/.*)$")
# The parts that are settings and not history, so undo always restores them. Each is followed by a slash.
_SETTINGS_PARTS = ("hooks/", "config/", "info/exclude/", "info/attributes/")
_MAX_REFLOG_BYTES = 64 * 1024**2


def split_repository(path: str) -> tuple[str, str] | None:
    """Split a path into the `.git` that holds it and the rest, which is "" for `.git` itself.

    It is None for a path that isn't in a `.git`.
    """
    work_tree, separator, inside = f"/{path}/".partition("/.git/")
    if not separator:
        return None
    return f"{work_tree}/.git".removeprefix("/"), inside.rstrip("/")


def without_git_history(changes: Sequence[FileChange], call_began: int) -> tuple[list[FileChange], list[str]]:
    """The changes that undo should take back, and the repositories whose history changed too.

    All of a repository is recorded if it was created, moved, deleted or replaced. Otherwise, the only changes
    recorded are those to its hooks and its settings, and the deletion of an essential part. Paths are
    absolute.
    """
    undoable = []
    # For each repository, its changes with their names inside `.git`.
    by_repository: defaultdict[str, list[tuple[str, FileChange]]] = defaultdict(list)
    for change in changes:
        if split := split_repository(change["path"]):
            repository, name = split
            by_repository[repository].append((name, change))
        else:
            undoable.append(change)
    with_new_history = []
    for repository, inside in by_repository.items():
        if any(not name and not _stays_a_folder(change) for name, change in inside):
            undoable += [change for _, change in inside]
        elif _was_replaced(repository, inside, call_began):
            # New objects are never deleted, because a later commit may depend on them.
            undoable += [
                change for name, change in inside if change["before"] or not name.startswith("objects/")
            ]
        else:
            deleted_parts = (
                f"{name}/"
                for name, change in inside
                if not change["after"] and _ESSENTIAL_PART.fullmatch(name)
            )
            restored = (*_SETTINGS_PARTS, *deleted_parts)
            undoable += [change for name, change in inside if f"{name}/".startswith(restored)]
            if any(_HISTORY_FILE.search(name) and not f"{name}/".startswith(restored) for name, _ in inside):
                with_new_history.append(repository)
    return undoable, with_new_history


def new_commits(changes: Sequence[FileChange], turn_began: int) -> Iterator[str]:
    """The new commits, read from the lines that each reflog of `HEAD` gained. Paths are absolute."""
    for change in changes:
        path, before = change["path"], change["before"]
        if not (path.endswith("/logs/HEAD") and split_repository(path) and change["after"]):
            continue
        old_size = before["size"] if before else 0
        new_lines = (read_file(path, _MAX_REFLOG_BYTES) or b"")[old_size:]
        for commit, seconds in _NEW_COMMIT_LINE.findall(new_lines):
            # A reflog that is new at this path may have been moved or copied there, with old commits in it.
            if before or ("moved" not in change and int(seconds) >= turn_began // 10**9):
                yield commit.decode()


def _stays_a_folder(change: FileChange) -> bool:
    return is_folder(change["before"]) and is_folder(change["after"])


def _was_replaced(repository: str, inside: Sequence[tuple[str, FileChange]], call_began: int) -> bool:
    """Whether the call deleted the repository and made another in its place."""
    created = created_ns(repository)
    if created is not None:
        return created >= call_began
    # Without a creation time, deleted objects are the sign. Git also deletes objects when it packs them, but
    # then it adds a pack file.
    objects = [change for name, change in inside if name.startswith("objects/")]
    was_packed = any(change["path"].endswith(".pack") and not change["before"] for change in objects)
    return not was_packed and any(not change["after"] for change in objects)
