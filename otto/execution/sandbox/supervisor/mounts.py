"""Adding mounts that all of the supervisor's commands see, such as an overlay that receives writes.

The supervisor mounts overlays itself, so any version of bubblewrap will do. It needs Linux 5.11 or later. The
numbers come from the kernel's `linux/mount.h`.
"""

import os
import sys
from pathlib import Path
from typing import Any

from .libc import call_libc

assert sys.platform == "linux"

_MS_BIND = 0x1000
_MS_MOVE = 0x2000
_MS_REC = 0x4000

# The fields of `sandbox.supervisor_client.Mount`, as they arrive in JSON.
MountFields = dict[str, Any]


def add_mounts(folder: str, mounts: list[MountFields]) -> None:
    """Add the mounts in order. `folder` gets their working files. Raises `OSError`."""
    # A mount may cover `folder`, or the source of a later mount. So the working files are reached by relative
    # paths, and every mount is made among them before the first is moved to its target.
    os.chdir(folder)
    for step in (_prepare, _move_to_target):
        for number, mount in enumerate(mounts):
            try:
                step(mount, Path(f"mount-{number}"))
            except OSError as error:
                if not mount["is_optional"]:
                    raise OSError(f"can't mount {mount['target']}: {error.strerror or error}") from None
    os.chdir("/")


def _prepare(mount: MountFields, files: Path) -> None:
    """Make the mount at `files`/point."""
    files.mkdir()
    point = files / "point"
    if Path(mount["source"]).is_dir():
        point.mkdir()
    else:
        point.touch()
    if not mount["layer"]:
        call_libc("mount", os.fsencode(mount["source"]), bytes(point), None, _MS_BIND | _MS_REC, None)
        return
    # The options name links, because a comma, a colon or a backslash in a path would be misread.
    (files / "lower").symlink_to(mount["source"])
    (files / "upper").symlink_to(mount["layer"])
    (files / "work").mkdir()
    # Without `volatile`, the end of the mount would wait for the whole disk to be flushed.
    options = f"lowerdir={files}/lower,upperdir={files}/upper,workdir={files}/work,userxattr,volatile"
    call_libc("mount", b"overlay", bytes(point), b"overlay", 0, options.encode())
    # If the kernel can't use the layer, it may make the overlay read-only and report no error.
    if os.statvfs(point).f_flag & os.ST_RDONLY:
        call_libc("umount", bytes(point))
        raise OSError("its overlay can't be written")


def _move_to_target(mount: MountFields, files: Path) -> None:
    target = Path(mount["target"])
    if os.path.realpath(target) != str(target):
        raise OSError("an earlier mount has put a link on the way to it")
    # A copy of a folder has none of its sockets.
    if (files / "point").is_socket() and not target.exists():
        target.touch()
    call_libc("mount", bytes(files / "point"), bytes(target), None, _MS_MOVE, None)
