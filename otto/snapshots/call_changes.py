"""The record of what one tool call changed on disk, or of what changed between two calls."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from otto.snapshots.pending import delete_pending

if TYPE_CHECKING:
    from otto.core.json_types import FileChange, RunsLaterFile


@dataclass
class CallChanges:
    """The changes to files that one call made, with what else the user and the model should know of them."""

    files: list[FileChange] = field(default_factory=list)
    # A sentence for each thing that undo can't take back.
    gaps: list[str] = field(default_factory=list)
    # The changed paths that a tool can make again, such as `node_modules`. Their content isn't saved.
    rebuilt: list[str] = field(default_factory=list)
    # "path: reason" for each file that the command wasn't allowed to change, because it couldn't be saved.
    refused: list[str] = field(default_factory=list)
    # The files on disk that hold these changes until they are logged. See the `pending` module.
    pending_files: list[Path] = field(default_factory=list)
    # The changed files that another program may run later, such as git hooks.
    runs_later: list[RunsLaterFile] = field(default_factory=list)
    # The paths that a file tool changed. The tool has already asked for any approval that they need.
    file_tool_paths: set[str] = field(default_factory=set)

    def extend(self, later: CallChanges) -> None:
        """Add changes that were made after these."""
        self.files += later.files
        self.pending_files += later.pending_files
        self.file_tool_paths |= later.file_tool_paths
        self.gaps = list(dict.fromkeys([*self.gaps, *later.gaps]))
        self.rebuilt = list(dict.fromkeys([*self.rebuilt, *later.rebuilt]))
        self.refused = list(dict.fromkeys([*self.refused, *later.refused]))

    def mark_logged(self) -> None:
        """Delete the pending files. Call this once the changes are in the session log."""
        delete_pending(self.pending_files)
