"""Finding which files a tool call changed, and making sure that no change is recorded twice.

There are three ways to find them: the observer (a process that sees each write in the sandbox), a snapshot of
known paths, and scans of the workspace. Everything here blocks, so `ChangeTracker` calls it on threads.
"""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from otto.core.text import one_line
from otto.files.named_writes import NamedWrites
from otto.snapshots.blob_store import BlobStore
from otto.snapshots.call_changes import CallChanges
from otto.snapshots.change_format import first_and_count, unescape_name
from otto.snapshots.differences import changes_of
from otto.snapshots.log_preparation import LogPreparer
from otto.snapshots.observer.client import ObserverClient
from otto.snapshots.other_sessions import OtherSessions
from otto.snapshots.path_snapshot import PathSnapshot
from otto.snapshots.repositories import without_git_history
from otto.snapshots.scan.attribution import attribute_changes
from otto.snapshots.scan.recorder import ScanRecorder, WorkspaceSnapshot
from otto.snapshots.scope import TrackedScope
from otto.snapshots.threads import ScanControl

if TYPE_CHECKING:
    from otto.core.json_types import FileChange, FileState

_GIT_HISTORY_GAP = "Undo doesn't take back commits, branches or git's other records, which changed in {}."


class ChangeFinder:
    """Finds one session's changes, and returns them ready for the session log."""

    def __init__(
        self,
        blob_store: BlobStore,
        scope: TrackedScope,
        observers: ObserverClient,
        other_sessions: OtherSessions,
    ) -> None:
        self.scans = ScanRecorder(blob_store, scope)
        self._blob_store = blob_store
        self._scope = scope
        self._observers = observers
        self._other_sessions = other_sessions
        self._preparer = LogPreparer(blob_store, scope)
        # The last recorded state of each absolute path that has changed since the last scan.
        self._recorded: dict[str, FileState | None] = {}
        self._lock = threading.Lock()

    def begin_turn(self, time_ns: int) -> None:
        self._preparer.begin_turn(time_ns)

    def observed_changes(self) -> CallChanges:
        """What the sandbox's commands have changed since this was last called."""
        changes = CallChanges()
        for file, content in self._observers.collect():
            observed = self._preparer.changes_in_pending_file(file, content)
            observed.files = self._without_explained_doubts(observed.files)
            self._note_own_changes([change for change in observed.files if not change.get("unsure")])
            changes.extend(self._preparer.prepare(observed, by_command=True))
        return changes

    def snapshot_paths(self, paths: Sequence[Path]) -> PathSnapshot:
        return PathSnapshot(self._blob_store, self._scope, paths)

    def changes_to_paths(self, snapshot: PathSnapshot) -> CallChanges:
        """What a file tool has changed since `snapshot_paths`."""
        found = CallChanges(changes_of(snapshot.compare(), turn_began=0))
        self._note_own_changes(found.files)
        if snapshot.unrecorded:
            found.gaps.append(f"Changes to {first_and_count(snapshot.unrecorded)} are not recorded.")
        changes = self._preparer.prepare(found, by_command=False)
        changes.file_tool_paths = {change["path"] for change in changes.files}
        return changes

    def snapshot_workspace(self, control: ScanControl) -> WorkspaceSnapshot:
        with self._lock:
            self._recorded = {}
        return self.scans.take_snapshot(control)

    def changes_since_snapshot(
        self, before: WorkspaceSnapshot, named: NamedWrites, call_seconds: float, control: ScanControl
    ) -> tuple[CallChanges, WorkspaceSnapshot]:
        """What a call has changed since `snapshot_workspace`, and a snapshot of the workspace now.

        `named` is what the command's text says that it writes. `call_seconds` is how long the call ran, or
        infinity for the time between calls.
        """
        scanned, after = self.scans.compare(before, named, control)
        # A job in the sandbox may have written meanwhile, and its observer knows exactly what.
        changes = self.observed_changes() if self._observers.started else CallChanges()
        files = self._subtract_recorded(scanned.files)
        self._preparer.note_commits(files)
        files, repositories = without_git_history(files, before.began)
        other_work = self._other_sessions.work_since(before.began)
        scanned.files, likely_own = attribute_changes(files, named, call_seconds, other_work)
        self._other_sessions.publish(likely_own)
        if repositories and call_seconds < math.inf:
            names = first_and_count(map(self._scope.relative, repositories))
            scanned.gaps.append(_GIT_HISTORY_GAP.format(one_line(names)))
        changes.extend(self._preparer.prepare(scanned, by_command=True))
        return changes, after

    def changes_since_saved_snapshot(self, turn_began: int, control: ScanControl) -> list[FileChange]:
        scanned, _ = self.scans.compare(self.scans.saved_snapshot(turn_began), NamedWrites(), control)
        files, _ = without_git_history(scanned.files, time.time_ns())
        return self._preparer.prepare(CallChanges(files), by_command=True).files

    def note_restored(self, changes: Sequence[FileChange]) -> None:
        """Record the changes that a restore made. Their paths are as the log has them."""
        self._note_own_changes(
            [{**change, "path": self._scope.absolute(unescape_name(change["path"]))} for change in changes]
        )

    def _note_own_changes(self, changes: Sequence[FileChange]) -> None:
        """Remember these changes, so that this session's scans and other sessions don't record them again."""
        with self._lock:
            self._recorded |= {change["path"]: change["after"] for change in changes}
        self._other_sessions.publish(changes)

    def _without_explained_doubts(self, observed: list[FileChange]) -> list[FileChange]:
        """Drop each `unsure` change whose result is already recorded.

        The observer marks a change `unsure` if a program outside the sandbox may have written to the file
        too. If the result is already recorded, that program was Otto itself.
        """
        with self._lock:
            return [change for change in observed if not (change.get("unsure") and self._is_recorded(change))]

    def _subtract_recorded(self, scanned: list[FileChange]) -> list[FileChange]:
        """Reduce a scan's changes to what happened after each path's recorded state.

        The recorded states are then forgotten.
        """
        remaining: list[FileChange] = []
        with self._lock:
            for change in scanned:
                if change["path"] not in self._recorded:
                    remaining.append(change)
                elif not self._is_recorded(change):
                    remaining.append({**change, "before": self._recorded[change["path"]]})
            self._recorded = {}
        return remaining

    def _is_recorded(self, change: FileChange) -> bool:
        return change["path"] in self._recorded and self._recorded[change["path"]] == change["after"]
