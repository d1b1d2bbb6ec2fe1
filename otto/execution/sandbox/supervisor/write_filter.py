"""A seccomp filter that holds each system call that changes a file until a listener has seen it.

It is a record and not a defence: a program could change a path after the listener has read it.
"""

import os
import sys

from .bpf import ALLOW, FIRST_ARGUMENT, IF_ANY_BIT, IF_EQUAL, LOAD, NOTIFY, NUMBER, packed
from .libc import call, forbid_new_privileges

assert sys.platform == "linux"

# The calls' numbers, from the kernel's `asm/unistd_64.h` and `asm-generic/unistd.h`.
# fmt: off
_NUMBERS = {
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
_SECCOMP = {"x86_64": 317, "aarch64": 277}
# Opens that only read are not held. Each of these has its flags in the given argument.
_FLAGS_ARGUMENT = {"open": 1, "openat": 2}
WRITE_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC

_SET_MODE_FILTER, _NEW_LISTENER, _WAIT_KILLABLE = 1, 8, 32


def call_names() -> dict[int, str]:
    return {number: name for name, number in _NUMBERS.get(os.uname().machine, {}).items()}


def install() -> int:
    """Filter this process and all that it starts, and return the listener. Raises `OSError`.

    The filter of `seccomp.py` must be in place: it refuses other architectures' calls, and io_uring.
    """
    steps = [(LOAD, 0, 0, NUMBER)]
    for number, name in call_names().items():
        if name in _FLAGS_ARGUMENT:
            steps += [(IF_EQUAL, 0, 4, number), (LOAD, 0, 0, FIRST_ARGUMENT + 8 * _FLAGS_ARGUMENT[name])]
            steps += [(IF_ANY_BIT, 0, 1, WRITE_FLAGS), NOTIFY, ALLOW]
        else:
            steps += [(IF_EQUAL, 0, 1, number), NOTIFY]
    steps.append(ALLOW)

    seccomp = _SECCOMP[os.uname().machine]
    forbid_new_privileges()
    with packed(steps) as program:
        try:
            # From Linux 5.19, a signal then can't interrupt a call while its file is being copied.
            return call("syscall", seccomp, _SET_MODE_FILTER, _NEW_LISTENER | _WAIT_KILLABLE, program)
        except OSError:
            return call("syscall", seccomp, _SET_MODE_FILTER, _NEW_LISTENER, program)
