"""Reading the input that is piped into `otto run` along with a prompt."""

from __future__ import annotations

import os
import re
import stat
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from otto.core.piped_input import PartialText
from otto.core.text import byte_size, well_formed

if TYPE_CHECKING:
    from otto.files.encoding import Encoding

# If the input is longer than this, only its start and its end are kept, each up to half this size.
MAX_KEPT_BYTES = 8 * 1024 * 1024
# Without --stdin, a pipe that gives more than this is treated as endless.
MAX_READ_BYTES = 4096 * 1024 * 1024
# Without --stdin, this is how long Otto waits for input to begin, unless it is part of a pipeline.
FIRST_BYTE_SECONDS = 2.0

# If the input hasn't ended after this long, Otto tells the user that it is waiting.
_WAITING_NOTICE_SECONDS = 2.0
# When the middle of the input is dropped, this is how far to look for a line break to cut at.
_MAX_LINE_BYTES = 64 * 1024
# These control codes never appear in terminal output, so they are a sign of binary data.
_BINARY_BYTE = re.compile(rb"[\x01-\x06\x10-\x1a\x1c-\x1f]")

Warn = Callable[[str], object]


class _StreamEnds:
    """The start and the end of a byte stream, at most `MAX_KEPT_BYTES` together.

    `size` counts every byte that was read. `stopped_early` is set if the stream was not read to its end.
    """

    def __init__(self) -> None:
        self.size = 0
        self.stopped_early = False
        self._head = bytearray()
        self._tail = bytearray()

    def add(self, chunk: bytes) -> None:
        room_in_head = MAX_KEPT_BYTES // 2 - len(self._head)
        self._head += chunk[:room_in_head]
        self._tail += chunk[room_in_head:]
        del self._tail[: -MAX_KEPT_BYTES // 2]
        self.size += len(chunk)

    def text(self) -> str | None:
        """Decode what was kept, with a note in place of the middle. Return None for binary input."""
        head = bytes(self._head)
        tail = bytes(self._tail)
        encoding = _text_encoding(head + tail)
        if not encoding:
            return None
        if self.size <= MAX_KEPT_BYTES:
            text = _decode(head + tail, encoding)
            return PartialText(text, self.size, 0, ended=False) if self.stopped_early else text
        # The cut falls between lines, because Otto could not recognise half of a secret, and so would not
        # hide it.
        newline = "\n".encode(encoding.name)
        if (last_newline := head.rfind(newline, -_MAX_LINE_BYTES)) >= 0:
            head = head[: last_newline + len(newline)]
        if (first_newline := tail.find(newline, 0, _MAX_LINE_BYTES)) >= 0:
            tail = tail[first_newline + len(newline) :]
        dropped = self.size - len(head) - len(tail)
        note = f"[… {byte_size(dropped)} of the input were not kept here …]\n"
        text = _decode(head, encoding) + note + _decode(tail, encoding)
        return PartialText(text, self.size, dropped, ended=not self.stopped_early)


def read_piped_input(warn: Warn, *, always_wait: bool) -> str:
    """Return the text on stdin, or its start and end if it is very long.

    Unless `always_wait` is set, return "" for a stdin that doesn't seem to be meant for Otto.
    """
    ends = _StreamEnds()
    try:
        if sys.stdin is not None and (always_wait or _is_pipe_or_unread_file()):
            _read_into(ends, warn, always_wait=always_wait)
    except OSError as error:
        # An error before any data means that stdin is closed or open only for writing. That needs no warning.
        if ends.size:
            ends.stopped_early = True
            warn(f"stdin can't be read to its end ({error.strerror}). Otto will use the part that it read.")
    if not ends.size:
        return ""
    text = ends.text()
    if text is None:
        warn("The input on stdin is not text, so it was left out. Name it as a file instead.")
        return ""
    if ends.size > MAX_KEPT_BYTES:
        kept = byte_size(MAX_KEPT_BYTES // 2)
        warn(
            f"stdin gave {byte_size(ends.size)}, of which the first and last {kept} "
            "are kept. Put it in a file for Otto to search all of it."
        )
    return text if text.strip() else ""


def _text_encoding(data: bytes) -> Encoding | None:
    """Return the data's encoding, or None if it is binary.

    NUL bytes alone don't make it binary: the output of `find -print0` and a crashed program's log have them.
    """
    from otto.files.encoding import encoding_of

    if encoding := encoding_of(data):
        return encoding
    if _BINARY_BYTE.search(data):
        return None
    return encoding_of(data.replace(b"\0", b"\n"))


def _decode(data: bytes, encoding: Encoding) -> str:
    text = well_formed(encoding.decode(data)).removeprefix("\ufeff").replace("\r\n", "\n")
    return re.sub("\0+", "\n", text)


def _is_pipe_or_unread_file() -> bool:
    mode = os.fstat(0).st_mode
    if stat.S_ISREG(mode):
        # A partly read file belongs to the script that runs Otto, as in `while read ... done < list`.
        return os.lseek(0, 0, os.SEEK_CUR) == 0
    return stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)


def _read_into(ends: _StreamEnds, warn: Warn, *, always_wait: bool) -> None:
    notice_due_at: float | None = time.monotonic() + _WAITING_NOTICE_SECONDS
    if not always_wait and not _expects_input():
        warn("Nothing came on stdin. To wait for it, add --stdin. To skip the wait, add --no-stdin.")
        return
    may_be_endless = not always_wait and not stat.S_ISREG(os.fstat(0).st_mode)
    while True:
        if notice_due_at is not None and time.monotonic() >= notice_due_at:
            notice_due_at = None
            so_far = f"{byte_size(ends.size)} so far" if ends.size else "nothing yet"
            warn(f"Waiting for the end of the input on stdin ({so_far}). Ctrl+C stops; --no-stdin skips it.")
        if not _wait_until_readable(0.25):
            continue
        chunk = os.read(0, 1 << 20)
        if not chunk:
            return
        ends.add(chunk)
        if may_be_endless and ends.size > MAX_READ_BYTES:
            ends.stopped_early = True
            warn(f"stdin hasn't ended after {byte_size(MAX_READ_BYTES)}. To read it all, add --stdin.")
            return


def _expects_input() -> bool:
    """Whether input begins soon, or another command in a pipeline is there to write it later."""
    if _wait_until_readable(FIRST_BYTE_SECONDS):
        return True
    from otto.cli.stdin_writer_check import in_pipeline

    # The writer may have written its output and exited while Otto was looking for it.
    return in_pipeline() or _wait_until_readable(0)


def _wait_until_readable(seconds: float) -> bool:
    """Wait until reading stdin would not block. Return False if the time runs out first."""
    if sys.platform == "win32":
        import _winapi
        import msvcrt

        deadline = time.monotonic() + seconds
        # PeekNamedPipe raises for a file, and at the end of a pipe. Reading doesn't block in either case.
        with suppress(OSError):
            while not _winapi.PeekNamedPipe(msvcrt.get_osfhandle(0))[0]:
                if time.monotonic() > deadline:
                    return False
                time.sleep(0.02)
        return True
    import select

    readable, _, _ = select.select([0], [], [], seconds)
    return bool(readable)
