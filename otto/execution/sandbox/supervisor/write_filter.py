"""A seccomp filter that pauses each system call that changes a file, until a listener has seen it.

It serves to keep a record for undo. It is not a defence, because a program could change the path in its
memory after the listener has read it. The listener is `sandbox/write_listener.py`.
"""

import os
import sys

from . import bpf
from .libc import call_libc, forbid_new_privileges

assert sys.platform == "linux"

# The calls' numbers, from the kernel's `asm/unistd_64.h` and `asm-generic/unistd.h`.
# fmt: off
_CALL_NUMBERS = {
    "x86_64": {
        "open": 2, "truncate": 76, "rename": 82, "mkdir": 83, "rmdir": 84, "creat": 85, "link": 86,
        "unlink": 87, "symlink": 88, "chmod": 90, "fchmod": 91, "mknod": 133, "openat": 257,
        "mkdirat": 258, "mknodat": 259, "unlinkat": 263, "renameat": 264, "linkat": 265, "symlinkat": 266,
        "fchmodat": 268, "renameat2": 316, "openat2": 437, "fchmodat2": 452,
        "setxattr": 188, "lsetxattr": 189, "fsetxattr": 190, "utime": 132, "utimes": 235, "utimensat": 280,
    },
    "aarch64": {
        "mknodat": 33, "mkdirat": 34, "unlinkat": 35, "symlinkat": 36, "linkat": 37, "renameat": 38,
        "truncate": 45, "fchmod": 52, "fchmodat": 53, "openat": 56, "renameat2": 276, "openat2": 437,
        "fchmodat2": 452, "setxattr": 5, "lsetxattr": 6, "fsetxattr": 7, "utimensat": 88,
    },
}
# fmt: on
_SECCOMP_CALL = {"x86_64": 317, "aarch64": 277}

# An open that only reads is not paused. This table says which argument holds each call's flags.
_FLAGS_ARGUMENT = {"open": 1, "openat": 2}
WRITE_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC

_SET_MODE_FILTER = 1
_NEW_LISTENER = 8
_WAIT_KILLABLE = 32


def call_names() -> dict[int, str]:
    """The name of each system call that the filter pauses on this machine, by its number."""
    return {number: name for name, number in _CALL_NUMBERS.get(os.uname().machine, {}).items()}


def install() -> int:
    """Filter this process and all that it starts, and return the listener's descriptor. Raises `OSError`.

    The filter in `seccomp.py` must be in place already, because it refuses the calls that would get past
    this one: those of other architectures, and io_uring.
    """
    seccomp = _SECCOMP_CALL[os.uname().machine]
    forbid_new_privileges()
    with bpf.packed_program(_instructions()) as program:
        try:
            # With this flag, from Linux 5.19, a signal can't interrupt a call while undo copies its file.
            return call_libc("syscall", seccomp, _SET_MODE_FILTER, _NEW_LISTENER | _WAIT_KILLABLE, program)
        except OSError:
            return call_libc("syscall", seccomp, _SET_MODE_FILTER, _NEW_LISTENER, program)


def _instructions() -> list[bpf.Instruction]:
    instructions = [bpf.LOAD_CALL_NUMBER]
    for number, name in call_names().items():
        if name in _FLAGS_ARGUMENT:
            decision = [
                bpf.load_argument(_FLAGS_ARGUMENT[name]),
                bpf.jump(bpf.IF_ANY_BIT, WRITE_FLAGS, skip_if_false=1),
                bpf.NOTIFY_LISTENER,
                bpf.ALLOW,
            ]
        else:
            decision = [bpf.NOTIFY_LISTENER]
        instructions += [bpf.jump(bpf.IF_EQUAL, number, skip_if_false=len(decision)), *decision]
    return [*instructions, bpf.ALLOW]
