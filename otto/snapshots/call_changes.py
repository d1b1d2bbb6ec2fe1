"""What was seen of one call, or of the time between two calls."""

from dataclasses import dataclass, field
from pathlib import Path

from otto.core.messages import Json
from otto.snapshots.pending import discard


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
    sources: list[Path] = field(default_factory=list)
    runs_later: list[Json] = field(default_factory=list)
    # The paths that a file tool changed, which has asked about them already.
    named: set[str] = field(default_factory=set)

    def add(self, later: "CallChanges") -> None:
        self.files += later.files
        self.sources += later.sources
        self.named |= later.named
        self.gaps = list(dict.fromkeys([*self.gaps, *later.gaps]))
        self.rebuilt = list(dict.fromkeys([*self.rebuilt, *later.rebuilt]))
        self.refused = list(dict.fromkeys([*self.refused, *later.refused]))

    def logged(self) -> None:
        discard(self.sources)
