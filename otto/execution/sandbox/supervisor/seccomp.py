"""A system call filter that closes the ways out of the sandbox that namespaces and Landlock leave open."""

import errno
import os
import socket
import sys

from . import bpf
from .libc import call_libc, forbid_new_privileges

assert sys.platform == "linux"

_AUDIT_ARCHITECTURE = {"x86_64": 0xC000003E, "aarch64": 0xC00000B7}
_SOCKET_CALL = {"x86_64": 41, "aarch64": 198}
# The numbers of add_key, request_key and keyctl.
_KEYRING_CALLS = {"x86_64": (248, 249, 250), "aarch64": (217, 218, 219)}
# An io_uring can open a socket without calling `socket`.
_IO_URING_SETUP_CALL = 425
# Calls from this number up belong to x32, a second set of system calls on x86-64.
_FIRST_X32_CALL = 0x40000000

_PR_SET_SECCOMP = 22
_SECCOMP_MODE_FILTER = 2


def install(*, allow_internet_sockets: bool) -> bool:
    """Refuse the kernel's keyring and unusual sockets, such as a virtual machine's socket to its host.

    This applies to this process and all that it starts. Returns False if this machine can't do it.
    """
    machine = os.uname().machine
    if sys.maxsize < 2**32 or machine not in _AUDIT_ARCHITECTURE:
        return False
    families = [socket.AF_UNIX, socket.AF_NETLINK]
    if allow_internet_sockets:
        families += [socket.AF_INET, socket.AF_INET6]

    forbid_new_privileges()
    try:
        with bpf.packed_program(_instructions(machine, families)) as program:
            call_libc("prctl", _PR_SET_SECCOMP, _SECCOMP_MODE_FILTER, program, 0, 0)
    except OSError:
        return False
    return True


def _instructions(machine: str, allowed_families: list[socket.AddressFamily]) -> list[bpf.Instruction]:
    no_such_call = bpf.fail_with(errno.ENOSYS)
    # Other architectures number their calls differently, so all of their calls are refused.
    instructions = [
        bpf.LOAD_ARCHITECTURE,
        bpf.jump(bpf.IF_EQUAL, _AUDIT_ARCHITECTURE[machine], skip_if_true=1),
        no_such_call,
        bpf.LOAD_CALL_NUMBER,
        bpf.jump(bpf.IF_AT_LEAST, _FIRST_X32_CALL, skip_if_false=1),
        no_such_call,
    ]
    for number in (*_KEYRING_CALLS[machine], _IO_URING_SETUP_CALL):
        instructions += [bpf.jump(bpf.IF_EQUAL, number, skip_if_false=1), no_such_call]
    # Every other call is allowed, except that `socket` is checked for its address family.
    instructions += [bpf.jump(bpf.IF_EQUAL, _SOCKET_CALL[machine], skip_if_true=1), bpf.ALLOW]
    instructions.append(bpf.load_argument(0))
    for family in allowed_families:
        instructions += [bpf.jump(bpf.IF_EQUAL, family, skip_if_false=1), bpf.ALLOW]
    instructions.append(bpf.fail_with(errno.ENETUNREACH))
    return instructions
