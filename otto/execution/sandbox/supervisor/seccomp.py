"""A system call filter, for the ways out that neither namespaces nor Landlock close."""

import errno
import os
import socket
import sys

from .bpf import ALLOW, ARCHITECTURE, FIRST_ARGUMENT, IF_AT_LEAST, IF_EQUAL, LOAD, NUMBER, fail_with, packed
from .libc import call, forbid_new_privileges

assert sys.platform == "linux"

# The audit code, the number of `socket`, and those of add_key, request_key and keyctl.
_MACHINES = {"x86_64": (0xC000003E, 41, (248, 249, 250)), "aarch64": (0xC00000B7, 198, (217, 218, 219))}
# A ring can open a socket without calling `socket`.
_IO_URING_SETUP = 425
_X32_CALLS = 0x40000000

_SET_SECCOMP, _MODE_FILTER = 22, 2


def install(*, internet: bool) -> bool:
    """Closes the kernel's keyring and unusual sockets, such as a VM's to its host. False if it can't."""
    if sys.maxsize < 2**32 or not (machine := _MACHINES.get(os.uname().machine)):
        return False
    architecture, socket_call, key_calls = machine
    families = [socket.AF_UNIX, socket.AF_NETLINK, *([socket.AF_INET, socket.AF_INET6] if internet else [])]
    absent = fail_with(errno.ENOSYS)
    steps = [(LOAD, 0, 0, ARCHITECTURE), (IF_EQUAL, 1, 0, architecture), absent]
    steps += [(LOAD, 0, 0, NUMBER), (IF_AT_LEAST, 0, 1, _X32_CALLS), absent]
    for number in (*key_calls, _IO_URING_SETUP):
        steps += [(IF_EQUAL, 0, 1, number), absent]
    steps += [(IF_EQUAL, 1, 0, socket_call), ALLOW, (LOAD, 0, 0, FIRST_ARGUMENT)]
    for family in families:
        steps += [(IF_EQUAL, 0, 1, family), ALLOW]
    steps.append(fail_with(errno.ENETUNREACH))

    forbid_new_privileges()
    try:
        with packed(steps) as program:
            call("prctl", _SET_SECCOMP, _MODE_FILTER, program, 0, 0)
    except OSError:
        return False
    return True
