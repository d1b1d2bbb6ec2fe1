"""Preparing a call's file changes for the session log. This is the last step, however they were found.

`otto/snapshots/__init__.py` defines the terms used here, such as blob, gap, observer and pending file.
"""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from otto.core.text import listing, one_line
from otto.files.gitignore import IgnoredPaths
from otto.files.no_follow import status_of
from otto.files.path_text import folder_prefix
from otto.snapshots.blob_database import BlobStoreError
from otto.snapshots.blob_store import BlobStore
from otto.snapshots.blob_writer import digest_at
from otto.snapshots.call_changes import CallChanges
from otto.snapshots.change_format import (
    escape_name,
    file_state,
    is_folder,
    is_same_state,
    sorted_by_path,
    states_of,
)
from otto.snapshots.pending import PendingContent
from otto.snapshots.repositories import new_commits
from otto.snapshots.scope import TrackedScope

if TYPE_CHECKING:
    from otto.core.json_types import FileChange, FileState

_MAX_NAMES_IN_GAP = 10


class LogPreparer:
    """Turns changes with absolute paths into what the log stores. Every method blocks."""

    def __init__(self, blob_store: BlobStore, scope: TrackedScope) -> None:
        self._blob_store = blob_store
        self._scope = scope
        self._has_noted_scope = False
        self._content_changed_this_turn: set[str] = set()
        self._turn_began = 0

    def begin_turn(self, time_ns: int) -> None:
        self._content_changed_this_turn = set()
        self._turn_began = time_ns

    def changes_in_pending_file(self, file: Path, content: PendingContent) -> CallChanges:
        """The changes in a pending file, still with absolute paths.

        If the file's observer was killed, each path's state after the call is read from the disk now. Someone
        else may have changed it since, so those changes are marked `unsure`.
        """
        changes = CallChanges(pending_files=[file])
        if result := content.result:
            changes.files = result["files"]
            changes.rebuilt = result["rebuilt"]
            changes.refused = [
                f"{self._log_name(path)}: {reason}" for path, reason in result["refused"].items()
            ]
        else:
            for path, before in content.before.items():
                after = self._current_state(path)
                if not is_same_state(before, after):
                    changes.files.append({"path": path, "before": before, "after": after, "unsure": True})
        self.note_commits(changes.files)
        return changes

    def note_commits(self, changes: list[FileChange]) -> None:
        """Record in the blob store the git commits that these changes show Otto to have made."""
        if commits := list(new_commits(changes, self._turn_began)):
            with suppress(BlobStoreError):
                self._blob_store.note_commits(commits)

    def prepare(self, changes: CallChanges, *, by_command: bool) -> CallChanges:
        """Make the paths relative, protect the blobs from pruning, and add a gap if a blob is missing.

        For a command's changes, it also marks the paths that git ignores.
        """
        ignored_by_prefix: dict[str, IgnoredPaths] = {}
        if by_command and changes.files:
            ignored_by_prefix = {
                folder_prefix(folder): IgnoredPaths(folder) for folder in self._scope.folders
            }
        files: list[FileChange] = []
        for change in changes.files:
            path = change["path"]
            logged: FileChange = {**change, "path": self._log_name(path)}
            prefix = next((prefix for prefix in ignored_by_prefix if path.startswith(prefix)), None)
            if prefix and path in ignored_by_prefix[prefix]:
                logged["ignored"] = True
            if "from" in change:
                logged["from"] = self._log_name(change["from"])
            files.append(logged)
        return CallChanges(
            files=sorted_by_path(files),
            gaps=[*changes.gaps, *self._protect_blobs(files)],
            rebuilt=sorted({self._log_name(path) for path in changes.rebuilt}),
            refused=changes.refused,
            pending_files=changes.pending_files,
        )

    def _log_name(self, path: str) -> str:
        return escape_name(self._scope.relative(path))

    def _current_state(self, path: str) -> FileState | None:
        with suppress(OSError):
            if status := status_of(path):
                digest = digest_at(self._blob_store, path, status.st_mode)
                return file_state(status.st_mode, status.st_size, digest)
        return None

    def _protect_blobs(self, changes: list[FileChange]) -> list[str]:
        """Mark the changes' blobs as needed. Returns a gap if undo needs a blob that isn't in the store."""
        if not changes:
            return []
        content_changes = [change for change in changes if not _keeps_content(change)]
        # Undo goes back to the start of the turn, so it needs only the content before a path's first change.
        needed_for_undo = [
            (change["path"], change["before"]["digest"])
            for change in content_changes
            if change["before"]
            and not is_folder(change["before"])
            and change["path"] not in self._content_changed_this_turn
        ]
        self._content_changed_this_turn.update(change["path"] for change in content_changes)
        try:
            if not self._has_noted_scope:
                self._blob_store.note_tracked(self._scope.root, self._scope.folders)
                self._has_noted_scope = True
            digests = (state["digest"] for change in changes for state in states_of(change))
            missing = self._blob_store.mark_needed(filter(None, digests))
        except BlobStoreError as error:
            return [f"Copies of files can't be saved ({one_line(str(error))}), so undo may not be possible."]
        lost_paths = sorted(path for path, digest in needed_for_undo if not digest or digest in missing)
        if not lost_paths:
            return []
        names = listing([one_line(path, 80) for path in lost_paths], _MAX_NAMES_IN_GAP)
        return [f"Undo can't bring back {names}: no copy could be kept."]


def _keeps_content(change: FileChange) -> bool:
    before, after = change["before"], change["after"]
    return bool(before and after and before["digest"] and before["digest"] == after["digest"])
