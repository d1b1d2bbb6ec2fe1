"""Undo and redo of a turn's file changes.

`preview_undo` says what would happen. A front end shows that to the user, and then calls `apply_undo`.

A file is in "conflict" if it can't simply be restored, for example because it has been edited since. A "step"
here is what would be done to one path. A "rewind" takes the conversation back to an earlier prompt, and can
undo the later turns' changes too.
"""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from otto.agent.interruptions import UNRECORDED_NOTICE
from otto.agent.tool_environment import ToolEnvironment
from otto.agent.undo_coverage import undo_warnings
from otto.core.change_notes import rebuilt_note
from otto.core.entries import Entry
from otto.core.errors import ConfigError, WorkspaceGone
from otto.core.events import Emit, event_of, restored_as
from otto.core.text import listing, one_line, plural, turn_range
from otto.runtime.session import AgentSession
from otto.runtime.undo_stack import TurnChanges, UndoStack, merge_turn_changes
from otto.snapshots.restore.apply import restore_files
from otto.snapshots.restore.plan import Force, RestoreStep, preview_restore
from otto.snapshots.tracker import ChangeTracker

if TYPE_CHECKING:
    from otto.core.entry_bodies import UndoBody
    from otto.core.event_types import UndoEvent
    from otto.core.json_types import FileChange

UndoAction = Literal["undo", "redo"]
# What to do with files that are in conflict. "keep" leaves them all, and "overwrite" restores them all.
# "uncertain" restores only those whose change may not have been Otto's. None means that nobody has chosen.
ConflictPolicy = Literal["keep", "uncertain", "overwrite"] | None
# For each key of `UndoPreview.choices` that restores files, the policy to pass to `apply_undo`.
CONFLICTS_BY_CHOICE: dict[str, ConflictPolicy] = {
    "go": None,
    "keep": "keep",
    "uncertain": "uncertain",
    "overwrite": "overwrite",
}

NEVER_COVERED = "Not covered: commits and branches, anything outside the workspace, and what tools rebuild."

_FORCE_BY_POLICY: dict[ConflictPolicy, Force] = {"overwrite": True, "uncertain": "uncertain"}
_MAX_NAMES_IN_NOTE = 15


@dataclass(frozen=True, kw_only=True)
class UndoPreview:
    """What an undo or a redo would do to each file, and what the user may choose."""

    action: UndoAction
    turn_changes: TurnChanges
    root: Path
    extra_folders: tuple[Path, ...]
    hidden: tuple[Path, ...]
    # The changes to reverse.
    changes: Sequence[FileChange]
    # Sentences about what can't be restored, apart from the conflicts in `steps`.
    warnings: Sequence[str]
    # One step for each path that is not already as it should be.
    steps: Sequence[RestoreStep] = ()

    @property
    def title(self) -> str:
        return f"{self.action.capitalize()} {turn_range(self.turn_changes.turns)}"

    @property
    def conflicts(self) -> list[RestoreStep]:
        """The steps that are carried out only if the user says so."""
        return [step for step in self.steps if step.can_force]

    @property
    def uncertain(self) -> list[RestoreStep]:
        """The conflicts in which the only doubt is whether Otto made the change."""
        return [step for step in self.steps if step.conflict == "unsure"]

    @property
    def edited(self) -> list[RestoreStep]:
        """The other conflicts, such as a file that has been edited since."""
        return [step for step in self.conflicts if step.conflict != "unsure"]

    @property
    def unrestorable(self) -> list[RestoreStep]:
        """The steps that can't be carried out, whatever the user says."""
        return [step for step in self.steps if step.conflict and not step.can_force]

    @property
    def restorable(self) -> list[RestoreStep]:
        """The steps that have no conflict."""
        return [step for step in self.steps if not step.conflict]

    def choices(self) -> dict[str, str]:
        """The label of each of the user's choices, by key. The first choice never overwrites their work."""
        opposite = "redo" if self.action == "undo" else "undo"
        return self._choices(self.action.capitalize(), f" (/{opposite} reverses it)")

    def rewind_choices(self) -> dict[str, str]:
        """Like `choices`, for a rewind. The extra choice "leave" restores no file."""
        choices = self._choices("Rewind, and undo", "")
        leave = {"leave": "Rewind, and leave the files as they are"}
        if self.restorable:
            return choices | leave
        return leave | {key: label for key, label in choices.items() if key not in ("go", "keep")}

    def _choices(self, verb: str, how_to_reverse: str) -> dict[str, str]:
        restore = f"{verb} {plural(len(self.restorable), 'change')}"
        if not self.conflicts:
            return {"go": restore if self.restorable else "Skip this turn, changing no file"}
        uncertain = plural(len(self.uncertain), "uncertain change")
        left_alone = plural(len(self.conflicts), "conflict") if self.edited else uncertain
        leave = f"{restore}, and leave" if self.restorable else "Leave"
        choices = {"keep": f"{leave} the {left_alone} alone"}
        if self.uncertain:
            choices["uncertain"] = f"{verb} the {uncertain} too{how_to_reverse}"
        if self.edited:
            choices["overwrite"] = f"{verb} it all, overwriting{how_to_reverse}"
        return choices


