"""The stacks for undo and redo: what each turn did to files, and whether that has been undone.

They are rebuilt from the log each time, and are stored nowhere else.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import TYPE_CHECKING

from otto.core.cache_folders import is_cache
from otto.core.entries import Entry
from otto.core.text import listing
from otto.snapshots.change_format import is_gap_notice

if TYPE_CHECKING:
    from otto.core.entry_bodies import ToolResultBody, UndoBody
    from otto.core.json_types import FileChange, FileChangeFields


@dataclass(eq=False)
class TurnChanges:
    """The file changes of one turn, or of several turns that were undone together."""

    turns: list[int]
    # The message that began the first of the turns.
    prompt: str
    workspace: str | None
    # The other folders that the tools could change.
    folders: list[str] = field(default_factory=list)
    changes: list[FileChange] = field(default_factory=list)
    # A sentence for each thing that was not recorded, and so can't be undone.
    gaps: list[str] = field(default_factory=list)
    # What undoing the turns changed. A redo reverses this.
    undo_changes: list[FileChange] = field(default_factory=list)
    # The changed paths that build tools can make again, such as `node_modules`.
    rebuilt: list[str] = field(default_factory=list)


def merge_turn_changes(items: Sequence[TurnChanges]) -> TurnChanges:
    """The changes of several turns as one. `items` must be in order, and must not be empty."""
    return replace(
        items[0],
        turns=sorted(turn for item in items for turn in item.turns),
        folders=list(dict.fromkeys(folder for item in items for folder in item.folders)),
        changes=[change for item in items for change in item.changes],
        gaps=list(dict.fromkeys(gap for item in items for gap in item.gaps)),
        undo_changes=[change for item in items for change in item.undo_changes],
        rebuilt=list(dict.fromkeys(name for item in items for name in item.rebuilt)),
    )


class UndoStack:
    """The state of undo and redo after a list of entries. The top of each stack is its last item."""

    def __init__(self, entries: Sequence[Entry]) -> None:
        # Each turn that changed files, or may have.
        self.turns: list[TurnChanges] = []
        # What can be undone, and what can be redone. A turn that is only partly undone is on both stacks.
        self.applied: list[TurnChanges] = []
        self.undone: list[TurnChanges] = []
        # The turns that changed nothing but caches. Undo skips them, and says so.
        self.caches_only: list[TurnChanges] = []
        # Every change in order, including those that undos and redos made.
        self.changes_by_workspace: dict[str | None, list[FileChange]] = {}

        # An undo is logged when it begins and again when it is done. The first entry is used only if a crash
        # prevented the second.
        undos = (entry for entry in entries if entry.kind == "undo")
        superseded = {first.id for first, second in pairwise(undos) if second.body["stage"] == "done"}
        turn: TurnChanges | None = None
        folders: list[str] = []
        for entry in entries:
            if entry.kind == "context":
                folders = entry.body["folders"]
            elif entry.kind == "prompt":
                turn = TurnChanges([entry.turn], entry.body["text"], entry.body["workspace"])
            elif entry.kind == "undo":
                if entry.id not in superseded:
                    self._move_between_stacks(entry.body)
            elif turn and turn.workspace and (fields := _changes_in(entry, turn)):
                turn = self._add_changes(turn, fields, folders)

    def _add_changes(self, turn: TurnChanges, fields: FileChangeFields, folders: list[str]) -> TurnChanges:
        """Add one entry's changes to `turn`. Return the item that the turn's later changes belong to."""
        files = fields.get("files", [])
        gaps = fields.get("gaps", [])
        rebuilt = fields.get("rebuilt", [])
        is_listed = _is_last(turn, self.turns)
        if not files and not gaps and all(map(is_cache, rebuilt)):
            if rebuilt and not is_listed and not _is_last(turn, self.caches_only):
                self.caches_only.append(turn)
            turn.rebuilt += rebuilt
            return turn
        if _is_last(turn, self.caches_only):
            self.caches_only.pop()
        if not is_listed:
            turn.folders = folders
            self.turns.append(turn)
            self.applied.append(turn)
        elif turn not in self.applied:
            # A background job has changed more files since its turn was undone or redone.
            turn = TurnChanges(turn.turns, turn.prompt, turn.workspace, folders)
            self.turns.append(turn)
            self.applied.append(turn)
        turn.changes += files
        turn.gaps += [gap for gap in gaps if gap not in turn.gaps]
        turn.rebuilt += rebuilt
        self.changes_by_workspace.setdefault(turn.workspace, []).extend(files)
        return turn

    def _move_between_stacks(self, undo: UndoBody) -> None:
        """Move the turns of a logged undo or redo to the other stack.

        If it left files that another try may restore, the turns stay on both stacks.
        """
        is_undo = undo["action"] == "undo"
        source = self.applied if is_undo else self.undone
        target = self.undone if is_undo else self.applied
        moved = [item for item in source if set(item.turns) <= set(undo["turns"])]
        if not moved:
            return
        for stack in (source, target):
            stack[:] = [item for item in stack if item not in moved]
        merged = merge_turn_changes(moved)
        if is_undo:
            merged.undo_changes += undo["files"]
        else:
            merged.changes = _changes_after_redo(undo["files"], merged.changes)
            if not undo["open"]:
                merged.undo_changes = []
        # An undo that changed no file leaves nothing to redo.
        if merged.undo_changes or not is_undo:
            target.append(merged)
        if undo["open"]:
            source.append(merged)
        self.changes_by_workspace.setdefault(merged.workspace, []).extend(undo["files"])


def _is_last(turn: TurnChanges, items: Sequence[TurnChanges]) -> bool:
    return bool(items) and items[-1] is turn


def _changes_in(entry: Entry, turn: TurnChanges) -> FileChangeFields | None:
    """What an entry says about changed files, or None if it is of a kind that says nothing."""
    if entry.kind == "tool_result":
        return _changes_in_result(entry.body, turn)
    if entry.kind == "child":
        child = entry.body
        if child["kind"] == "tool_result" and child["of"] == entry.turn:
            return _changes_in_result(child["body"], turn)
    if entry.kind == "notice":
        notice = entry.body
        if not notice.get("files") and not notice.get("gaps") and is_gap_notice(notice["text"]):
            return {"gaps": [notice["text"]], "rebuilt": notice.get("rebuilt", [])}
        return notice
    return None


def _changes_in_result(result: ToolResultBody, turn: TurnChanges) -> FileChangeFields:
    """A result's recorded changes. If it has none but names changed files, `gaps` reports those files."""
    if result.get("files") or result.get("gaps") or not result["changed"]:
        return result
    # The result of `delegate` names files that the subagent's own calls have already recorded.
    unrecorded = set(result["changed"]) - {change["path"] for change in turn.changes}
    if not unrecorded:
        return result
    gap = f"The change to {listing(sorted(unrecorded), 3)} is not recorded."
    return {"gaps": [gap], "rebuilt": result.get("rebuilt", [])}


def _changes_after_redo(redone: Sequence[FileChange], changes: list[FileChange]) -> list[FileChange]:
    """A turn's changes after a redo.

    If the redo overwrote an edit of the user's, they are adjusted so that the next undo brings that edit
    back.
    """
    first_states = {change["path"]: change["before"] for change in reversed(changes)}
    last_states = {change["path"]: change["after"] for change in changes}
    over_user_edits: dict[str, FileChange] = {}
    for change in redone:
        path = change["path"]
        if path not in first_states or first_states[path] != change["before"]:
            over_user_edits[path] = {**change, "after": last_states.get(path, change["after"])}
    others = [change for change in changes if change["path"] not in over_user_edits]
    return [*others, *over_user_edits.values()]
