"""Checking records of file changes before undo or redo uses them.

The records may come from an imported session, which can hold anything.
"""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from otto.snapshots.change_format import unescape_name
from otto.snapshots.scope import TrackedScope

if TYPE_CHECKING:
    from otto.core.json_types import FileChange

_DIGEST = re.compile("[0-9a-f]{64}")
_KNOWN_GIT_PARTS = ("HEAD", "config", "hooks", "info", "lfs", "logs", "modules", "objects", "refs")


def split_valid(changes: Sequence[FileChange], scope: TrackedScope) -> tuple[list[FileChange], set[str]]:
    """The changes that can be restored, and the paths that have an invalid change."""
    named_changes = [(_path_text(change), change) for change in changes]
    invalid = {name for name, change in named_changes if not _is_valid_change(change, scope)}
    invalid |= _unknown_git_paths([name for name, _ in named_changes if name not in invalid])
    return [change for name, change in named_changes if name not in invalid], invalid


def _path_text(change: object) -> str:
    return str(change.get("path")) if isinstance(change, dict) else ""


def _unknown_git_paths(names: Sequence[str]) -> set[str]:
    """The paths in the workspace's `.git` that aren't a known part of a repository.

    The result is empty if the whole repository is being restored.
    """
    in_git = {name for name in names if name.startswith(".git/")}
    if ".git" in names or any(name.startswith(".git/objects/") for name in in_git):
        return set()
    return {name for name in in_git if name.split("/")[1] not in _KNOWN_GIT_PARTS}


def _is_valid_change(change: object, scope: TrackedScope) -> bool:
    if not isinstance(change, dict) or not isinstance(change.get("path"), str):
        return False
    name = unescape_name(change["path"])
    path = scope.root / name
    try:
        os.fsencode(name)
    except UnicodeError:
        return False
    # Only the normal spelling of a path is allowed, or two steps could act on the same file.
    if scope.name_of(path) != name or not scope.split(path):
        return False
    return all(side in change and _is_valid_state(change[side]) for side in ("before", "after"))


def _is_valid_state(state: object) -> bool:
    if state is None:
        return True
    if not isinstance(state, dict) or state.keys() != {"kind", "digest", "mode", "size"}:
        return False
    if state["kind"] not in ("file", "link", "folder"):
        return False
    # `isinstance` would accept a boolean too.
    if type(state["mode"]) is not int or type(state["size"]) is not int or not 0 <= state["mode"] <= 0o7777:
        return False
    digest = state["digest"]
    if digest is None:
        return True
    return state["kind"] != "folder" and isinstance(digest, str) and bool(_DIGEST.fullmatch(digest))
