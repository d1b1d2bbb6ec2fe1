"""Planning a restore, which puts files back for an undo or a redo.

The plan has a *step* for each path, and a *conflict* wherever the step could lose someone's work or can't be
done. Nothing here changes any file. `otto/snapshots/__init__.py` defines the other terms used here, such as
state and rebuilt path.
"""

from __future__ import annotations

import os
import stat
import unicodedata
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from otto.core.cache_folders import DISPOSABLE_CACHES
from otto.files.special_names import is_temporary_name
from otto.snapshots.blob_store import BlobStore
from otto.snapshots.change_format import is_folder, is_same_state, lacks_digest, net_changes, unescape_name
from otto.snapshots.derived_names import DerivedNames
from otto.snapshots.rebuilt import RebuiltRoots
from otto.snapshots.repositories import split_repository
from otto.snapshots.restore.open_databases import open_databases
from otto.snapshots.restore.safe_path import open_entry
from otto.snapshots.restore.validation import split_valid
from otto.snapshots.scope import TrackedScope

if TYPE_CHECKING:
    from otto.core.json_types import FileChange, FileState

# Which state of each change to restore.
Side = Literal["before", "after"]
Action = Literal["create", "replace", "delete", "mode", "none"]
# `_REASONS` explains each of these, except "failed", which is for an error during the restore.
Conflict = Literal[
    "edited",
    "unverified",
    "unsure",
    "pruned",
    "unkept",
    "in_use",
    "only_copy",
    "not_empty",
    "blocked",
    "invalid",
    "failed",
]
# Which conflicts a restore overrides: none, only the "unsure" ones ("uncertain"), or all that it can.
Force = bool | Literal["uncertain"]

_REASONS: dict[Conflict, str] = {
    "edited": "it has been changed since",
    "unverified": "there was no time to read it, so it may have been changed since",
    "unsure": "Otto can't tell whether its command changed it, or someone else did",
    "in_use": "a program has this database open; close that first",
    "only_copy": "it was moved here, and there may be no other copy",
    "pruned": "its content is not in the store (pruned, or kept on another machine)",
    "unkept": "no copy of it was saved",
    "not_empty": "the folder holds other files",
    "blocked": "a link, a special file or something unreadable is in the way",
    "invalid": "it is outside the workspace or is private, or its record is damaged",
}


class RestoreStep(NamedTuple):
    """What a restore would do to one path. `action` is "none" if the path is already as wanted.

    `reason` explains the `conflict` to the user.
    """

    path: str
    action: Action
    current: FileState | None = None
    wanted: FileState | None = None
    conflict: Conflict | None = None
    reason: str = ""

    @property
    def can_force(self) -> bool:
        """Whether the step has a conflict that the user may override."""
        return self.conflict in ("edited", "unverified", "unsure", "in_use")

    def is_applied(self, force: Force) -> bool:
        """Whether a restore carries the step out."""
        if self.action == "none":
            return False
        if not self.conflict:
            return True
        if force == "uncertain":
            return self.conflict == "unsure"
        return force and self.can_force

    def with_conflict(self, conflict: Conflict) -> RestoreStep:
        return self._replace(conflict=conflict, reason=_REASONS[conflict])


