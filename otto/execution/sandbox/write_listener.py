"""Receiving the system calls that `supervisor/write_filter.py` pauses, and answering them.

The kernel pauses each call that would change a file. The listener reads from the caller's memory which
paths the call is about, and then lets the call go on or makes it fail.
"""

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

# "swap" is a rename that exchanges two paths. "mode" and "times" change only a file's metadata.
WriteKind = Literal["write", "create", "remove", "rename", "swap", "mode", "times"]

# The ioctl requests, structures and flags come from the kernel's `linux/seccomp.h`.
_RECEIVE = 0xC0502100
_SEND = 0xC0182101
_SET_FLAGS = 0x40082104
_NOTIFICATION = struct.Struct("QIIiIQ6Q")
_RESPONSE = struct.Struct("QqiI")
_EMPTY_NOTIFICATION = bytes(_NOTIFICATION.size)
_CONTINUE = 1
_SYNC_WAKE_UP = 1

_AT_FDCWD = -100
_RENAME_EXCHANGE = 2
_MAX_PATH_BYTES = 4096
_MAX_SYMLINKS = 40
# Prefixes that mean "the calling process", each with its equivalent under /proc/PID/.
_SELF_PREFIXES = (("/proc/self/", ""), ("/proc/thread-self/", ""), ("/dev/fd/", "fd/"))


class _PathArguments(NamedTuple):
    """The indexes of the arguments that give one path: a descriptor to start from, a name, or both."""

    descriptor: int | None = None
    name: int | None = None


_NAME_FIRST = _PathArguments(name=0)
_NAME_SECOND = _PathArguments(name=1)
_FOLDER_AND_NAME = _PathArguments(descriptor=0, name=1)

# For each system call, what it does and where its paths are.
_CALLS: dict[str, tuple[WriteKind, list[_PathArguments]]] = {
    **dict.fromkeys(("open", "creat", "truncate"), ("write", [_NAME_FIRST])),
    **dict.fromkeys(("openat", "openat2"), ("write", [_FOLDER_AND_NAME])),
    **dict.fromkeys(("mkdir", "mknod"), ("create", [_NAME_FIRST])),
    **dict.fromkeys(("mkdirat", "mknodat"), ("create", [_FOLDER_AND_NAME])),
    **dict.fromkeys(("link", "symlink"), ("create", [_NAME_SECOND])),
    "linkat": ("create", [_PathArguments(descriptor=2, name=3)]),
    "symlinkat": ("create", [_PathArguments(descriptor=1, name=2)]),
    **dict.fromkeys(("unlink", "rmdir"), ("remove", [_NAME_FIRST])),
    "unlinkat": ("remove", [_FOLDER_AND_NAME]),
    "rename": ("rename", [_NAME_FIRST, _NAME_SECOND]),
    **dict.fromkeys(
        ("renameat", "renameat2"), ("rename", [_FOLDER_AND_NAME, _PathArguments(descriptor=2, name=3)])
    ),
    # Extended attributes count because an access control list is one, and it sets the mode.
    **dict.fromkeys(("chmod", "setxattr", "lsetxattr"), ("mode", [_NAME_FIRST])),
    **dict.fromkeys(("fchmod", "fsetxattr"), ("mode", [_PathArguments(descriptor=0)])),
    **dict.fromkeys(("fchmodat", "fchmodat2"), ("mode", [_FOLDER_AND_NAME])),
    **dict.fromkeys(("utime", "utimes"), ("times", [_NAME_FIRST])),
    "utimensat": ("times", [_FOLDER_AND_NAME]),
}


class HeldCall(NamedTuple):
    """A system call that waits for an answer. `paths` are real and absolute, as the caller sees them."""

    id: int
    thread: int
    kind: WriteKind
    paths: list[str]


