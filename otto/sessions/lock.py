"""The lock that lets only one Otto write to a session at a time."""

from contextlib import suppress
from pathlib import Path

from otto.core.errors import SessionBusy, StoreError
from otto.storage.disk_space import disk_space_advice, is_full
from otto.storage.lock import ExclusiveLock, LockBusy, LockUnusable


class SessionLock:
    """A session's write lock. The constructor takes it, or raises `SessionBusy` without waiting."""

    def __init__(self, folder: Path, session: str) -> None:
        self._file = folder / session
        try:
            folder.mkdir(exist_ok=True)
            self._lock = ExclusiveLock(self._file, wait_seconds=0)
        except LockBusy as error:
            raise SessionBusy(session) from error
        except (OSError, LockUnusable) as error:
            raise _cannot_write_error(folder) from error

    def release(self) -> None:
        self._lock.release()

    def discard(self) -> None:
        """Release the lock and delete its file.

        Use this only for a deleted session. Otherwise the next two processes to open the session could lock
        two different files.
        """
        self.release()
        with suppress(OSError):
            self._file.unlink()


def _cannot_write_error(folder: Path) -> StoreError:
    home = folder.parent
    if is_full(home):
        return StoreError(f"Otto can't write in {folder}: the disk is full. {disk_space_advice(home)}")
    return StoreError(f"Otto can't write in {folder}. Check its permissions and the disk's free space.")