class RestorePlan:
    """The steps that would restore one `side` of some changes. The constructor reads the disk."""

    def __init__(
        self,
        blob_store: BlobStore,
        scope: TrackedScope,
        changes: Sequence[FileChange],
        side: Side,
        force: Force,
    ) -> None:
        self._blob_store = blob_store
        self._scope = scope
        self._force = force
        valid, invalid_paths = split_valid(changes, scope)
        self.invalid_steps = [RestoreStep(path, "none").with_conflict("invalid") for path in invalid_paths]
        # The inode of each file that was written in place and has other hard links, by the change's path.
        self.shared_inodes = _shared_inodes(valid)
        self._edited_between_calls = _edited_between_calls(valid)
        change_by_path = {self._absolute(change["path"]): change for change in net_changes(valid)}
        self._spelling_counts = Counter(map(_caseless, change_by_path))
        # The steps by absolute path. Each folder comes before the paths in it.
        self.steps: dict[Path, RestoreStep] = {}
        for path in sorted(change_by_path, key=lambda path: path.parts):
            self.steps[path] = self._plan_step(path, change_by_path[path], side)
        self._protect_open_databases()
        # For each folder that was renamed, the path that it goes back to.
        self.original_folders: dict[Path, Path] = {}
        if side == "before":
            self._protect_only_copies(valid)
            self.original_folders = self._find_original_folders(valid)
        self._protect_folders_with_other_files()
        self._protect_whole_repositories()

    def is_applied(self, step: RestoreStep) -> bool:
        return step.is_applied(self._force)

    def rebuilt_entries_to_move_back(self, folder: Path) -> list[str]:
        """The rebuilt folders inside a renamed folder. They were never saved, so they are moved back."""
        original = self.original_folders.get(folder)
        location = self._scope.split(folder)
        if not original or not location:
            return []
        tracked_folder, _ = location
        rebuilt = RebuiltRoots()
        with suppress(OSError):
            return [
                path.name
                for path in folder.iterdir()
                if path not in self.steps
                and rebuilt.root_of_folder(tracked_folder.as_posix(), path.as_posix())
                and not os.path.lexists(original / path.name)
            ]
        return []

    def _absolute(self, logged_path: str) -> Path:
        return self._scope.root / unescape_name(logged_path)

    def _ends_as_wanted(self, step: RestoreStep) -> bool:
        return step.action == "none" or self.is_applied(step)

    def _plan_step(self, path: Path, change: FileChange, side: Side) -> RestoreStep:
        wanted = change[side]
        expected = change["after"] if side == "before" else change["before"]
        current, is_blocked = self._current_state(path)
        step = RestoreStep(change["path"], _action_for(current, wanted), current, wanted)
        if is_blocked and wanted:
            return step.with_conflict("blocked")
        if step.action == "none":
            return step
        if lacks_digest(wanted):
            return step.with_conflict("unkept")
        needed_blob = wanted["digest"] if wanted and step.action != "mode" else None
        if needed_blob and not self._blob_store.has(needed_blob):
            return step.with_conflict("pruned")
        if lacks_digest(current):
            return step.with_conflict("blocked")
        if change["path"] in self._edited_between_calls:
            return step.with_conflict("edited")
        if is_same_state(current, expected) or _is_half_restored(current, wanted, expected):
            return step.with_conflict("unsure") if change.get("unsure") else step
        if current and lacks_digest(expected) and {**current, "digest": None} == expected:
            return step.with_conflict("unverified")
        return step.with_conflict("edited")

    def _current_state(self, path: Path) -> tuple[FileState | None, bool]:
        """What is at a path now, and whether something blocks the way to it."""
        try:
            with open_entry(self._scope, path) as entry:
                current = entry.current_state(self._blob_store)
            if current and self._is_other_spelling(path):
                return None, False
            return current, False
        except FileNotFoundError:
            return None, False
        except NotADirectoryError:
            # A file is where a folder above the path should be. That is fine if the restore replaces it.
            parent_steps = (self.steps[parent] for parent in path.parents if parent in self.steps)
            will_be_folder = any(
                is_folder(step.wanted) and step.action == "replace" and self.is_applied(step)
                for step in parent_steps
            )
            return None, not will_be_folder
        except OSError:
            return {"kind": "file", "digest": None, "mode": 0, "size": 0}, True

    def _is_other_spelling(self, path: Path) -> bool:
        """Whether the path only seems to exist. After `mv a A`, a disk that ignores case finds both names."""
        ambiguous = (part for part in (path, *path.parents) if self._spelling_counts[_caseless(part)] > 1)
        return any(part.name not in os.listdir(part.parent) for part in ambiguous)  # noqa: PTH208

    def _protect_open_databases(self) -> None:
        rewritten = (
            path
            for path, step in self.steps.items()
            if step.action not in ("none", "mode") and step.conflict in (None, "unsure")
        )
        for path in open_databases(rewritten):
            self.steps[path] = self.steps[path].with_conflict("in_use")

    def _protect_only_copies(self, changes: Sequence[FileChange]) -> None:
        """Keep a file that was moved to its path, unless its content is restored where it came from."""
        restored_digests: set[str | None] = set()
        unrestored_digests: set[str | None] = set()
        for step in self.steps.values():
            if step.wanted and not is_folder(step.wanted):
                digests = restored_digests if self._ends_as_wanted(step) else unrestored_digests
                digests.add(step.wanted["digest"])
        moved = {change["path"] for change in changes if change.get("moved")}
        moved_in = _moved_in_paths(changes, restored_digests)
        is_any_blob_missing = any(step.conflict in ("pruned", "unkept") for step in self.steps.values())
        for path, step in self.steps.items():
            if not self.is_applied(step) or step.action not in ("delete", "replace"):
                continue
            digest = step.current["digest"] if step.current and step.current["size"] else None
            if not digest or digest in restored_digests:
                continue
            may_be_only_copy = (
                step.path in moved_in
                or digest in unrestored_digests
                or (is_any_blob_missing and step.path in moved)
            )
            if may_be_only_copy and step.action == "delete":
                self.steps[path] = step.with_conflict("only_copy")
            elif step.path in moved_in and not step.conflict:
                # The moved file replaced another file that has no other copy either, so the user must choose
                # between them.
                self.steps[path] = step._replace(conflict="edited", reason=_REASONS["only_copy"])

    def _find_original_folders(self, changes: Sequence[FileChange]) -> dict[Path, Path]:
        originals: dict[Path, Path] = {}
        for change in changes:
            renamed_from = change.get("from")
            if isinstance(renamed_from, str):
                source = self._absolute(renamed_from)
                # A folder may have been renamed several times.
                originals[self._absolute(change["path"])] = originals.get(source, source)
        restored_folders = {
            path
            for path, step in self.steps.items()
            if self._ends_as_wanted(step) and is_folder(step.wanted) and step.action != "replace"
        }
        return {folder: original for folder, original in originals.items() if original in restored_folders}

    def _protect_folders_with_other_files(self) -> None:
        # Inner folders come first, because if a folder stays, the folders above it must stay too.
        for path, step in reversed(list(self.steps.items())):
            is_removed = is_folder(step.current) and not is_folder(step.wanted) and self.is_applied(step)
            if is_removed and not self._will_be_empty(path):
                self.steps[path] = step.with_conflict("not_empty")

    def _will_be_empty(self, folder: Path) -> bool:
        try:
            entries = [path for path in folder.iterdir() if not is_disposable(path.name)]
        except OSError:
            return False
        moved_back = self.rebuilt_entries_to_move_back(folder)
        steps = (self.steps.get(path) for path in entries if path.name not in moved_back)
        return all(step and step.action == "delete" and self.is_applied(step) for step in steps)

    def _protect_whole_repositories(self) -> None:
        """If a `.git` can't be removed whole, leave all of it, because half a repository is unusable."""
        staying = {step.path for step in self.steps.values() if step.conflict == "not_empty"}
        if not staying:
            return
        for path, step in self.steps.items():
            repository, name_inside = split_repository(step.path) or ("", "")
            if name_inside and repository in staying:
                self.steps[path] = RestoreStep(step.path, "none", current=step.current, wanted=step.current)