def describe_step(step: RestoreStep) -> tuple[str, str]:
    """A verb for what the step does, and its path. A folder's path ends in a slash."""
    verb = {"create": "recreate", "delete": "remove", "none": "leave"}.get(step.action, "restore")
    path = one_line(step.path, 400)
    state = step.wanted or step.current
    if state and state["kind"] == "folder":
        path += "/"
    return verb, path


async def preview_undo(
    session: AgentSession, action: UndoAction, since: int | None = None
) -> UndoPreview | None:
    """Preview the undo or redo of the latest turn, or of all turns from `since` on.

    Return None if there is nothing to undo or redo.
    """
    async with session.between_turns(lambda event: None) as (journal, environment):
        if session.options.container and since is None:
            raise ConfigError("Undo doesn't cover files in a container.")
        if environment.recorder:
            await environment.recorder.catch_up(journal)
        entries = tuple(journal.entries)
        stacks = await asyncio.to_thread(UndoStack, entries)
        selected = _select_turns(stacks.applied if action == "undo" else stacks.undone, since)
        if not selected:
            return None
        turn_changes, warnings = _in_this_workspace(selected, environment)
        tracker = environment.tracker
        assert environment.root and tracker
        if action == "undo":
            warnings += _not_undone_warnings(turn_changes, stacks)
            changes = turn_changes.changes + await _unrecorded_changes(tracker, entries, turn_changes, stacks)
        else:
            changes = turn_changes.undo_changes
        preview = UndoPreview(
            action=action,
            turn_changes=turn_changes,
            root=environment.root,
            extra_folders=await asyncio.to_thread(_restorable_folders, turn_changes, environment),
            hidden=tracker.hidden,
            changes=changes,
            warnings=warnings,
        )
        return replace(preview, steps=await _plan_steps(preview, environment, force=False))


async def apply_undo(
    session: AgentSession, preview: UndoPreview, conflicts: ConflictPolicy, emit: Emit
) -> UndoEvent:
    """Restore the files, and return the `undo` event.

    The event's `open` field is True if another try may restore more files.
    """
    force = _FORCE_BY_POLICY.get(conflicts, False)
    async with session.between_turns(emit) as (journal, environment):
        steps = [step for step in await _plan_steps(preview, environment, force) if step.is_applied(force)]
        if force:
            _require_conflicts_as_previewed(steps, preview)
        planned: list[FileChange] = [
            {"path": step.path, "before": step.current, "after": step.wanted} for step in steps
        ]
        begun: UndoBody = {
            "action": preview.action,
            "turns": preview.turn_changes.turns,
            "workspace": str(preview.root),
            "stage": "begun",
            "files": planned,
            "skipped": [],
            "open": True,
            "text": _note_before(preview, planned),
        }
        # This is logged before any file is touched, so that after a crash undo and redo know what was there.
        journal.log.append("undo", begun)
        restored, skipped = await asyncio.to_thread(
            restore_files,
            environment.blob_store,
            preview.root,
            preview.changes,
            "before",
            force=force,
            extra=preview.extra_folders,
            hidden=preview.hidden,
        )
        if environment.tracker:
            environment.tracker.note_restored(restored)
            environment.tracker.begin_turn()
        done: UndoBody = {
            **begun,
            "stage": "done",
            "files": restored,
            "skipped": [{"path": step.path, "reason": step.reason} for step in skipped],
            "open": conflicts is None
            and any(step.can_force or step.conflict == "failed" for step in skipped),
            "text": _note_after(preview.action, skipped) if planned else "",
        }
        return event_of(journal.record("undo", done))


