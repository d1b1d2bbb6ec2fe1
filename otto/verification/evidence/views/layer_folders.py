"""The folders that hold the layers of mounted views, and where they can be.

A *layer* is a folder that an overlay mount lays over another. Its files hide those below it, and it receives
every write. A *whiteout* is an entry in a layer that makes the path below it seem absent.
"""

import os
import stat
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from otto.files.path_text import real_path
from otto.verification.evidence.views.locked_folder import LockedFolder

assert sys.platform == "linux"


def make_whiteout(path: Path) -> None:
    os.mknod(path, stat.S_IFCHR, 0)


def find_place_for_layers(storage: Path, covered: Sequence[Path]) -> Path | None:
    """A folder in which layers can lie over the `covered` folders, or None. It removes forgotten layers."""
    # The temp folder comes second because it is often in memory, and a build can write a lot.
    for place in (real_path(storage), real_path(tempfile.gettempdir())):
        # The kernel refuses a layer that is inside the folder below it.
        if any(map(place.is_relative_to, covered)):
            continue
        with suppress(OSError):
            folder = new_layers_folder(place)
            try:
                folder.remove_forgotten_folders()
                # Some file systems, such as NFS, lack one of these.
                make_whiteout(folder.path / "whiteout")
                os.setxattr(folder.path, "user.otto", b"")
                return place
            finally:
                folder.remove()
    return None


def new_layers_folder(place: Path) -> LockedFolder:
    """A folder for one view's layers. The caller must remove it."""
    return LockedFolder(place, "otto-layers-")
