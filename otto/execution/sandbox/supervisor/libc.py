"""Linux calls that Python doesn't offer."""

import ctypes
import os

_LIBC = ctypes.CDLL(None, use_errno=True)
_SET_NO_NEW_PRIVS = 38


def call(name: str, *arguments: int | bytes | None) -> int:
    # Variadic functions read whole words.
    words = [ctypes.c_long(value) if isinstance(value, int) else value for value in arguments]
    result: int = getattr(_LIBC, name)(*words)
    if result < 0:
        number = ctypes.get_errno()
        raise OSError(number, os.strerror(number))
    return result


def forbid_new_privileges() -> None:
    call("prctl", _SET_NO_NEW_PRIVS, 1, 0, 0, 0)