async def workspace_warnings(session: AgentSession) -> list[str]:
    """The warnings that a front end shows when it opens.

    They are about other Otto processes that work in this workspace, and about what undo can't cover.
    """
    environment = session.tool_environment()
    recorder = environment.recorder
    if not recorder:
        return []
    mode = session.permission_mode
    needs_snapshots = mode == "full" or not environment.execution.confinement.reports_writes
    warnings = await asyncio.to_thread(
        undo_warnings, environment, mode, needs_snapshots=needs_snapshots, count_files=True
    )
    return [*recorder.other_session_warnings(), *recorder.take_new_warnings(warnings)]


async def rewind(session: AgentSession, index: int) -> str:
    """Like `AgentSession.rewind`, but keep the `undo` entries that are about turns which remain.

    Such an entry can come after `index`, where the rewind drops it, so it is logged again.
    """
    dropped = tuple(session.log.entries[index:])
    old_branch = await session.rewind(index)
    async with session.between_turns(lambda event: None) as (journal, _):
        for entry in dropped:
            if entry.kind == "undo" and journal.entries and max(entry.body["turns"]) < dropped[0].turn:
                journal.record("undo", entry.body)
    return old_branch


def _select_turns(stack: Sequence[TurnChanges], since: int | None) -> list[TurnChanges]:
    """The items from turn `since` on. Without `since`, the top item and any others for the same turns."""
    if since is not None:
        return [item for item in stack if item.turns[-1] >= since]
    return [item for item in stack if set(item.turns) <= set(stack[-1].turns)]


def _in_this_workspace(
    selected: Sequence[TurnChanges], environment: ToolEnvironment
) -> tuple[TurnChanges, list[str]]:
    """Merge the changes that were made in this workspace, and warn about each other workspace.

    If a turn's workspace no longer exists, it is assumed to have been moved here.
    """
    root = environment.root
    if root and not root.is_dir():
        raise WorkspaceGone(str(root))
    other_paths = dict.fromkeys(item.workspace for item in selected if item.workspace != str(root))
    elsewhere = [folder for folder in other_paths if not root or _is_another_folder(folder, root)]
    here = [item for item in selected if item.workspace not in elsewhere]
    if not here:
        raise ConfigError(
            f"Those changes were made in {one_line(str(elsewhere[0]), 300)}. "
            "Make that the workspace first, with /workspace or --workspace."
        )
    if not environment.tracker:
        raise ConfigError("Undo doesn't cover files in a container.")
    warnings = []
    for folder in other_paths:
        name = one_line(str(folder), 300)
        if folder in elsewhere:
            warnings.append(f"Changes made in {name} stay as they are: it is another workspace.")
        else:
            warnings.append(f"These changes were made in {name}, which is taken to have moved here.")
    return merge_turn_changes(here), warnings


def _is_another_folder(folder: str | None, root: Path) -> bool:
    """Whether `folder` exists, and is not `root` under another name."""
    try:
        return not root.samefile(folder or "")
    except (OSError, ValueError):
        return False


