"""What the observer knows about one path that a command has touched.

The observer is the process that watches a sandbox's writes. `otto/snapshots/__init__.py` defines the other
terms used here, such as blob and stamp.
"""

from otto.files.stamps import Stamp
from otto.snapshots.file_versions import FileVersion
from otto.snapshots.observer.stamps import ABSENT, is_unchanged


class TouchedPath:
    """A path that a command's system call named.

    It is "touched" and not "changed", as the call may have failed.
    """

    __slots__ = ("before", "is_carried_over", "is_saved", "is_unsure", "open_inode", "settled_stamp")

    def __init__(self, before: FileVersion | None, *, is_saved: bool, is_carried_over: bool = False) -> None:
        self.before = before
        # Whether the blob store has all that undo needs to restore the path's earlier version.
        self.is_saved = is_saved
        # Whether the path is recorded only because a job still had the file open when Otto last collected
        # changes.
        self.is_carried_over = is_carried_over
        # The path's stamp once the sandbox had finished with it, or None if it hasn't yet.
        self.settled_stamp: Stamp | None = None
        # Whether a program outside the sandbox may have written to the path too.
        self.is_unsure = False
        # The inode that the sandbox was last seen to have open at this path, or 0.
        self.open_inode = 0

    @property
    def stamp_before(self) -> Stamp:
        return self.before.stamp if self.before else ABSENT

    def changed_since_settled(self, stamp: Stamp) -> bool:
        """Whether `stamp` shows a write that came after the sandbox had finished with the path."""
        return self.settled_stamp is not None and not is_unchanged(stamp, self.settled_stamp)

    def settled_unchanged(self) -> bool:
        """Whether the sandbox has finished with the path, and left it as it was."""
        return self.settled_stamp is not None and is_unchanged(self.settled_stamp, self.stamp_before)
