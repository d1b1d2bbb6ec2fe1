"""A program that covers files in a Landlock sandbox's own mount namespace.

Landlock can't take anything away inside a folder that it grants, and its keeper may not mount. So this
joins the keeper's namespaces from outside. It runs without the rest of Otto: the first argument is the
keeper's process id, and stdin holds the paths to uncover and the covers to add, as JSON.
"""

import ctypes
import json
import os
import sys
from contextlib import suppress
from pathlib import Path

assert sys.platform == "linux"

_READ_ONLY, _REMOUNT, _BIND, _RECURSIVE = 1, 32, 4096, 16384
_DETACH = 2
# A user namespace may not clear these: nosuid, nodev and noexec.
_LOCKED = 2 | 4 | 8
_LIBC = ctypes.CDLL(None, use_errno=True)


def main() -> None:
    request = json.load(sys.stdin)
    spaces = [f"/proc/{sys.argv[1]}/ns/{name}" for name in ("user", "mnt")]
    if Path(spaces[0]).samefile("/proc/self/ns/user"):
        del spaces[0]
    for space in [os.open(space, os.O_RDONLY) for space in spaces]:
        _check(_LIBC.setns(space, 0), "the sandbox")
    for path in request["uncover"]:
        # Replacing a file from outside has already detached its cover.
        _LIBC.umount2(os.fsencode(path), _DETACH)
    for path, source, exceptions in request["cover"]:
        with suppress(FileNotFoundError):
            if source:
                _mount(source, path, _BIND | _RECURSIVE)
            else:
                _cover_folder(path, exceptions)
            if source != path:
                _seal(path)


def _cover_folder(folder: str, exceptions: list[tuple[str, bool]]) -> None:
    """`exceptions` are the folders in it that stay in view, and whether each is writable."""
    handles = [os.open(path, os.O_PATH) for path, _ in exceptions]
    _mount("tmpfs", folder, 0, b"tmpfs")
    for (path, writable), handle in zip(exceptions, handles, strict=True):
        Path(path).mkdir(parents=True, exist_ok=True)
        _mount(f"/proc/self/fd/{handle}", path, _BIND | _RECURSIVE)
        if not writable:
            _seal(path)


def _seal(path: str) -> None:
    _mount("none", path, _REMOUNT | _BIND | _READ_ONLY | (os.statvfs(path).f_flag & _LOCKED))


def _mount(source: str, path: str, flags: int, kind: bytes | None = None) -> None:
    _check(_LIBC.mount(os.fsencode(source), os.fsencode(path), kind, ctypes.c_ulong(flags), None), path)


def _check(result: int, path: str) -> None:
    if result < 0:
        number = ctypes.get_errno()
        raise OSError(number, os.strerror(number), path)


if __name__ == "__main__":
    main()
