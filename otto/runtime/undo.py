"""Taking back a turn's file changes, and bringing them back: a preview, and then the deed."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from otto.agent.interruptions import UNRECORDED_NOTICE
from otto.agent.journal import Journal
from otto.agent.tool_environment import ToolEnvironment
from otto.agent.undo_coverage import opening_warnings
from otto.core.change_notes import rebuilt_note
from otto.core.entries import Entry
from otto.core.errors import ConfigError, WorkspaceGone
from otto.core.events import Emit, Event, event_of, restored_as
from otto.core.messages import Json
from otto.core.text import listing, one_line, plural, turn_range
from otto.runtime.session import AgentSession
from otto.runtime.undo_stack import TurnChanges, UndoStack, merge_turn_changes
from otto.snapshots.restore.apply import restore_files
from otto.snapshots.restore.plan import Force, RestoreStep, preview_restore

UndoAction = Literal["undo", "redo"]
# What to do with conflicts: "uncertain" takes back only the changes that may not be Otto's, and keeps the
# other conflicts. With None, nobody has said.
ConflictPolicy = Literal["keep", "uncertain", "overwrite"] | None
# The keys of `Proposal.choices` that restore files, each with what `carry_out` is then given.
CONFLICTS_BY_CHOICE: dict[str, ConflictPolicy] = {
    "go": None,
    "keep": "keep",
    "uncertain": "uncertain",
    "overwrite": "overwrite",
}

NEVER_COVERED = "Not covered: commits and branches, anything outside the workspace, and what tools rebuild."

_FORCE: dict[ConflictPolicy, Force] = {"overwrite": True, "uncertain": "uncertain"}
_NAMES_TOLD = 15


@dataclass(frozen=True)
class UndoPreview:
    """`steps` leave out the paths that are already as wanted. `warnings` say what else it can't do."""

    action: UndoAction
    turn_changes: TurnChanges
    root: Path
    extra_folders: tuple[Path, ...]
    hidden: tuple[Path, ...]
    changes: Sequence[Json]
    warnings: Sequence[str]
    steps: Sequence[RestoreStep] = ()

    @property
    def title(self) -> str:
        return f"{self.action.capitalize()} {turn_range(self.turn_changes.turns)}"

    @property
    def conflicts(self) -> list[RestoreStep]:
        return [step for step in self.steps if step.can_force]

    @property
    def uncertain(self) -> list[RestoreStep]:
        """The conflicts that are only in doubt as to whose change they are."""
        return [step for step in self.steps if step.conflict == "unsure"]

    @property
    def edited(self) -> list[RestoreStep]:
        return [step for step in self.conflicts if step.conflict != "unsure"]

    @property
    def unrestorable(self) -> list[RestoreStep]:
        return [step for step in self.steps if step.conflict and not step.can_force]

    @property
    def restorable(self) -> list[RestoreStep]:
        return [step for step in self.steps if not step.conflict]

    def choices(self) -> dict[str, str]:
        """The labels of what the person may choose, by key. The first never overwrites their work."""
        opposite = "redo" if self.action == "undo" else "undo"
        return self._choices(self.action.capitalize(), f" (/{opposite} reverses it)")

    def rewind_choices(self) -> dict[str, str]:
        """The same for a rewind, where "leave" restores no file."""
        choices = self._choices("Rewind, and undo", "")
        leave = {"leave": "Rewind, and leave the files as they are"}
        if self.restorable:
            return choices | leave
        return leave | {key: label for key, label in choices.items() if key not in ("go", "keep")}

    def _choices(self, verb: str, way_back: str) -> dict[str, str]:
        restore_clear = f"{verb} {plural(len(self.restorable), 'change')}"
        if not self.conflicts:
            return {"go": restore_clear if self.restorable else "Pass over it, changing no file"}
        uncertain = plural(len(self.uncertain), "uncertain change")
        left = plural(len(self.conflicts), "conflict") if self.edited else uncertain
        leave = f"{restore_clear}, and leave" if self.restorable else "Leave"
        choices = {"keep": f"{leave} the {left} alone"}
        if self.uncertain:
            choices["uncertain"] = f"{verb} the {uncertain} too{way_back}"
        if self.edited:
            choices["overwrite"] = f"{verb} it all, overwriting{way_back}"
        return choices


def describe_step(step: RestoreStep) -> tuple[str, str]:
    """What would be done, in a word, and to what."""
    verb = {"create": "recreate", "delete": "remove", "none": "leave"}.get(step.action, "restore")
    shown = step.wanted or step.current
    return verb, one_line(step.path, 400) + "/" * bool(shown and shown["kind"] == "folder")


