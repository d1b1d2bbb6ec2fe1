"""Deciding which of the file changes that a scan of the workspace found were made by one tool call.

A scan can't see who wrote a file: the call, the user, or another session. The evidence is the command's
text, how long it ran, and what other sessions say that they changed.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from otto.files.named_writes import NamedWrites, WriteKind
from otto.snapshots import limits
from otto.snapshots.change_format import marked_unsure, net_changes
from otto.snapshots.other_sessions import OtherSessionsWork

if TYPE_CHECKING:
    from otto.core.json_types import FileChange


def attribute_changes(
    scanned: Sequence[FileChange], named: NamedWrites, call_seconds: float, others: OtherSessionsWork
) -> tuple[list[FileChange], list[FileChange]]:
    """Two lists: the changes to record for the call, and those of them to tell other sessions about.

    Other sessions' changes are left out. A change that someone else may have made is marked `unsure`. Paths
    are absolute. `named` is what the command's text says that it writes.
    """
    created = {change["path"] for change in scanned if not change["before"]}

    def was_created(path: str) -> bool:
        return path in created

    by_others = {change["path"]: change for change in net_changes(others.changes)}
    to_record = []
    to_publish = []
    for whole_change in scanned:
        path = whole_change["path"]
        change = _subtract(whole_change, by_others.get(path))
        if not change:
            continue
        kind = _write_kind(change)
        is_named = named.covers(path, kind, was_created)
        is_contested = path in others.touched or others.writing.covers(path, kind, was_created)
        if is_named:
            is_likely = True
            is_certain = not is_contested
        elif is_contested:
            continue
        else:
            is_likely = call_seconds <= limits.CERTAIN_SECONDS and path not in by_others
            is_certain = is_likely and not others.may_write_anything
        to_record.append(change if is_certain else marked_unsure(change))
        if is_likely:
            to_publish.append(change)
    return to_record, to_publish


def _write_kind(change: FileChange) -> WriteKind:
    if not change["before"]:
        return "create"
    return "edit" if change["after"] else "remove"


def _subtract(change: FileChange, other: FileChange | None) -> FileChange | None:
    """What is left of a change when another session's change to the same path is taken out."""
    if not other:
        return change
    other_was_first = other["before"] == change["before"]
    other_was_last = other["after"] == change["after"]
    if other_was_first and other_was_last:
        return None
    if other_was_first:
        return {**change, "before": other["after"]}
    if other_was_last:
        return {**change, "after": other["before"]}
    return marked_unsure(change)
