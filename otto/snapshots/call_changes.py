"""What was seen of one call, or of the time between two calls."""

from dataclasses import dataclass, field
from pathlib import Path

from otto.core.messages import Json
from otto.snapshots.pending import delete_pending


@dataclass
class CallChanges:
    """`files` are the changes, and `gaps` sentences about what undo can't take back.

    `rebuilt` names what changed among the things that tools rebuild. `refused` says which files were
    read-only to the command, and why. `runs_later` has a row for each changed file that runs by itself.
    `sources` are the files that hold all this until it is logged.
    """

    files: list[Json] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)
    rebuilt: list[str] = field(default_factory=list)
    refused: list[str] = field(default_factory=list)
    pending_files: list[Path] = field(default_factory=list)
    runs_later: list[Json] = field(default_factory=list)
    # The paths that a file tool changed, which has asked about them already.
    file_tool_paths: set[str] = field(default_factory=set)

    def extend(self, later: "CallChanges") -> None:
        self.files += later.files
        self.pending_files += later.pending_files
        self.file_tool_paths |= later.file_tool_paths
        self.gaps = list(dict.fromkeys([*self.gaps, *later.gaps]))
        self.rebuilt = list(dict.fromkeys([*self.rebuilt, *later.rebuilt]))
        self.refused = list(dict.fromkeys([*self.refused, *later.refused]))

    def mark_logged(self) -> None:
        delete_pending(self.pending_files)