async def preview_undo(
    session: AgentSession, action: UndoAction, since: int | None = None
) -> UndoPreview | None:
    """For the latest work, or for all of it from turn `since` on. None if there is none."""
    async with session.between_turns(lambda event: None) as (journal, tool_environment):
        if session.options.container and since is None:
            raise ConfigError("Undo doesn't cover files in a container.")
        if tool_environment.recorder:
            await tool_environment.recorder.catch_up(journal)
        path = tuple(journal.entries)
        changes = await asyncio.to_thread(UndoStack, path)
        stack = changes.applied if action == "undo" else changes.undone
        works = _latest(stack) if since is None else [work for work in stack if work.turns[-1] >= since]
        if not works:
            return None
        work, warnings = _placed(works, tool_environment)
        assert tool_environment.root and tool_environment.tracker
        records = work.changes if action == "undo" else work.undo_changes
        if action == "undo":
            warnings += work.gaps
            if work.rebuilt:
                warnings.append(rebuilt_note(work.rebuilt))
            if passed := [other.turns[0] for other in changes.caches_only if other.turns[0] > work.turns[-1]]:
                warnings.append(f"Only caches changed in {turn_range(passed)}, and they stay as they are.")
            # A later turn has saved a later snapshot.
            if path[-1].turn in work.turns and any(gap.startswith(UNRECORDED_NOTICE) for gap in work.gaps):
                began = next(entry.at for entry in path if entry.turn == path[-1].turn)
                found = await tool_environment.tracker.changes_since_saved_snapshot(int(began * 10**9))
                records = _with_unsure(records, found, changes, work)
        extra = await asyncio.to_thread(_folders, work, tool_environment)
        proposal = UndoPreview(
            action, work, tool_environment.root, extra, tool_environment.tracker.hidden, records, warnings
        )
        return replace(proposal, steps=await _steps(proposal, tool_environment, force=False))


async def apply_undo(
    session: AgentSession, proposal: UndoPreview, conflicts: ConflictPolicy, emit: Emit
) -> Event:
    """Returns the `undo` event. It is `open` if files were left that the next try may yet restore."""
    force = _FORCE.get(conflicts, False)
    async with session.between_turns(emit) as (journal, tool_environment):
        steps = await _steps(proposal, tool_environment, force)
        agreed = {step.path: step.current for step in proposal.steps}
        if force and (
            late := [
                s.path
                for s in steps
                if s.conflict and s.is_applied(force) and agreed.get(s.path, 0) != s.current
            ]
        ):
            raise ConfigError(f"Nothing was done: {listing(late)} changed after the preview. Try again.")
        going = [step for step in steps if step.is_applied(force)]
        planned = [{"path": step.path, "before": step.current, "after": step.wanted} for step in going]
        about = {
            "action": proposal.action,
            "turns": proposal.turn_changes.turns,
            "workspace": str(proposal.root),
        }
        # Logged first, so that after a crash both undo and redo know what was there.
        text = _announcement(proposal, planned)
        begun = {"stage": "begun", "files": planned, "skipped": [], "open": True, "text": text}
        journal.log.append("undo", about | begun)
        places = {"extra": proposal.extra_folders, "hidden": proposal.hidden}
        files, skipped = await asyncio.to_thread(
            lambda: restore_files(
                tool_environment.blob_store, proposal.root, proposal.changes, "before", force=force, **places
            )
        )
        if tool_environment.tracker:
            tool_environment.tracker.note_restored(files)
            tool_environment.tracker.begin_turn()
        done = {
            "stage": "done",
            "files": files,
            "skipped": [{"path": step.path, "reason": step.reason} for step in skipped],
            "open": conflicts is None and any(s.can_force or s.conflict == "failed" for s in skipped),
            "text": _outcome(proposal.action, skipped) if text else "",
        }
        return event_of(journal.record("undo", about | done))


async def workspace_warnings(session: AgentSession) -> list[str]:
    """What a front end says as it opens: who else is at work here, and where undo falls short."""
    tool_environment, mode = session.tool_environment(), session.permission_mode
    if not tool_environment.recorder:
        return []
    unobserved = mode == "full" or not tool_environment.execution.confinement.reports_writes
    found = await asyncio.to_thread(
        opening_warnings, tool_environment, mode, unobserved=unobserved, count=True
    )
    return [
        *tool_environment.recorder.neighbour_warnings(),
        *tool_environment.recorder.take_new_warnings(found),
    ]