class WriteListener:
    """The listening end of the write filter. `descriptor` becomes readable when a call is waiting."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        self._call_names = write_filter.call_names()
        # From Linux 6.6, this flag keeps the caller and the listener on one processor, which is much quicker.
        with suppress(OSError):
            fcntl.ioctl(descriptor, _SET_FLAGS, _SYNC_WAKE_UP)

    def receive(self) -> HeldCall | None:
        """The next call. It is None if the call needs no decision, and has been answered here."""
        try:
            notification = fcntl.ioctl(self.descriptor, _RECEIVE, _EMPTY_NOTIFICATION)
        except OSError:
            return None
        call_id, thread, _, number, _, _, *arguments = _NOTIFICATION.unpack(notification)
        try:
            kind, paths = _decode_call(thread, self._call_names[number], arguments)
        except PermissionError:
            # The process keeps its memory private, so there is no way to know what it would change.
            self.answer(call_id, errno.EACCES)
            return None
        except (OSError, OverflowError):
            # The path leads nowhere, and the kernel is about to tell the caller so.
            paths = []
        if not paths:
            self.answer(call_id)
            return None
        return HeldCall(call_id, thread, kind, paths)

    def answer(self, call_id: int, error: int = 0) -> None:
        """Let the call go on, or make it fail with the `errno` value `error`."""
        flags = 0 if error else _CONTINUE
        try:
            fcntl.ioctl(self.descriptor, _SEND, _RESPONSE.pack(call_id, 0, -error, flags))
        except OSError as failure:
            # Before Linux 5.5 a call can't be let through, and it must not wait for ever.
            if failure.errno == errno.EINVAL and not error:
                self.answer(call_id, errno.ENOSYS)

    def close(self) -> None:
        os.close(self.descriptor)


def _decode_call(thread: int, call_name: str, arguments: list[int]) -> tuple[WriteKind, list[str]]:
    """What a call does, and to which paths. There are no paths if it turns out to change no file."""
    kind, path_arguments = _CALLS[call_name]
    if call_name == "renameat2" and arguments[4] & _RENAME_EXCHANGE:
        kind = "swap"
    follows_symlink = kind in ("write", "mode", "times")
    paths = []
    memory = os.open(f"/proc/{thread}/mem", os.O_RDONLY)
    try:
        # This call keeps its flags in memory, where the filter can't test them.
        if call_name == "openat2":
            flags = int.from_bytes(os.pread(memory, 8, arguments[2]), sys.byteorder)
            if not flags & write_filter.WRITE_FLAGS:
                return kind, []
        for descriptor_index, name_index in path_arguments:
            name_address = 0 if name_index is None else arguments[name_index]
            text = os.pread(memory, _MAX_PATH_BYTES, name_address) if name_address else b"\0"
            path = os.fsdecode(text[: text.find(b"\0")])
            if path == os.devnull:
                return kind, []
            start = _AT_FDCWD if descriptor_index is None else _c_int(arguments[descriptor_index])
            paths.append(_real_path_for_caller(thread, start, path, follow_last_symlink=follows_symlink))
    finally:
        os.close(memory)
    return kind, paths


def _c_int(register: int) -> int:
    """The signed C `int` in the lower half of a register."""
    low = register & 0xFFFFFFFF
    return low - 2**32 if low >= 2**31 else low


def _real_path_for_caller(thread: int, descriptor: int, path: str, *, follow_last_symlink: bool) -> str:
    """Resolve `path` as the calling thread would: from its root, its working folder or its `descriptor`."""
    for _ in range(_MAX_SYMLINKS):
        if path.startswith("/"):
            through_proc = _absolute_path_through_proc(thread, path)
        elif descriptor == _AT_FDCWD:
            through_proc = f"/proc/{thread}/cwd/{path}"
        elif path:
            through_proc = f"/proc/{thread}/fd/{descriptor}/{path}"
        else:
            return os.readlink(f"/proc/{thread}/fd/{descriptor}")  # noqa: PTH115
        parent, _, name = through_proc.rstrip("/").rpartition("/")
        if name in (".", "..") or path.strip("/") == "":
            parent = through_proc
            name = ""
        # The file itself may not exist yet, so the kernel is asked for the real path of its folder.
        parent_descriptor = os.open(parent, os.O_PATH | os.O_DIRECTORY)
        try:
            real_parent = os.readlink(f"/proc/self/fd/{parent_descriptor}")  # noqa: PTH115
            if not name:
                return real_parent
            real_parent = real_parent.rstrip("/")
            if not follow_last_symlink:
                return f"{real_parent}/{name}"
            try:
                target = os.readlink(name, dir_fd=parent_descriptor)
            except OSError:
                return f"{real_parent}/{name}"
        finally:
            os.close(parent_descriptor)
        path = target if target.startswith("/") else f"{real_parent}/{target}"
    raise OSError(errno.ELOOP, os.strerror(errno.ELOOP))


def _absolute_path_through_proc(thread: int, path: str) -> str:
    """The path by which this process can reach what the absolute `path` means to `thread`."""
    if path.startswith(("/proc/", "/dev/")):
        for prefix, equivalent in _SELF_PREFIXES:
            if path.startswith(prefix):
                return f"/proc/{thread}/{equivalent}{path.removeprefix(prefix)}"
    return f"/proc/{thread}/root{path}"
