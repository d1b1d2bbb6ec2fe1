"""The folders that hold the layers of mounted views: where they can be, and removing forgotten ones.

A *layer* is a folder that an overlay mount lays over another. Its files hide those below it, and it receives
every write. A *whiteout* is an entry in a layer that makes the path below it seem absent.
"""

import fcntl
import os
import stat
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from otto.files.path_text import real_path
from otto.storage.folders import remove_tree

assert sys.platform == "linux"

_PREFIX = "otto-layers-"
# A folder this new may not have been locked by its owner yet.
_NEW_FOLDER_SECONDS = 5


def make_whiteout(path: Path) -> None:
    os.mknod(path, stat.S_IFCHR, 0)


def find_place_for_layers(storage: Path, covered: Sequence[Path]) -> Path | None:
    """A folder in which layers can lie over the `covered` folders, or None. It removes forgotten layers."""
    # The temp folder comes second because it is often in memory, and a build can write a lot.
    for place in (real_path(storage), real_path(tempfile.gettempdir())):
        # The kernel refuses a layer that is inside the folder below it.
        if any(map(place.is_relative_to, covered)):
            continue
        with suppress(OSError), new_layers_folder(place) as folder:
            _remove_forgotten(place)
            # Some file systems, such as NFS, lack one of these.
            make_whiteout(folder / "whiteout")
            os.setxattr(folder, "user.otto", b"")
            return place
    return None


@contextmanager
def new_layers_folder(place: Path) -> Iterator[Path]:
    """A folder for one view's layers. It is locked during the block, and removed afterwards."""
    place.mkdir(0o700, parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=place))
    with _locked(folder):
        try:
            yield folder
        finally:
            with suppress(OSError):
                remove_tree(folder)


def _remove_forgotten(place: Path) -> None:
    """Remove the layers that no running Otto has locked, as after a power cut."""
    for folder in place.glob(f"{_PREFIX}*"):
        with suppress(OSError):
            status = folder.lstat()
            if status.st_uid == os.geteuid() and abs(time.time() - status.st_mtime) > _NEW_FOLDER_SECONDS:
                with _locked(folder):
                    remove_tree(folder)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Hold the folder's lock. Raises `OSError` if someone else has it."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)