async def rewind(session: AgentSession, index: int) -> str:
    """`Session.rewind`, with the new branch still knowing of undos that came later but reach further back."""
    path = tuple(session.log.entries)
    kept = await session.rewind(index)
    async with session.between_turns(lambda event: None) as (journal, _):
        _carry_over(journal, path[index:])
    return kept


def _latest(stack: Sequence[TurnChanges]) -> list[TurnChanges]:
    """The top of the stack, with any other part of the same turns."""
    return [work for work in stack if set(work.turns) <= set(stack[-1].turns)]


def _carry_over(journal: Journal, dropped: Sequence[Entry]) -> None:
    for entry in dropped:
        if entry.kind == "undo" and journal.entries and max(entry.body["turns"]) < dropped[0].turn:
            journal.record("undo", entry.body)


def _placed(works: Sequence[TurnChanges], tool_environment: ToolEnvironment) -> tuple[TurnChanges, list[str]]:
    """The work that belongs to this workspace. One that has gone is taken to have moved here."""
    root = tool_environment.root
    if root and not root.is_dir():
        raise WorkspaceGone(str(root))
    folders = dict.fromkeys(work.workspace for work in works if work.workspace != str(root))
    away = [folder for folder in folders if not root or _is_another(folder, root)]
    here = [work for work in works if work.workspace not in away]
    if not here:
        raise ConfigError(
            f"Those changes were made in {one_line(str(away[0]), 300)}. "
            "Make that the workspace first, with /workspace or --workspace."
        )
    if not tool_environment.tracker:
        raise ConfigError("Undo doesn't cover files in a container.")
    warnings = [
        f"Changes made in {one_line(str(folder), 300)} stay as they are: it is another workspace."
        if folder in away
        else f"These changes were made in {one_line(str(folder), 300)}, which is taken to have moved here."
        for folder in folders
    ]
    return merge_turn_changes(here), warnings


def _is_another(folder: str | None, root: Path) -> bool:
    try:
        return not root.samefile(folder or "")
    except (OSError, ValueError):
        return False


def _folders(work: TurnChanges, tool_environment: ToolEnvironment) -> tuple[Path, ...]:
    """An imported log may name any folder, so the store has to vouch for those that weren't given now."""
    root = Path(work.workspace or "")
    named = (Path(folder) for folder in work.folders)
    return (
        *tool_environment.extra_folders,
        *(folder for folder in named if tool_environment.blob_store.has_tracked(root, folder)),
    )


def _with_unsure(records: list[Json], found: list[Json], changes: UndoStack, work: TurnChanges) -> list[Json]:
    """Add what has changed with no record of it. That may be a killed call's doing, or the person's."""
    known = {
        change["path"]: change["after"] for change in changes.changes_by_workspace.get(work.workspace, ())
    }
    unexplained = (change for change in found if known.get(change["path"], 0) != change["after"])
    return [*records, *({**change, "unsure": True} for change in unexplained)]


async def _steps(proposal: UndoPreview, tool_environment: ToolEnvironment, force: Force) -> list[RestoreStep]:
    places = {"extra": proposal.extra_folders, "hidden": proposal.hidden}
    steps = await asyncio.to_thread(
        lambda: preview_restore(
            tool_environment.blob_store, proposal.root, proposal.changes, "before", force=force, **places
        )
    )
    return [step for step in steps if step.action != "none" or step.conflict]


def _announcement(proposal: UndoPreview, files: Sequence[Json]) -> str:
    if not files:
        return ""
    names = [file["path"] for file in files if restored_as(file)] or [file["path"] for file in files]
    doing = "undoing" if proposal.action == "undo" else "redoing"
    onwards = " and after it" * (len(proposal.turn_changes.turns) > 1)
    message = one_line(proposal.turn_changes.prompt, 80)
    return (
        f'The person is {doing} the file changes made for their message "{message}"{onwards}. '
        f"Read these again before relying on them: {listing(names, _NAMES_TOLD)}."
    )


def _outcome(action: UndoAction, skipped: Sequence[RestoreStep]) -> str:
    text = "The redo is done: those changes are in place again."
    if action == "undo":
        text = "The undo is done: those changes are gone. Don't make them again unless asked."
    left = f" Left as they were: {listing([step.path for step in skipped], _NAMES_TOLD)}."
    return text + left * bool(skipped)
