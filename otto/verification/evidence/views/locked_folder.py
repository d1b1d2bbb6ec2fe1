"""A temporary folder for views, which a later Otto removes if this one is killed."""

import tempfile
import time
from contextlib import suppress
from pathlib import Path

from otto.storage.folders import remove_tree
from otto.storage.lock import ExclusiveLock, LockBusy, LockUnusable

# A folder this new may not have been locked by its owner yet.
_NEW_FOLDER_SECONDS = 5


class LockedFolder:
    """A new folder in `place`, locked until it is removed. The constructor blocks, and raises `OSError`."""

    def __init__(self, place: Path, prefix: str) -> None:
        place.mkdir(0o700, parents=True, exist_ok=True)
        self.path = Path(tempfile.mkdtemp(prefix=prefix, dir=place))
        self._prefix = prefix
        try:
            self._lock = ExclusiveLock(self.path / "lock", 0, any_thread=True)
        except (LockBusy, LockUnusable) as error:
            remove_quietly(self.path)
            raise OSError(f"{self.path} can't be locked") from error

    def remove_forgotten_folders(self) -> None:
        """Remove the folders with this one's prefix that no running Otto has locked. It blocks."""
        for folder in self.path.parent.glob(f"{self._prefix}*"):
            with suppress(OSError, LockBusy, LockUnusable):
                status = folder.lstat()
                is_own = status.st_uid == self.path.stat().st_uid and not folder.is_symlink()
                is_new = abs(time.time() - status.st_mtime) <= _NEW_FOLDER_SECONDS
                if is_own and not is_new and folder != self.path:
                    ExclusiveLock(folder / "lock", 0).release()
                    remove_tree(folder)

    def remove(self) -> None:
        self._lock.release()
        remove_quietly(self.path)


def remove_quietly(folder: Path) -> None:
    """Remove as much of a folder as can be removed. It blocks."""
    with suppress(OSError):
        remove_tree(folder)