def _not_undone_warnings(turn_changes: TurnChanges, stacks: UndoStack) -> list[str]:
    """A sentence for each thing that the undo will leave as it is."""
    warnings = list(turn_changes.gaps)
    if turn_changes.rebuilt:
        warnings.append(rebuilt_note(turn_changes.rebuilt))
    skipped_turns = [item.turns[0] for item in stacks.caches_only if item.turns[0] > turn_changes.turns[-1]]
    if skipped_turns:
        warnings.append(f"Only caches changed in {turn_range(skipped_turns)}, and they stay as they are.")
    return warnings


def _restorable_folders(turn_changes: TurnChanges, environment: ToolEnvironment) -> tuple[Path, ...]:
    """The folders outside the workspace in which files may be restored.

    An imported log may name any folder. So a folder that the session doesn't have now counts only if undo's
    store has a record of tracking it for that workspace.
    """
    root = Path(turn_changes.workspace or "")
    logged = (Path(folder) for folder in turn_changes.folders)
    tracked = (folder for folder in logged if environment.blob_store.has_tracked(root, folder))
    return (*environment.extra_folders, *tracked)


async def _unrecorded_changes(
    tracker: ChangeTracker, entries: Sequence[Entry], turn_changes: TurnChanges, stacks: UndoStack
) -> list[FileChange]:
    """After Otto was killed during a call, the changes that the log doesn't explain.

    Either that call or the user may have made them, so they are marked as unsure.
    """
    last_turn = entries[-1].turn
    was_killed = any(gap.startswith(UNRECORDED_NOTICE) for gap in turn_changes.gaps)
    # This works only for the last turn, because any later turn has replaced the saved snapshot.
    if not was_killed or last_turn not in turn_changes.turns:
        return []
    began_at = next(entry.at for entry in entries if entry.turn == last_turn)
    found = await tracker.changes_since_saved_snapshot(int(began_at * 10**9))
    logged = stacks.changes_by_workspace.get(turn_changes.workspace, [])
    logged_states = {change["path"]: change["after"] for change in logged}
    return [
        {**change, "unsure": True}
        for change in found
        if change["path"] not in logged_states or logged_states[change["path"]] != change["after"]
    ]


async def _plan_steps(preview: UndoPreview, environment: ToolEnvironment, force: Force) -> list[RestoreStep]:
    """The steps for the files as they are now, without those that have nothing to do."""
    steps = await asyncio.to_thread(
        preview_restore,
        environment.blob_store,
        preview.root,
        preview.changes,
        "before",
        force=force,
        extra=preview.extra_folders,
        hidden=preview.hidden,
    )
    return [step for step in steps if step.action != "none" or step.conflict]


def _require_conflicts_as_previewed(steps: Sequence[RestoreStep], preview: UndoPreview) -> None:
    """The user agreed to overwrite only what the preview showed, so refuse if any of it has changed."""
    previewed = {step.path: step.current for step in preview.steps}
    changed = [
        step.path
        for step in steps
        if step.conflict and (step.path not in previewed or previewed[step.path] != step.current)
    ]
    if changed:
        raise ConfigError(f"Nothing was done: {listing(changed)} changed after the preview. Try again.")


def _note_before(preview: UndoPreview, planned: Sequence[FileChange]) -> str:
    """What the model is told before the files are restored. It is empty if no file will change."""
    if not planned:
        return ""
    files = [change["path"] for change in planned if restored_as(change)]
    names = files or [change["path"] for change in planned]
    doing = "undoing" if preview.action == "undo" else "redoing"
    onwards = " and after it" if len(preview.turn_changes.turns) > 1 else ""
    message = one_line(preview.turn_changes.prompt, 80)
    return (
        f'The person is {doing} the file changes made for their message "{message}"{onwards}. '
        f"Read these again before relying on them: {listing(names, _MAX_NAMES_IN_NOTE)}."
    )


def _note_after(action: UndoAction, skipped: Sequence[RestoreStep]) -> str:
    """What the model is told after the files are restored."""
    if action == "undo":
        text = "The undo is done: those changes are gone. Don't make them again unless asked."
    else:
        text = "The redo is done: those changes are in place again."
    if skipped:
        text += f" Left as they were: {listing([step.path for step in skipped], _MAX_NAMES_IN_NOTE)}."
    return text
