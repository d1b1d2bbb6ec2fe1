"""The listener for `supervisor/write_filter.py`: it reads which paths a held call is about, and answers."""

import errno
import fcntl
import os
import struct
import sys
from contextlib import suppress
from typing import Literal, NamedTuple

if sys.platform == "linux":
    from otto.execution.sandbox.supervisor import write_filter

assert sys.platform == "linux"

WriteKind = Literal["write", "create", "remove", "rename", "swap", "mode", "times"]

# From the kernel's `linux/seccomp.h`.
_RECEIVE, _SEND, _SET_FLAGS = 0xC0502100, 0xC0182101, 0x40082104
_NOTIFICATION, _RESPONSE = struct.Struct("QIIiIQ6Q"), struct.Struct("QqiI")
_EMPTY = bytes(_NOTIFICATION.size)
_CONTINUE = _SYNC_WAKE_UP = 1
_AT_FDCWD, _RENAME_EXCHANGE = -100, 2
_PATH_BYTES, _MAX_LINKS = 4096, 40
_OWN_PROCESS = (("/proc/self/", ""), ("/proc/thread-self/", ""), ("/dev/fd/", "fd/"))

# For each call, its kind and the arguments that hold each of its paths: a folder's descriptor, and a name.
_ARGUMENTS: dict[str, tuple[WriteKind, *tuple[tuple[int | None, int | None], ...]]] = {
    **dict.fromkeys(("open", "creat", "truncate"), ("write", (None, 0))),
    **dict.fromkeys(("openat", "openat2"), ("write", (0, 1))),
    **dict.fromkeys(("mkdir", "mknod"), ("create", (None, 0))),
    **dict.fromkeys(("mkdirat", "mknodat"), ("create", (0, 1))),
    **dict.fromkeys(("link", "symlink"), ("create", (None, 1))),
    "linkat": ("create", (2, 3)),
    "symlinkat": ("create", (1, 2)),
    **dict.fromkeys(("unlink", "rmdir"), ("remove", (None, 0))),
    "unlinkat": ("remove", (0, 1)),
    "rename": ("rename", (None, 0), (None, 1)),
    **dict.fromkeys(("renameat", "renameat2"), ("rename", (0, 1), (2, 3))),
    # An access control list is an extended attribute, and sets the mode.
    **dict.fromkeys(("chmod", "setxattr", "lsetxattr"), ("mode", (None, 0))),
    **dict.fromkeys(("fchmod", "fsetxattr"), ("mode", (0, None))),
    **dict.fromkeys(("utime", "utimes"), ("times", (None, 0))),
    "utimensat": ("times", (0, 1)),
    **dict.fromkeys(("fchmodat", "fchmodat2"), ("mode", (0, 1))),
}


class HeldCall(NamedTuple):
    """A system call that waits for an answer. `paths` are real and absolute, as the caller sees them."""

    id: int
    thread: int
    kind: WriteKind
    paths: list[str]


class WriteListener:
    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        self._names = write_filter.call_names()
        # From Linux 6.6, caller and listener then hand one processor back and forth, which is much quicker.
        with suppress(OSError):
            fcntl.ioctl(descriptor, _SET_FLAGS, _SYNC_WAKE_UP)

    def receive(self) -> HeldCall | None:
        """The next call, or None if it needs no decision and has been answered here."""
        try:
            received = fcntl.ioctl(self.descriptor, _RECEIVE, _EMPTY)
        except OSError:
            return None
        call, thread, _, number, _, _, *arguments = _NOTIFICATION.unpack(received)
        try:
            kind, paths = _decode(thread, self._names[number], arguments)
        except PermissionError:
            # The process keeps its memory private, so there is no telling what it would change.
            self.answer(call, errno.EACCES)
            return None
        except (OSError, OverflowError):
            # The path leads nowhere, as the kernel is about to tell the caller.
            paths = []
        if not paths:
            self.answer(call)
            return None
        return HeldCall(call, thread, kind, paths)

    def answer(self, call: int, error: int = 0) -> None:
        """Let the call go on, or fail it with `error`."""
        try:
            fcntl.ioctl(self.descriptor, _SEND, _RESPONSE.pack(call, 0, -error, 0 if error else _CONTINUE))
        except OSError as fault:
            # Before Linux 5.5 a call can't be let through, and it must not wait for ever.
            if fault.errno == errno.EINVAL and not error:
                self.answer(call, errno.ENOSYS)

    def close(self) -> None:
        os.close(self.descriptor)


def _decode(thread: int, name: str, arguments: list[int]) -> tuple[WriteKind, list[str]]:
    kind, *places = _ARGUMENTS[name]
    if name == "renameat2" and arguments[4] & _RENAME_EXCHANGE:
        kind = "swap"
    paths = []
    memory = os.open(f"/proc/{thread}/mem", os.O_RDONLY)
    try:
        if name == "openat2":
            flags = int.from_bytes(os.pread(memory, 8, arguments[2]), sys.byteorder)
            if not flags & write_filter.WRITE_FLAGS:
                return kind, []
        for folder_at, name_at in places:
            address = 0 if name_at is None else arguments[name_at]
            text = os.pread(memory, _PATH_BYTES, address) if address else b"\0"
            path = os.fsdecode(text[: text.find(b"\0")])
            if path == os.devnull:
                return kind, []
            folder = _AT_FDCWD if folder_at is None else _as_int(arguments[folder_at])
            paths.append(_real_path(thread, folder, path, follow=kind in ("write", "mode", "times")))
    finally:
        os.close(memory)
    return kind, paths


def _as_int(register: int) -> int:
    """The C `int` in a register's lower half."""
    low = register & 0xFFFFFFFF
    return low - 2**32 if low >= 2**31 else low


def _real_path(thread: int, folder: int, path: str, *, follow: bool) -> str:
    """Resolve a path through the caller's own root, working folder or descriptor."""
    for _ in range(_MAX_LINKS):
        if path.startswith("/"):
            reachable = _from_root(thread, path)
        elif folder == _AT_FDCWD:
            reachable = f"/proc/{thread}/cwd/{path}"
        elif path:
            reachable = f"/proc/{thread}/fd/{folder}/{path}"
        else:
            return os.readlink(f"/proc/{thread}/fd/{folder}")  # noqa: PTH115
        parent, _, name = reachable.rstrip("/").rpartition("/")
        if name in (".", "..") or path.strip("/") == "":
            parent, name = reachable, ""
        handle = os.open(parent, os.O_PATH | os.O_DIRECTORY)
        try:
            real = os.readlink(f"/proc/self/fd/{handle}")  # noqa: PTH115
            if not name:
                return real
            real = real.rstrip("/")
            if not follow:
                return f"{real}/{name}"
            try:
                target = os.readlink(name, dir_fd=handle)
            except OSError:
                return f"{real}/{name}"
        finally:
            os.close(handle)
        path = target if target.startswith("/") else f"{real}/{target}"
    raise OSError(errno.ELOOP, os.strerror(errno.ELOOP))


def _from_root(thread: int, path: str) -> str:
    if path.startswith(("/proc/", "/dev/")):
        for start, below in _OWN_PROCESS:
            if path.startswith(start):
                return f"/proc/{thread}/{below}{path.removeprefix(start)}"
    return f"/proc/{thread}/root{path}"
