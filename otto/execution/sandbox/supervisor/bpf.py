"""The instructions that seccomp filters are written in, from the kernel's `filter.h` and `seccomp.h`."""

import ctypes
import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

# An instruction is (code, steps to skip if true, steps to skip if false, value).
Instruction = tuple[int, int, int, int]

LOAD, IF_EQUAL, IF_AT_LEAST, IF_ANY_BIT, RETURN = 0x20, 0x15, 0x35, 0x45, 0x06
# What `LOAD` can read of a system call.
NUMBER, ARCHITECTURE, FIRST_ARGUMENT = 0, 4, 16

ALLOW: Instruction = (RETURN, 0, 0, 0x7FFF0000)
NOTIFY: Instruction = (RETURN, 0, 0, 0x7FC00000)


def fail_with(error: int) -> Instruction:
    return RETURN, 0, 0, 0x00050000 | error


@contextmanager
def packed(instructions: Sequence[Instruction]) -> Iterator[bytes]:
    """A filter as the kernel takes it. It points to memory that lasts only until the block ends."""
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *each) for each in instructions))
    yield struct.pack("HP", len(instructions), ctypes.addressof(code))
