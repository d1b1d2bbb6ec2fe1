"""Making and combining records of file changes, in the JSON form that the session log stores.

A *change* is a path with its *state* before and after. A state has the kind, mode, size and content hash
(digest) of what was at the path. `FileChange` and `FileState` in `otto.core.json_types` list the fields.
While a change is being found its path is absolute. In the log it is relative to the workspace, and escaped by
`escape_name`.
"""

from __future__ import annotations

import stat
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Literal

from otto.core.lazy_regex import lazy_compile
from otto.core.text import one_line, plural

if TYPE_CHECKING:
    from otto.core.json_types import FileChange, FileState

ChangeKind = Literal["added", "edited", "deleted", "mode"]

_NEEDS_ESCAPE = lazy_compile("[\ud800-\udfff\ufffd]")
_ESCAPE = lazy_compile("\ufffd(d[89a-f][0-9a-f]{2}|fffd)")
_GAP_WORDING = lazy_compile(r" (is|are) not recorded[.:]| could not be kept\.| can't be (saved \(|seen: )")


def is_gap_notice(notice: str) -> bool:
    """Whether a notice says that some change was not recorded, and so can't be undone.

    Newer logs have such sentences in an entry's `gaps` field. Older ones have them only as notices.
    """
    return bool(_GAP_WORDING.search(notice))


def escape_name(name: str) -> str:
    """A file name that UTF-8 can encode.

    Each surrogate, and each U+FFFD, becomes U+FFFD followed by four hex digits.
    """
    return name if name.isascii() else _NEEDS_ESCAPE.sub(lambda char: f"\ufffd{ord(char[0]):04x}", name)


def unescape_name(path: str) -> str:
    """The name on disk for a path from the log."""
    return _ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), path)


def file_state(mode: int, size: int = 0, digest: str | None = None) -> FileState:
    """The state of a file, a link or a folder. `mode` is its `st_mode`."""
    if stat.S_ISDIR(mode):
        return {"kind": "folder", "digest": None, "mode": stat.S_IMODE(mode), "size": 0}
    if stat.S_ISLNK(mode):
        # Only some systems give a link a mode, and Otto can't restore it, so every link has the same one.
        return {"kind": "link", "digest": digest, "mode": 0o777, "size": size}
    return {"kind": "file", "digest": digest, "mode": stat.S_IMODE(mode), "size": size}


def is_folder(state: FileState | None) -> bool:
    return state is not None and state["kind"] == "folder"


def lacks_digest(state: FileState | None) -> bool:
    """Whether the state is of a file or a link whose content is unknown."""
    return state is not None and state["kind"] != "folder" and state["digest"] is None


def is_same_state(first: FileState | None, second: FileState | None) -> bool:
    """Whether two states are known to be the same. If the content is unknown, they are not."""
    return first == second and not lacks_digest(first)


def states_of(change: FileChange) -> list[FileState]:
    """The change's states before and after, leaving out either one if nothing was at the path."""
    return [state for state in (change["before"], change["after"]) if state]


def marked_unsure(change: FileChange) -> FileChange:
    """A copy of the change that says someone other than Otto may have made it."""
    return {**change, "unsure": True}


def sorted_by_path(changes: Iterable[FileChange]) -> list[FileChange]:
    return sorted(changes, key=lambda change: change["path"])


def net_changes(changes: Iterable[FileChange]) -> list[FileChange]:
    """One change for each path, from its first state to its last, unless those two are the same."""
    by_path: dict[str, FileChange] = {}
    for change in changes:
        path = change["path"]
        earlier = by_path.get(path, change)
        merged: FileChange = {"path": path, "before": earlier["before"], "after": change["after"]}
        if earlier.get("unsure") or change.get("unsure"):
            merged["unsure"] = True
        if earlier.get("ignored") and change.get("ignored"):
            merged["ignored"] = True
        by_path[path] = merged
    return sorted_by_path(
        change for change in by_path.values() if not is_same_state(change["before"], change["after"])
    )


def changed_files(changes: Sequence[FileChange]) -> list[FileChange]:
    """The net changes to files and links, with those that git ignores last.

    A folder is treated as if nothing were at its path, so a file that took a folder's place is simply added.
    """
    files = []
    for change in net_changes(changes):
        if is_folder(change["before"]):
            change["before"] = None
        if is_folder(change["after"]):
            change["after"] = None
        if change["before"] or change["after"]:
            files.append(change)
    return sorted(files, key=lambda change: bool(change.get("ignored")))


def change_kind(change: FileChange) -> ChangeKind:
    """What happened to the path. It is "mode" if the content is the same."""
    before, after = change["before"], change["after"]
    if not before:
        return "added"
    if not after:
        return "deleted"
    if before["digest"] and (before["kind"], before["digest"]) == (after["kind"], after["digest"]):
        return "mode"
    return "edited"


def first_and_count(names: Iterable[str]) -> str:
    """The first name and a count of the rest, such as "a.txt and 3 others". `names` must not be empty."""
    first, *others = sorted(names)
    text = one_line(first, 80)
    return f"{text} and {plural(len(others), 'other')}" if others else text
