"""Putting files back for an undo or a redo, so that nothing is lost even if Otto is killed halfway.

The `plan` module decides the *steps*, one for each path, and this module carries them out.
`otto/snapshots/__init__.py` defines the other terms used here, such as blob and state.
"""

from __future__ import annotations

import os
import shutil
import stat
import sys
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from otto.execution.reaper import Reaper
from otto.files.special_names import temporary_name
from otto.snapshots import limits
from otto.snapshots.blob_database import BlobStoreError
from otto.snapshots.blob_store import BlobStore, digest_of
from otto.snapshots.blob_writer import SaveFailed, save_version
from otto.snapshots.change_format import escape_name, is_folder, net_changes
from otto.snapshots.owner_access import with_mode_bits
from otto.snapshots.restore.plan import Force, RestorePlan, RestoreStep, Side, is_disposable
from otto.snapshots.restore.safe_path import DirEntryHandle, open_entry
from otto.snapshots.restore.write_content import create_temporary, overwrite_in_place, require_blob
from otto.snapshots.scope import TrackedScope

if TYPE_CHECKING:
    from otto.core.json_types import FileChange, FileState


class RestoreResult(NamedTuple):
    """The changes that a restore made, and the steps that it skipped.

    To reverse the restore, pass `files` to another restore.
    """

    files: list[FileChange]
    skipped: list[RestoreStep]


def restore_files(
    blob_store: BlobStore,
    root: Path,
    changes: Sequence[FileChange],
    side: Side,
    *,
    extra: Sequence[Path] = (),
    hidden: Sequence[Path] = (),
    force: Force = False,
) -> RestoreResult:
    """Put each changed path back to its state "before" or "after" the changes, as `side` says. It blocks.

    Whatever is replaced or deleted is first saved in the blob store. If the restore is killed, running it
    again finishes it.
    """
    scope = TrackedScope(root, extra, (*hidden, blob_store.folder))

    def plan_and_apply() -> RestoreResult:
        return _RestoreRun(blob_store, scope, RestorePlan(blob_store, scope, changes, side, force)).run()

    first = plan_and_apply()
    # Restoring a folder's mode may have made the paths in it reachable, so those get a second try.
    changed_folder_mode = any(
        is_folder(change["before"]) and is_folder(change["after"]) for change in first.files
    )
    if changed_folder_mode and any(step.conflict == "blocked" for step in first.skipped):
        second = plan_and_apply()
        return RestoreResult([*first.files, *second.files], second.skipped)
    return first


