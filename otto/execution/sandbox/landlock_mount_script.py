"""A script that adds and removes mounts in a Landlock sandbox, for `landlock_mounts.py`.

A process under Landlock may not mount, so this script starts outside the sandbox. It joins the namespaces of
the supervisor, the process that starts commands inside the sandbox. It runs without the rest of Otto, and
imports only the standard library. Its argument is the supervisor's process id. Stdin holds JSON, with the
paths to unmount under "remove" and the new mounts under "add".
"""

import ctypes
import json
import os
import sys
from contextlib import suppress
from pathlib import Path

assert sys.platform == "linux"

_MS_RDONLY = 1
_MS_REMOUNT = 32
_MS_BIND = 4096
_MS_REC = 16384
_MNT_DETACH = 2
# A remount in a user namespace must keep the flags nosuid, nodev and noexec.
_LOCKED_FLAGS = 2 | 4 | 8
_LIBC = ctypes.CDLL(None, use_errno=True)


def main() -> None:
    request = json.load(sys.stdin)
    _join_namespaces(sys.argv[1])
    for path in request["remove"]:
        # Errors are ignored, because replacing a file from outside has already removed the mount on it.
        _LIBC.umount2(os.fsencode(path), _MNT_DETACH)
    for mount in request["add"]:
        path = mount["path"]
        with suppress(FileNotFoundError):
            if mount["source"]:
                _mount(mount["source"], path, _MS_BIND | _MS_REC)
            else:
                _cover_with_empty_folder(path, mount["visible_inside"])
            if mount["source"] != path:
                _make_read_only(path)


def _join_namespaces(pid: str) -> None:
    paths = [f"/proc/{pid}/ns/mnt"]
    # Root's supervisor has no user namespace of its own.
    if not Path(f"/proc/{pid}/ns/user").samefile("/proc/self/ns/user"):
        paths.insert(0, f"/proc/{pid}/ns/user")
    namespaces = [os.open(path, os.O_RDONLY) for path in paths]
    for namespace in namespaces:
        _raise_if_failed(_LIBC.setns(namespace, 0), "the sandbox")


def _cover_with_empty_folder(folder: str, visible_inside: list[tuple[str, bool]]) -> None:
    """Hide `folder` by mounting an empty one over it.

    `visible_inside` has the folders in it that stay visible, and whether each is writable.
    """
    descriptors = [os.open(path, os.O_PATH) for path, _ in visible_inside]
    _mount("tmpfs", folder, 0, b"tmpfs")
    for (path, writable), descriptor in zip(visible_inside, descriptors, strict=True):
        Path(path).mkdir(parents=True, exist_ok=True)
        _mount(f"/proc/self/fd/{descriptor}", path, _MS_BIND | _MS_REC)
        if not writable:
            _make_read_only(path)


def _make_read_only(path: str) -> None:
    _mount("none", path, _MS_REMOUNT | _MS_BIND | _MS_RDONLY | (os.statvfs(path).f_flag & _LOCKED_FLAGS))


def _mount(source: str, path: str, flags: int, file_system: bytes | None = None) -> None:
    result = _LIBC.mount(os.fsencode(source), os.fsencode(path), file_system, ctypes.c_ulong(flags), None)
    _raise_if_failed(result, path)


def _raise_if_failed(result: int, path: str) -> None:
    if result < 0:
        number = ctypes.get_errno()
        raise OSError(number, os.strerror(number), path)


if __name__ == "__main__":
    main()
