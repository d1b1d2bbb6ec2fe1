"""Limiting a process with Landlock, a sandbox in the Linux kernel.

The numbers come from the kernel's `linux/landlock.h`.
"""

import os
import stat
import struct
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

from .libc import call_libc, forbid_new_privileges

assert sys.platform == "linux"

# System call numbers.
_CREATE_RULESET = 444
_ADD_RULE = 445
_RESTRICT_SELF = 446

_ASK_FOR_VERSION = 1
_RULE_PATH_BENEATH = 1
_SCOPE_ABSTRACT_SOCKETS_AND_SIGNALS = 3

# Rights, one bit each. Subtracting 1 from a right gives a mask of all the rights with lower bits.
_EXECUTE = 1 << 0
_WRITE_FILE = 1 << 1
_READ_FILE = 1 << 2
_READ_DIR = 1 << 3
_REFER = 1 << 13
_TRUNCATE = 1 << 14
_IOCTL_DEV = 1 << 15
_RESOLVE_UNIX = 1 << 16

# The kernel refuses any other right on a path that isn't a folder.
_FILE_RIGHTS = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE | _IOCTL_DEV
_RIGHTS_ADDED_IN_VERSION = {1: _REFER - 1, 2: _REFER, 3: _TRUNCATE, 5: _IOCTL_DEV}
_RIGHTS_OF_GRANT = {"list": _READ_DIR, "read": _EXECUTE | _READ_FILE | _READ_DIR, "write": _RESOLVE_UNIX - 1}


def kernel_version() -> int:
    """The version of Landlock that this kernel offers. Raises `OSError` if it offers none."""
    return call_libc("syscall", _CREATE_RULESET, None, 0, _ASK_FOR_VERSION)


def restrict_signals_and_sockets() -> None:
    """From now on, signals and Unix sockets reach only this process and its descendants.

    Older versions of Landlock can do only part of this, or none. `sandbox/landlock.py` reports that.
    """
    forbid_new_privileges()
    version = kernel_version()
    if version < 6:
        return
    # A layer of rules that doesn't grant REFER forbids every move between folders.
    handled = _REFER | (_RESOLVE_UNIX if version >= 9 else 0)
    with _ruleset(handled, _SCOPE_ABSTRACT_SOCKETS_AND_SIGNALS, [("/", _REFER)]) as restrict:
        restrict()


@contextmanager
def file_restriction(grants: Sequence[tuple[str, str]]) -> Iterator[Callable[[], object]]:
    """Yield a function that limits the process that calls it to `grants`.

    A grant is a path and one of "list", "read" or "write".
    """
    version = kernel_version()
    handled = sum(rights for added_in, rights in _RIGHTS_ADDED_IN_VERSION.items() if added_in <= version)
    with _ruleset(handled, 0, [(path, _RIGHTS_OF_GRANT[kind]) for path, kind in grants]) as restrict:
        yield restrict


@contextmanager
def _ruleset(handled: int, scoped: int, rules: Sequence[tuple[str, int]]) -> Iterator[Callable[[], object]]:
    """Yield a function that forbids the `handled` rights, except on the paths that `rules` grant them on."""
    attributes = struct.pack("QQQ", handled, 0, scoped)
    ruleset = call_libc("syscall", _CREATE_RULESET, attributes, len(attributes), 0)
    try:
        for path, rights in rules:
            # A path that has gone, or can't be reached, is simply not granted.
            with suppress(OSError):
                _add_rule(ruleset, path, rights & handled)
        yield lambda: call_libc("syscall", _RESTRICT_SELF, ruleset, 0)
    finally:
        os.close(ruleset)


def _add_rule(ruleset: int, path: str, rights: int) -> None:
    descriptor = os.open(path, os.O_PATH | os.O_NOFOLLOW)
    try:
        if not stat.S_ISDIR(os.fstat(descriptor).st_mode):
            rights &= _FILE_RIGHTS
        rule = struct.pack("=Qi", rights, descriptor)
        call_libc("syscall", _ADD_RULE, ruleset, _RULE_PATH_BENEATH, rule, 0)
    finally:
        os.close(descriptor)
