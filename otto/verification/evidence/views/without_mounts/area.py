"""The folder in which one turn's views keep their copy, their scratch folder and their probe."""

import re
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from otto.files.path_text import real_path
from otto.storage.folders import remove_tree
from otto.storage.lock import ExclusiveLock, LockBusy, LockUnusable

_PREFIX = "otto-copy-"
# An area this new may not have been locked by its owner yet.
_NEW_AREA_SECONDS = 5
# The copy's path is put into commands and scripts without quotes.
_PLAIN_PATH = re.compile(r"[\w./\\:@+~-]+")


class ViewArea:
    """A new, locked folder. The constructor blocks, and raises `OSError`."""

    def __init__(self, storage: Path, workspace_folders: Sequence[Path]) -> None:
        # Otto's home comes first, because the worker's sandboxed commands can't see it.
        places = [real_path(storage), real_path(tempfile.gettempdir())]
        outside = [place for place in places if not any(map(place.is_relative_to, workspace_folders))]
        plain = [place for place in outside if _PLAIN_PATH.fullmatch(str(place))]
        place = (plain or outside or places)[0]
        place.mkdir(0o700, parents=True, exist_ok=True)
        self.path = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=place))
        self.files, self.scratch, self.probe = (self.path / name for name in ("files", "scratch", "probe"))
        try:
            self._lock = ExclusiveLock(self.path / "lock", 0, any_thread=True)
        except (LockBusy, LockUnusable) as error:
            raise OSError(f"{self.path} can't be locked") from error

    def remove_forgotten_areas(self) -> None:
        """Remove the areas beside this one that no running Otto has locked, as after a crash. It blocks."""
        for folder in self.path.parent.glob(f"{_PREFIX}*"):
            with suppress(OSError, LockBusy, LockUnusable):
                status = folder.lstat()
                is_own = status.st_uid == self.path.stat().st_uid and not folder.is_symlink()
                if is_own and folder != self.path and abs(time.time() - status.st_mtime) > _NEW_AREA_SECONDS:
                    ExclusiveLock(folder / "lock", 0).release()
                    remove_tree(folder)

    def remove(self) -> None:
        self._lock.release()
        with suppress(OSError):
            remove_tree(self.path)
