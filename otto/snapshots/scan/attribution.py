"""Deciding which of the changes that a scan found are a call's own, where writers can't be told apart."""

from collections.abc import Sequence

from otto.core.messages import Json
from otto.files.named_writes import NamedWrites, WriteKind
from otto.snapshots import limits
from otto.snapshots.change_format import net_changes
from otto.snapshots.other_sessions import OthersWork


def attribute(
    changes: Sequence[Json], named: NamedWrites, seconds: float, others: OthersWork
) -> tuple[list[Json], list[Json]]:
    """The changes without those of other Ottos, marked `unsure` where need be; and those to tell them of.

    Paths are absolute.
    """
    created = {item["path"] for item in changes if not item["before"]}
    theirs = {item["path"]: item for item in net_changes(others.changes)}
    own, claimed = [], []
    for found in changes:
        path = found["path"]
        if not (item := _without(found, theirs.get(path))):
            continue
        kind: WriteKind = "create" if not item["before"] else "edit" if item["after"] else "remove"
        is_named = named.covers(path, kind, created.__contains__)
        is_theirs_too = path in others.touched or others.writing.covers(path, kind, created.__contains__)
        if is_theirs_too and not is_named:
            continue
        likely = is_named or (seconds <= limits.CERTAIN_SECONDS and path not in theirs)
        certain = likely and not is_theirs_too and (is_named or not others.unknown)
        own.append(item if certain else {**item, "unsure": True})
        if likely:
            claimed.append(item)
    return own, claimed


def _without(item: Json, theirs: Json | None) -> Json | None:
    """What is left of a change once another Otto's change to the same path is taken out."""
    if not theirs:
        return item
    began_it, ended_it = theirs["before"] == item["before"], theirs["after"] == item["after"]
    if began_it and ended_it:
        return None
    if began_it:
        return {**item, "before": theirs["after"]}
    return {**item, "after": theirs["before"]} if ended_it else {**item, "unsure": True}
