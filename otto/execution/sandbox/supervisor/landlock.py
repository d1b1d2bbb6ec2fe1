"""Landlock's rules. The numbers are those of the kernel's `linux/landlock.h`."""

import os
import stat
import struct
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

from .libc import call, forbid_new_privileges

assert sys.platform == "linux"

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_ASK_VERSION = _PATH_BENEATH = 1
_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR = 1, 2, 4, 8
_REFER, _TRUNCATE, _IOCTL_DEV, _RESOLVE_UNIX = 1 << 13, 1 << 14, 1 << 15, 1 << 16
_OF_FILES = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE | _IOCTL_DEV
_SCOPE_ABSTRACT_SOCKETS_AND_SIGNALS = 3
_ADDED_IN = {1: _REFER - 1, 2: _REFER, 3: _TRUNCATE, 5: _IOCTL_DEV}
_RIGHTS = {"list": _READ_DIR, "read": _EXECUTE | _READ_FILE | _READ_DIR, "write": _RESOLVE_UNIX - 1}


def version() -> int:
    return call("syscall", _CREATE_RULESET, None, 0, _ASK_VERSION)


def enclose() -> None:
    """From here on, signals and Unix sockets reach only this process and its descendants."""
    forbid_new_privileges()
    if (abi := version()) >= 6:
        # A layer that doesn't grant REFER forbids every move between folders.
        handled = _REFER | (_RESOLVE_UNIX if abi >= 9 else 0)
        with _ruleset(handled, _SCOPE_ABSTRACT_SOCKETS_AND_SIGNALS, [("/", _REFER)]) as restrict:
            restrict()


@contextmanager
def granting(grants: Sequence[tuple[str, str]]) -> Iterator[Callable[[], object]]:
    """A function that leaves the process that calls it with only these paths."""
    abi = version()
    handled = sum(rights for added, rights in _ADDED_IN.items() if added <= abi)
    with _ruleset(handled, 0, [(path, _RIGHTS[kind]) for path, kind in grants]) as restrict:
        yield restrict


@contextmanager
def _ruleset(handled: int, scoped: int, rules: Sequence[tuple[str, int]]) -> Iterator[Callable[[], object]]:
    attributes = struct.pack("QQQ", handled, 0, scoped)
    ruleset = call("syscall", _CREATE_RULESET, attributes, len(attributes), 0)
    try:
        for path, rights in rules:
            # What has gone, or can't be reached, is simply not granted.
            with suppress(OSError):
                _add(ruleset, path, rights & handled)
        yield lambda: call("syscall", _RESTRICT_SELF, ruleset, 0)
    finally:
        os.close(ruleset)


def _add(ruleset: int, path: str, rights: int) -> None:
    place = os.open(path, os.O_PATH | os.O_NOFOLLOW)
    try:
        if not stat.S_ISDIR(os.fstat(place).st_mode):
            rights &= _OF_FILES
        call("syscall", _ADD_RULE, ruleset, _PATH_BENEATH, struct.pack("=Qi", rights, place), 0)
    finally:
        os.close(place)
