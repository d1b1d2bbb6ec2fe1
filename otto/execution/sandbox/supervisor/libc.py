"""Linux calls that Python's standard library doesn't offer, made through the C library."""

import ctypes
import os
import struct

_LIBC = ctypes.CDLL(None, use_errno=True)
_PR_SET_NO_NEW_PRIVS = 38
_CAPABILITY_VERSION_3 = 0x20080522
_MFD_CLOEXEC = 1


def call_libc(name: str, *arguments: int | bytes | None) -> int:
    """Call the C function `name` and return its result. A negative result raises `OSError`."""
    # Variadic functions, such as `syscall` and `prctl`, read each argument as a full machine word.
    words = [ctypes.c_long(value) if isinstance(value, int) else value for value in arguments]
    result: int = getattr(_LIBC, name)(*words)
    if result < 0:
        number = ctypes.get_errno()
        raise OSError(number, os.strerror(number))
    return result


def forbid_new_privileges() -> None:
    """From now on, running a setuid program gives this process and its children no privileges."""
    call_libc("prctl", _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)


def keep_only_capabilities(mask: int) -> None:
    """Give up every capability that isn't in `mask`, which has a bit for each of the first 32."""
    header = struct.pack("Ii", _CAPABILITY_VERSION_3, 0)
    # The effective, permitted and inheritable sets, first for capabilities 0 to 31 and then for the rest.
    sets = struct.pack("6I", mask, mask, 0, 0, 0, 0)
    call_libc("capset", header, sets)


def create_memory_file() -> int:
    """The descriptor of a new file that exists only in memory.

    Pythons that are built for old systems, such as conda's, have no `os.memfd_create`.
    """
    return call_libc("memfd_create", b"otto", _MFD_CLOEXEC)
