"""Checking a record before it is restored, as an imported session can hold anything."""

import os
import re
from collections.abc import Sequence

from otto.core.messages import Json
from otto.snapshots.change_format import unescape_name
from otto.snapshots.scope import TrackedScope

_DIGEST = re.compile("[0-9a-f]{64}")
_GIT_PARTS = ("HEAD", "config", "hooks", "info", "lfs", "logs", "modules", "objects", "refs")


def sort_out(changes: Sequence[Json], bounds: TrackedScope) -> tuple[list[Json], set[str]]:
    """The changes that can be used, and the paths of those that can't."""
    names = [str(item.get("path")) if isinstance(item, dict) else "" for item in changes]
    bad = {name for name, item in zip(names, changes, strict=True) if not _is_sound(item, bounds)}
    bad |= _strays_in_own_repository([name for name in names if name not in bad])
    return [item for name, item in zip(names, changes, strict=True) if name not in bad], bad


def _strays_in_own_repository(names: Sequence[str]) -> set[str]:
    """Unless the workspace's own repository is restored as a whole, only git's own parts of it are."""
    inside = {name for name in names if name.startswith(".git/")}
    if ".git" in names or any(name.startswith(".git/objects/") for name in inside):
        return set()
    return {name for name in inside if name.split("/")[1] not in _GIT_PARTS}


def _is_sound(item: object, bounds: TrackedScope) -> bool:
    if not isinstance(item, dict) or not isinstance(item.get("path"), str):
        return False
    name = unescape_name(item["path"])
    path = bounds.root / name
    try:
        os.fsencode(name)
    except UnicodeError:
        return False
    # One spelling only, or two steps could meet at one file.
    if bounds.name(path) != name or not bounds.split(path):
        return False
    return all(side in item and _is_state(item[side]) for side in ("before", "after"))


def _is_state(found: object) -> bool:
    if not isinstance(found, dict) or found.keys() != {"kind", "digest", "mode", "size"}:
        return found is None
    kind, digest, mode, size = (found[key] for key in ("kind", "digest", "mode", "size"))
    return (
        kind in ("file", "link", "folder")
        and (
            digest is None
            or (kind != "folder" and isinstance(digest, str) and bool(_DIGEST.fullmatch(digest)))
        )
        and type(mode) is int
        and 0 <= mode <= 0o7777
        and type(size) is int
    )
