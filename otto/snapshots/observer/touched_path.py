"""What the observer knows of one path that a command has touched."""

from dataclasses import dataclass

from otto.snapshots.observer.stamps import NOTHING
from otto.snapshots.scan.tree import File, Stamp


@dataclass(slots=True)
class Touch:
    before: File | None
    # Whether the store has `before`.
    kept: bool
    # The path's stamp once the sandbox had finished with it.
    settled: Stamp | None = None
    # Whether a program outside the sandbox may have written to it too.
    unsure: bool = False
    # Whether it is left from an earlier collection, as its file may still have been open.
    carried: bool = False
    # The inode that the sandbox was last seen to have open at the path.
    open_as: int = 0

    @property
    def stamp_before(self) -> Stamp:
        return self.before[0] if self.before else NOTHING