class _RestoreRun:
    """One execution of a plan. A step that fails is reported, and doesn't stop the others."""

    def __init__(self, blob_store: BlobStore, scope: TrackedScope, plan: RestorePlan) -> None:
        self._blob_store = blob_store
        self._scope = scope
        self._plan = plan
        self._steps = {path: step for path, step in plan.steps.items() if plan.is_applied(step)}
        self._reaper = Reaper()
        # What should be at each path at this point. Anything else means that someone changed it meanwhile.
        self._states: dict[Path, FileState | None] = {
            path: step.current for path, step in self._steps.items()
        }
        self._changes: list[FileChange] = []
        self._failed: dict[Path, RestoreStep] = {}
        # The `inode` and `from` fields for the resulting changes, by path, so that a redo works the same way.
        self._inodes: dict[str, int] = {}
        self._renamed_from: dict[str, str] = {}

    def run(self) -> RestoreResult:
        with with_mode_bits(self._unchanged_parents(), stat.S_IRWXU), closing(self._reaper):
            self._for_each_step(self.make_folder_writable)
            # Removals come first, so that a name is free again on a disk that ignores case.
            self._for_each_step(self.remove, innermost_first=True)
            self._for_each_step(self.write)
            # Files with hard links are written after the others. By then, any path that a command made into a
            # link to such a file is a separate file again.
            self._for_each_step(self.write_hard_linked)
            self._for_each_step(self.set_folder_mode, innermost_first=True)
        files = net_changes(self._changes)
        for change in files:
            if change["path"] in self._inodes:
                change["inode"] = self._inodes[change["path"]]
            elif change["path"] in self._renamed_from:
                change["from"] = self._renamed_from[change["path"]]
        conflicts = [
            step for step in self._plan.steps.values() if step.conflict and not self._plan.is_applied(step)
        ]
        skipped = [*self._plan.invalid_steps, *conflicts, *self._failed.values()]
        return RestoreResult(files, sorted(skipped, key=lambda step: step.path))

    def make_folder_writable(self, path: Path, step: RestoreStep) -> None:
        if step.current and is_folder(step.current) and step.current["mode"] & stat.S_IRWXU != stat.S_IRWXU:
            self._set_mode(path, step.current["mode"] | stat.S_IRWXU)

    def remove(self, path: Path, step: RestoreStep) -> None:
        """Remove what is at the path, if it must go or must change between a file and a folder."""
        if not step.current or (step.wanted and is_folder(step.current) == is_folder(step.wanted)):
            return
        if step.wanted and not is_folder(step.wanted):
            require_blob(self._blob_store, step.wanted)
        with open_entry(self._scope, path) as entry:
            self._save_current(path, entry)
            if is_folder(step.current):
                self._move_rebuilt_entries_back(path, step, entry)
                for name in filter(is_disposable, os.listdir(path)):  # noqa: PTH208
                    if not self._scope.is_hidden(str(path / name)):
                        _delete(entry.child(name))
                os.rmdir(entry.name, dir_fd=entry.dir_fd)
            else:
                _clear_read_only_flag(entry)
                os.unlink(entry.name, dir_fd=entry.dir_fd)
            self._record_change(path, entry)

    def write(self, path: Path, step: RestoreStep) -> None:
        if step.path not in self._plan.shared_inodes:
            self._replace(path, step)

    def write_hard_linked(self, path: Path, step: RestoreStep) -> None:
        """Write a file that has other hard links in place, so that they are all restored together."""
        inode = self._plan.shared_inodes.get(step.path)
        if inode is None or not step.wanted:
            return
        with open_entry(self._scope, path) as entry:
            status = entry.status() if self._states[path] else None
            if not status or status.st_ino != inode or status.st_nlink < 2:
                self._replace(path, step)
                return
            self._inodes[step.path] = inode
            if entry.current_state(self._blob_store) != step.wanted:
                self._save_current(path, entry, may_link=False)
                if step.action != "mode":
                    overwrite_in_place(self._blob_store, entry, step.wanted)
                entry.set_mode(step.wanted["mode"])
            self._record_change(path, entry)

    def set_folder_mode(self, path: Path, step: RestoreStep) -> None:
        if step.wanted and is_folder(step.wanted) and self._states[path] != step.wanted:
            self._set_mode(path, step.wanted["mode"])

    def _unchanged_parents(self) -> list[str]:
        """The folders that hold a restored path, and have no step of their own."""
        parents = sorted({path.parent for path in self._steps} - self._steps.keys())
        # A folder that is reached through a symlink is left out, because it could be anywhere.
        return [
            name
            for name in map(str, parents)
            if os.path.realpath(name) == name and os.path.isdir(name)  # noqa: PTH112
        ]

    def _for_each_step(
        self, phase: Callable[[Path, RestoreStep], None], innermost_first: bool = False
    ) -> None:
        for path in reversed(self._steps) if innermost_first else self._steps:
            if path in self._failed:
                continue
            step = self._steps[path]
            try:
                phase(path, step)
            except (OSError, SaveFailed, BlobStoreError, ValueError) as error:
                reason = getattr(error, "strerror", None) or str(error)
                self._failed[path] = step._replace(conflict="failed", reason=reason)

    def _move_rebuilt_entries_back(self, folder: Path, step: RestoreStep, entry: DirEntryHandle) -> None:
        for name in self._plan.rebuilt_entries_to_move_back(folder):
            original = self._plan.original_folders[folder]
            self._create_parents(original / name)
            with open_entry(self._scope, original / name) as target:
                os.rename(
                    entry.child(name).name, target.name, src_dir_fd=entry.dir_fd, dst_dir_fd=target.dir_fd
                )
            self._renamed_from[self._plan.steps[original].path] = step.path

    def _replace(self, path: Path, step: RestoreStep) -> None:
        """Create the wanted file, link or folder under a temporary name, and rename it over the path."""
        wanted = step.wanted
        if not wanted or is_folder(self._states[path]):
            return
        if step.action == "mode":
            if path.lstat().st_nlink == 1:
                self._set_mode(path, wanted["mode"])
                return
            # The path is now a hard link to a file with the same content, whose mode must not change. So the
            # path gets its own copy.
            with open_entry(self._scope, path) as entry:
                self._save_current(path, entry, may_link=False)
        self._create_parents(path)
        # The name is the same each time, so that a second run deletes what a power cut left.
        name = temporary_name(digest_of(os.fsencode(path.name))[:12])
        with open_entry(self._scope, path) as entry, self._reaper.removing_if_killed(path.with_name(name)):
            temporary = entry.sibling(name)
            _delete(temporary)
            try:
                create_temporary(self._blob_store, temporary, wanted, replacing=entry)
                self._save_current(path, entry)
                _clear_read_only_flag(entry)
                os.replace(temporary.name, entry.name, src_dir_fd=entry.dir_fd, dst_dir_fd=entry.dir_fd)
            finally:
                with suppress(OSError):
                    _delete(temporary)
            self._record_change(path, entry)

    def _create_parents(self, path: Path) -> None:
        if os.path.isdir(path.parent):  # noqa: PTH112
            return
        location = self._scope.split(path)
        assert location
        folder, parts = location
        folder.mkdir(parents=True, exist_ok=True)
        for part in parts[:-1]:
            folder /= part
            with open_entry(self._scope, folder) as entry, suppress(FileExistsError):
                os.mkdir(entry.name, dir_fd=entry.dir_fd)
                self._record_change(folder, entry)

    def _set_mode(self, path: Path, mode: int) -> None:
        with open_entry(self._scope, path) as entry:
            self._require_unchanged(path, entry)
            entry.set_mode(mode)
            self._record_change(path, entry)

    def _require_unchanged(self, path: Path, entry: DirEntryHandle) -> None:
        if entry.current_state(self._blob_store) != self._states[path]:
            raise OSError("it changed during the restore")

    def _save_current(self, path: Path, entry: DirEntryHandle, *, may_link: bool = True) -> None:
        """Save what is at the path in the blob store, before it is replaced or deleted."""
        self._require_unchanged(path, entry)
        if not self._states[path]:
            return
        # Only the disk limits this copy. The store's size limit is no reason to refuse an undo.
        max_bytes = self._blob_store.free_bytes() - limits.RESERVE_BYTES // 2
        version = save_version(
            self._blob_store,
            entry.name,
            entry.status(),
            lambda: max_bytes,
            may_link=may_link,
            dir_fd=entry.dir_fd,
        )
        if version.digest:
            self._blob_store.mark_needed([version.digest])

    def _record_change(self, path: Path, entry: DirEntryHandle) -> None:
        before = self._states.get(path)
        after = self._states[path] = entry.current_state(self._blob_store)
        self._changes.append(
            {"path": escape_name(self._scope.name_of(path)), "before": before, "after": after}
        )


def _clear_read_only_flag(entry: DirEntryHandle) -> None:
    """On Windows, which won't replace or delete a read-only file, make the file writable."""
    if sys.platform == "win32":
        with suppress(FileNotFoundError):
            if stat.S_ISREG(entry.status().st_mode):
                entry.set_mode(stat.S_IWRITE)


def _delete(entry: DirEntryHandle) -> None:
    """Delete a file or a whole folder, if it exists, without saving it."""
    with suppress(FileNotFoundError):
        if stat.S_ISDIR(entry.status().st_mode):
            shutil.rmtree(entry.name, dir_fd=entry.dir_fd)
        else:
            _clear_read_only_flag(entry)
            os.unlink(entry.name, dir_fd=entry.dir_fd)
