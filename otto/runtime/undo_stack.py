"""What each turn did to files, and which of that stands. It is a function of the log."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

from otto.core.cache_folders import is_cache
from otto.core.entries import Entry
from otto.core.messages import Json
from otto.core.text import listing
from otto.snapshots.change_format import is_gap_notice


@dataclass(eq=False)
class TurnChanges:
    """The changes of one turn, or of several that a rewind took back together.

    `gaps` say what went unrecorded, and `rebuilt` names what changed that tools rebuild.
    `taken` is what undoing it did, and so what a redo takes back.
    """

    turns: list[int]
    prompt: str
    workspace: str | None
    folders: list[str] = field(default_factory=list)
    changes: list[Json] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)
    undo_changes: list[Json] = field(default_factory=list)
    rebuilt: list[str] = field(default_factory=list)


def merge_turn_changes(works: Sequence[TurnChanges]) -> TurnChanges:
    return replace(
        works[0],
        turns=sorted(turn for work in works for turn in work.turns),
        folders=list(dict.fromkeys(folder for work in works for folder in work.folders)),
        changes=[change for work in works for change in work.changes],
        gaps=list(dict.fromkeys(gap for work in works for gap in work.gaps)),
        undo_changes=[change for work in works for change in work.undo_changes],
        rebuilt=list(dict.fromkeys(name for work in works for name in work.rebuilt)),
    )


class UndoStack:
    """`standing` and `undone` are stacks. Work that is only partly undone or redone is on both.

    `turns` has each turn that changed files or may have, and `by_workspace` every change, an undo's too.
    `caches_only` has the turns that changed nothing but caches, which an undo passes over and names.
    """

    def __init__(self, entries: Sequence[Entry]) -> None:
        self.turns: list[TurnChanges] = []
        self.applied: list[TurnChanges] = []
        self.undone: list[TurnChanges] = []
        self.caches_only: list[TurnChanges] = []
        self.changes_by_workspace: dict[str | None, list[Json]] = {}
        undos = (entry for entry in entries if entry.kind == "undo")
        finished = {begun.id for begun, then in pairwise(undos) if then.body["stage"] == "done"}
        work, folders = None, []
        for entry in entries:
            if entry.kind == "context":
                folders = entry.body["folders"]
            elif entry.kind == "prompt":
                work = TurnChanges([entry.turn], entry.body["text"], entry.body["workspace"])
            elif entry.kind == "undo" and entry.id not in finished:
                self._move(entry.body)
            elif work and work.workspace and entry.kind in ("tool_result", "child", "notice"):
                work = self._add(work, entry, folders)

    def _add(self, work: TurnChanges, entry: Entry, folders: list[str]) -> TurnChanges:
        """Returns the work that the turn's later changes belong to."""
        body = entry.body
        if entry.kind == "child":
            if body["kind"] != "tool_result" or body["of"] != entry.turn:
                return work
            body = body["body"]
        files, gaps, rebuilt = (body.get(name, []) for name in ("files", "gaps", "rebuilt"))
        if entry.kind == "notice":
            if not files and not gaps and is_gap_notice(body["text"]):
                gaps = [body["text"]]
        elif not files and not gaps and (unseen := set(body["changed"]) - _paths(work, body)):
            gaps = [f"The change to {listing(sorted(unseen), 3)} is not recorded."]
        if not files and not gaps and all(map(is_cache, rebuilt)):
            if rebuilt and work not in self.turns[-1:] + self.caches_only[-1:]:
                self.caches_only.append(work)
            work.rebuilt += rebuilt
            return work
        if self.caches_only[-1:] == [work]:
            self.caches_only.pop()
        if self.turns[-1:] != [work]:
            work.folders = folders
            self.turns.append(work)
            self.applied.append(work)
        elif work not in self.applied:
            # A background job has gone on since its turn was undone or redone.
            work = TurnChanges(work.turns, work.prompt, work.workspace, folders)
            self.turns.append(work)
            self.applied.append(work)
        work.changes += files
        work.gaps += [gap for gap in gaps if gap not in work.gaps]
        work.rebuilt += rebuilt
        self.changes_by_workspace.setdefault(work.workspace, []).extend(files)
        return work

    def _move(self, undo: Json) -> None:
        undoing = undo["action"] == "undo"
        source, target = (self.applied, self.undone) if undoing else (self.undone, self.applied)
        if not (works := [work for work in source if set(work.turns) <= set(undo["turns"])]):
            return
        for stack in (source, target):
            stack[:] = [work for work in stack if work not in works]
        work = merge_turn_changes(works)
        if undoing:
            work.undo_changes += undo["files"]
        else:
            work.changes = _on_top_of(undo["files"], work.changes)
            work.undo_changes *= undo["open"]
        # Where nothing was taken back there is nothing to redo.
        if work.undo_changes or not undoing:
            target.append(work)
        if undo["open"]:
            source.append(work)
        self.changes_by_workspace.setdefault(work.workspace, []).extend(undo["files"])


def _paths(work: TurnChanges, result: Json) -> set[str]:
    """A delegate's result names files that its own calls have recorded."""
    return {change["path"] for change in work.changes} if result["changed"] else set()


def _on_top_of(redone: Sequence[Json], changes: list[Json]) -> list[Json]:
    """Where a redo replaced the person's own version, that is what the next undo goes back to."""
    first = {change["path"]: change["before"] for change in reversed(changes)}
    last = {change["path"]: change["after"] for change in changes}
    own = {
        change["path"]: {**change, "after": last.get(change["path"], change["after"])}
        for change in redone
        if change["path"] not in first or first[change["path"]] != change["before"]
    }
    return [*(change for change in changes if change["path"] not in own), *own.values()]
