"""Builds the instructions of seccomp filters, with which Linux decides which system calls to allow.

A filter is a small program in the kernel's BPF language. The numbers come from the kernel's `filter.h` and
`seccomp.h`.
"""

import ctypes
import struct
from collections import namedtuple
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

Instruction = namedtuple("Instruction", ["code", "skip_if_true", "skip_if_false", "value"])

# Instruction codes.
_LOAD = 0x20
_RETURN = 0x06
IF_EQUAL = 0x15
IF_AT_LEAST = 0x35
IF_ANY_BIT = 0x45

_RETURN_ERROR = 0x00050000
_FIRST_ARGUMENT_OFFSET = 16
_ARGUMENT_BYTES = 8

LOAD_CALL_NUMBER = Instruction(_LOAD, 0, 0, 0)
LOAD_ARCHITECTURE = Instruction(_LOAD, 0, 0, 4)
ALLOW = Instruction(_RETURN, 0, 0, 0x7FFF0000)
NOTIFY_LISTENER = Instruction(_RETURN, 0, 0, 0x7FC00000)


def load_argument(index: int) -> Instruction:
    """Load the lower half of one of the system call's arguments."""
    return Instruction(_LOAD, 0, 0, _FIRST_ARGUMENT_OFFSET + _ARGUMENT_BYTES * index)


def jump(test: int, value: int, *, skip_if_true: int = 0, skip_if_false: int = 0) -> Instruction:
    """Compare what was last loaded with `value`, and skip that many instructions. `test` is an `IF_` code."""
    return Instruction(test, skip_if_true, skip_if_false, value)


def fail_with(error: int) -> Instruction:
    """Make the system call fail with this `errno`."""
    return Instruction(_RETURN, 0, 0, _RETURN_ERROR | error)


@contextmanager
def packed_program(instructions: Sequence[Instruction]) -> Iterator[bytes]:
    """The filter as the kernel's `sock_fprog`. It points to memory that lasts only until the block ends."""
    code = b"".join(struct.pack("HBBI", *instruction) for instruction in instructions)
    buffer = ctypes.create_string_buffer(code)
    yield struct.pack("HP", len(instructions), ctypes.addressof(buffer))