def preview_restore(
    blob_store: BlobStore,
    root: Path,
    changes: Sequence[FileChange],
    side: Side,
    *,
    extra: Sequence[Path] = (),
    hidden: Sequence[Path] = (),
    force: Force = False,
) -> list[RestoreStep]:
    """The steps of `restore_files` with the same arguments, sorted by path."""
    scope = TrackedScope(root, extra, (*hidden, blob_store.folder))
    plan = RestorePlan(blob_store, scope, changes, side, force)
    return sorted([*plan.steps.values(), *plan.invalid_steps], key=lambda step: step.path)


def is_disposable(name: str) -> bool:
    """Whether an entry is a cache or a temporary file, which is deleted along with its folder."""
    return name in DISPOSABLE_CACHES or is_temporary_name(name)


def _action_for(current: FileState | None, wanted: FileState | None) -> Action:
    if is_same_state(current, wanted):
        return "none"
    if current is None:
        return "create"
    if wanted is None:
        return "delete"
    return "mode" if is_same_state({**current, "mode": wanted["mode"]}, wanted) else "replace"


def _is_half_restored(
    current: FileState | None, wanted: FileState | None, expected: FileState | None
) -> bool:
    """Whether a restore that was killed could have left the path in its current state."""
    if current is None:
        # To swap a file and a folder, a restore first removes one of them.
        return bool(wanted and expected) and is_folder(wanted) != is_folder(expected)
    # A restore gives the owner full permissions on each folder while it works inside.
    open_modes = [state["mode"] | stat.S_IRWXU for state in (wanted, expected) if state and is_folder(state)]
    return is_folder(current) and current["mode"] in open_modes


def _edited_between_calls(changes: Sequence[FileChange]) -> set[str]:
    """The paths that someone else changed between two of the calls. A restore would lose that edit too."""
    states_by_path: dict[str, list[FileState | None]] = {}
    edited = set()
    for change in changes:
        before = change["before"]
        # Calls that overlap record the same change twice, so any earlier state may appear again.
        earlier_states = states_by_path.setdefault(change["path"], [before])
        if before not in earlier_states and not any(map(lacks_digest, (before, *earlier_states))):
            edited.add(change["path"])
        earlier_states += (before, change["after"])
    return edited


def _moved_in_paths(changes: Sequence[FileChange], restored_digests: set[str | None]) -> set[str]:
    """The files that were moved in from a place that undo doesn't track.

    If such a file was later removed, the result also has the paths that may now hold its content.
    """
    with_new_content = [
        change for change in changes if change["after"] and change["after"]["digest"] not in restored_digests
    ]
    moved_in = {change["path"] for change in with_new_content if change.get("moved") == "outside"}
    removed = (change["before"] for change in changes if change["path"] in moved_in and not change["after"])
    removed_digests = {state["digest"] for state in removed if state and state["digest"]}
    if not removed_digests:
        return moved_in
    derived = DerivedNames(gone=moved_in)
    for change in with_new_content:
        is_copy = change["after"] and change["after"]["digest"] in removed_digests
        if is_copy or change.get("moved") or change["path"] in derived:
            moved_in.add(change["path"])
    return moved_in


def _shared_inodes(changes: Sequence[FileChange]) -> dict[str, int]:
    """The paths for which every change has the same `inode` field, each with that inode."""
    inodes: dict[str, int | None] = {}
    for change in changes:
        inode = change.get("inode")
        earlier = inodes.get(change["path"], inode)
        inodes[change["path"]] = inode if earlier == inode else None
    return {path: inode for path, inode in inodes.items() if inode}


def _caseless(path: Path) -> str:
    return unicodedata.normalize("NFC", str(path)).casefold()
